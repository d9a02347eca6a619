/* Takes a secret's token out of a stream. */
#pragma once

#include "broker/http/secret.h"

#define SECRET_STAND_IN "[REDACTED]"

/* Starts as {.secret = SECRET}. */
struct redactor {
    const struct secret *secret;
    struct buffer held;
};

/*
 * Appends all of `bytes` but for the end of an unfinished word, shorter than the token, whatever
 * its letters are. So a line, and with it an event, is never held back.
 */
void redactor_put(struct redactor *redactor, struct span bytes, struct buffer *out);

/* The stream has ended: appends what was held back, and releases. */
void redactor_finish(struct redactor *redactor, struct buffer *out);
void redactor_release(struct redactor *redactor);
