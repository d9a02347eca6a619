/*
 * spawn COUNT PROGRAM [ARGUMENT...]: forks, executes PROGRAM and waits for it, COUNT times. Prints
 * the milliseconds that this took. It is static, so that it runs in any sandbox.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void run(char **command)
{
    pid_t child = fork();
    if (child == 0) {
        execv(command[0], command);
        _exit(EXIT_FAILURE);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        errx(EXIT_FAILURE, "%s failed", command[0]);
}

int main(int argc, char **argv)
{
    size_t count = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (count == 0)
        errx(EXIT_FAILURE, "usage: spawn COUNT PROGRAM [ARGUMENT...]");
    double start = now_ms();
    while (count-- > 0)
        run(&argv[2]);
    printf("%.1f\n", now_ms() - start);
    return 0;
}
