/* Sends 16 MiB from rank 0 to the last rank. With "spawn HOST", sends it to a child spawned on HOST. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static char data[16 << 20];

static void receive(MPI_Comm from)
{
    char host[256] = "";
    MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, from, MPI_STATUS_IGNORE);
    gethostname(host, sizeof host - 1);
    printf("received on %s\n", host);
}

int main(int argc, char** argv)
{
    int rank, size;
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_parent(&other);
    usleep(300000); /* Open MPI 5 can crash in a rank that is dialled while still in MPI_Init. */
    if (other != MPI_COMM_NULL)
        receive(other);
    else if (argc == 3) {
        MPI_Info where;
        MPI_Info_create(&where);
        MPI_Info_set(where, "host", argv[2]);
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, where, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Send(data, sizeof data, MPI_CHAR, 0, 0, other);
    }
    else if (rank == 0)
        MPI_Send(data, sizeof data, MPI_CHAR, size - 1, 0, MPI_COMM_WORLD);
    else if (rank == size - 1)
        receive(MPI_COMM_WORLD);
    if (other != MPI_COMM_NULL)
        MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
