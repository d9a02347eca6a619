/* The secret that the host adds to requests. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define SECRET_MAX_SIZE (8 * KIB)

/* Starts as {0}, which is no secret. The spans lie in locked memory, which release wipes. */
struct secret {
    struct secret_store *store;
    struct span line;  /* the whole header, without a line ending */
    struct span token; /* the file without its scheme, one word: what must never come back */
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
