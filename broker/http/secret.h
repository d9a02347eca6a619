/* The secret that the host adds to requests, and keeps out of replies. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define SECRET_MAX_SIZE (8 * KIB)
#define SECRET_STAND_IN "[REDACTED]"

/* Starts as {0}, which is no secret. The spans lie in locked memory, which release wipes. */
struct secret {
    struct secret_store *store;
    struct span line;  /* the whole header, without a line ending */
    struct span token; /* the last word of the file: what must never come back */
};

/*
 * `header` is as the config has it: "NAME", "NAME:" or "NAME: SCHEME". A bare "Authorization" means
 * the scheme Bearer, unless the file begins with a scheme of its own.
 */
MUST_CHECK bool secret_check_header(const char *header, struct error *error);
MUST_CHECK bool secret_read(struct secret *secret, const char *header, const char *path,
                            struct error *error);
#define AUTO_SECRET AUTO(secret_release)
void secret_release(struct secret *secret);

/* Takes the token out of a stream. Starts as {.secret = SECRET}. */
struct redactor {
    const struct secret *secret;
    size_t held; /* the stream so far ends with this much of the token */
};

/* Appends all of `bytes` but for an end that may be the token's beginning. */
void redactor_put(struct redactor *redactor, struct span bytes, struct buffer *out);

/* The stream has ended: appends what was held back. */
void redactor_finish(struct redactor *redactor, struct buffer *out);
