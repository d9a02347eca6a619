/*
 * What all of init shares. It is one process, so that an agent's `kill -1` spares it: an event
 * loop, a thread for each granted folder, and run/precedence.h's. It trusts the host.
 *
 * A function that can fail for the agent's or the image's reasons returns an errno, or 0. Any other
 * failure ends init, which panics the kernel, and the operator sees the last words of its log.
 */
#pragma once

#include <errno.h>
#include <sys/types.h>
#include <time.h>

#include "support/buffer.h"
#include "support/loop.h"

extern struct loop loop;

_Noreturn void die(const char *format, ...) PRINTF_LIKE(1, 2);

/* The result of a system call that must work. */
#define MUST(call) must((int)(call), #call)
int must(int result, const char *call);

/* 0, or the errno of a system call that may fail. */
static inline int errno_of(long result)
{
    return result < 0 ? errno : 0;
}

void watch_for(struct watch *watch, uint32_t events);
/* Does nothing if the descriptor is -1, which it then becomes. */
void watch_close(struct watch *watch);

/* Writes to a file of /proc or /sys. */
int setting_write(int folder, const char *name, const char *value);

/* Writes what `fd` takes without waiting, and drops that from `unsent`. False if it is broken. */
bool write_some(int fd, struct buffer *unsent);

/* For a blocking descriptor. False at its end, or if it is broken. */
bool read_all(int fd, void *bytes, size_t length);
bool write_all(int fd, struct span bytes);

/* Waits for poll's `events`, or for the descriptor to break. False if `deadline` comes first. */
#define NO_DEADLINE UINT64_MAX
bool await_ready(int fd, short events, uint64_t deadline);

struct timespec timespec_of(uint64_t nanoseconds);
