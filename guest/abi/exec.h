/*
 * Terminals, and further commands in a running guest (`rvm exec`). The numbers are in channel.h.
 *
 * A terminal. Where a description has FRAME_TERMINAL, the process leads a new session whose
 * controlling terminal is a new pty of that size, with Linux's default settings and IUTF8. Its
 * descriptors 0 to 2 are that pty. All that the master yields is FRAME_STDOUT. The bytes of the
 * input connection, which the guest opens at once, are typed at it, and their end types VEOF.
 * FRAME_RESIZE sets its size. The host never sends FRAME_TERMINAL to a guest that has no ptys.
 *
 * A further command is one more session, which the host asks for:
 *
 *   1. The host sends FRAME_EXEC, with a number, on the entry process's session.
 *   2. The guest opens CHANNEL_EXEC with that number. ENOENT says that the operator has given up.
 *   3. The host describes the process alone: its arguments, whole environment, working folder, user
 *      and terminal, then FRAME_START. It runs in the root that the entry process was given, and
 *      leads a session of its own. A working folder that is missing is not made: the answer is
 *      EXIT_CAUSE_BAD_ROOT.
 *   4. Its standard input is CHANNEL_EXEC_INPUT with the same number, opened at most once. If that
 *      is refused, the input is empty.
 *   5. FRAME_SIGNAL, FRAME_RESIZE and FRAME_OUTPUT_CLOSED then concern this process. The guest
 *      sends only FRAME_STDOUT, FRAME_STDERR and, last of all, FRAME_EXIT: once the process has
 *      ended and what it wrote is sent, without waiting for children that still hold its streams.
 *      Then it closes both connections.
 *
 * If the host closes the session first, the operator has gone: the guest closes the process's
 * streams and sends SIGHUP to its group. The entry process's end ends every command, with no frame.
 */
#pragma once

#include <stdint.h>

/* How many commands the host has running at once. Each takes two connections. */
#define EXEC_MAX_RUNNING 16

/* Laid out as struct winsize. */
struct frame_window {
    uint16_t rows;
    uint16_t columns;
    uint16_t width; /* in pixels, or 0 */
    uint16_t height;
};
