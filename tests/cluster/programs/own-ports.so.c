// Preloaded by het-srun. Before Slurm 23.02.5, each thread of srun seeds the generator anew and so picks the
// same port, and a heterogeneous step then often fails to start (Slurm's bug 16161).
#include <stdlib.h>
#include <unistd.h>

void srand(unsigned seed)
{
    (void)seed;
}

__attribute__((constructor)) static void seed_once(void)
{
    srandom((unsigned)getpid());
    unsetenv("LD_PRELOAD"); // The tasks are to run without it.
}
