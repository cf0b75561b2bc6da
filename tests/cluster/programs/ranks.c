/* ranks doze|fault|status|leave|abort: rank 1 meets that fate while the others wait at a barrier. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv)
{
    const char* fate = argc > 1 ? argv[1] : "";
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    usleep(300000); /* Open MPI 5 can crash in a rank that is dialled while still in MPI_Init. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && strcmp(fate, "doze") == 0)
        sleep(1000);
    if (rank == 1 && strcmp(fate, "fault") == 0)
        *(volatile int*)0 = 1;
    if (rank == 1 && strcmp(fate, "status") == 0)
        exit(7);
    if (rank == 1 && strcmp(fate, "leave") == 0)
        exit(0);
    if (rank == 1 && strcmp(fate, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
