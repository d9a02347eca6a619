/*
 * Times commands in turn, so that all meet the same load.
 *
 *   first-output ROUNDS -- COMMAND... [-- COMMAND...]...
 *
 * Prints a line for each: the median milliseconds from its start to its first output (or to the end
 * of its output, if it has none), the least of those, and the median to its exit.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/clock.h"

#define MAX_COMMANDS 8

struct contender {
    char **command;
    uint64_t *outputs;
    uint64_t *exits;
};

static void time_once(const struct contender *contender, size_t round)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    INVARIANT(pipe2(ends, O_CLOEXEC) == 0 && posix_spawn_file_actions_init(&actions) == 0 &&
              posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0);
    AUTO_FD int output = ends[0];
    uint64_t start = clock_monotonic();
    pid_t child;
    if (posix_spawnp(&child, contender->command[0], &actions, NULL, contender->command, environ))
        errx(EXIT_FAILURE, "cannot run %s", contender->command[0]);
    close(ends[1]);

    char bytes[BUFSIZ];
    ssize_t count = read(output, bytes, sizeof bytes);
    contender->outputs[round] = clock_monotonic() - start;
    while (count > 0)
        count = read(output, bytes, sizeof bytes);
    int status;
    if (waitpid(child, &status, 0) < 0 || status != 0)
        errx(EXIT_FAILURE, "%s failed", contender->command[0]);
    contender->exits[round] = clock_monotonic() - start;
    posix_spawn_file_actions_destroy(&actions);
}

static int compare(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static double sorted_ms(uint64_t *times, size_t count, size_t place)
{
    qsort(times, count, sizeof *times, compare);
    return (double)times[place] / MILLISECOND;
}

int main(int argc, char **argv)
{
    size_t rounds = argc > 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (rounds == 0)
        errx(EXIT_FAILURE, "usage: first-output ROUNDS -- COMMAND... [-- COMMAND...]...");
    static struct contender contenders[MAX_COMMANDS];
    size_t count = 0;
    for (int i = 2; i + 1 < argc && count < MAX_COMMANDS; i++) {
        if (strcmp(argv[i], "--") != 0)
            continue;
        argv[i] = NULL;
        contenders[count++] = (struct contender){&argv[i + 1], memory_new(rounds, sizeof(uint64_t)),
                                                 memory_new(rounds, sizeof(uint64_t))};
    }
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < count; i++)
            time_once(&contenders[i], round);
    }
    for (size_t i = 0; i < count; i++)
        printf("%.2f %.2f %.2f\n", sorted_ms(contenders[i].outputs, rounds, rounds / 2),
               sorted_ms(contenders[i].outputs, rounds, 0),
               sorted_ms(contenders[i].exits, rounds, rounds / 2));
    return 0;
}
