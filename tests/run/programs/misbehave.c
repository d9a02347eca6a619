/* An agent that goes wrong in the way that its first argument names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define CHUNK (1 << 20)
#define PAGE 4096
#define PROFILE_MICROSECONDS 200000

static void hoard(void)
{
    for (;;) {
        volatile char *chunk = malloc(CHUNK);
        for (size_t at = 0; chunk && at < CHUNK; at += PAGE)
            chunk[at] = 1;
    }
}

/*
 * Waits for its input with a timer on its CPU time, as under a profiler, and spins until SIGPROF.
 */
static void wait_then_spin(void)
{
    puts("ready");
    fflush(stdout);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, PROFILE_MICROSECONDS}}, NULL);
    getchar();
    for (;;) {
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "hoard"))
        hoard();
    if (argc == 2 && !strcmp(argv[1], "profile"))
        wait_then_spin();
    if (argc == 3 && !strcmp(argv[1], "kexec")) {
        syscall(SYS_kexec_load, 0, 0, 0, 0);
        return atoi(argv[2]);
    }
    return EXIT_FAILURE;
}
