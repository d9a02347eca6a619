/*
 * What the verbs of rvm-cap share. The program is small and short-lived, so a failure here prints
 * one line and exits. It reaches the host only through CHANNEL_SOCKET, which every guest has.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "guest/abi/channel.h"

/* As env(1) and timeout(1) have them, so that a host command's own status stands apart. */
#define CAP_EXIT_FAILED 125
#define CAP_EXIT_REFUSED 126

/* Each verb gets the arguments from its own name on, and returns the exit status. */
int verb_attest(int count, char **arguments);
int verb_connect(int count, char **arguments);
int verb_exec(int count, char **arguments);
int verb_delegate(int count, char **arguments);
int verb_list(int count, char **arguments);
int verb_receive(int count, char **arguments);
int verb_revoke(int count, char **arguments);
int verb_send(int count, char **arguments);
int verb_mcp(int count, char **arguments);

/* Prints "rvm-cap: " and the message, and exits with CAP_EXIT_FAILED. */
_Noreturn void cap_fail(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
/* The same, with the usage of the verb that is running. */
_Noreturn void cap_fail_usage(void);
/*
 * Prints the host's `why`, or else what the errno `status` means, and exits: with CAP_EXIT_REFUSED
 * if that is the gate's EACCES or EDQUOT.
 */
_Noreturn void cap_fail_with_status(const char *subject, uint32_t status, const void *why,
                                    size_t length);

/* Makes a request, and returns the socket that has become its stream. `body` may be NULL. */
int cap_open(enum channel_kind kind, const char *body);
/* The same with any bytes. A refusal speaks of `subject`. */
int cap_open_with(enum channel_kind kind, const void *body, size_t length, const char *subject);

/* All of the bytes. */
void cap_write(int fd, const void *bytes, size_t length);

struct cap_frame {
    uint32_t type;
    uint32_t length;
    char body[FRAME_MAX_BODY + 1]; /* with a NUL after it */
};

void cap_send_frame(int channel, uint32_t type, const void *body, size_t length);
/* False if the stream ends between two frames. */
bool cap_receive_frame(int channel, struct cap_frame *frame);
