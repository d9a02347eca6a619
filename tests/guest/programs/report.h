/*
 * How the process and memory programs say what they saw: one line a check, with no address or id.
 */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE ((size_t)4096)

/* Prints an expression and its value, and errno's number if that is -1. */
#define SHOW(expression) show(#expression, (errno = 0, (long)(expression)))

static inline void show(const char *text, long value)
{
    dprintf(STDOUT_FILENO, "%s = %ld, errno %d\n", text, value, value == -1 ? errno : 0);
}

static inline int status_of(pid_t child)
{
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    /* Whether a core was dumped depends on the host's settings. */
    return WIFSIGNALED(status) ? WTERMSIG(status) : status;
}

/* The wait status of a child that runs `body`. */
static inline int in_child(void (*body)(void))
{
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    return status_of(child);
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO};
    sigaction(number, &action, NULL);
}

static inline void mask(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(how, &set, NULL);
}

static inline int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}
