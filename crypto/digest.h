/* SHA-256, and the SHAKE-256 that the container format asks for. */
#pragma once

#include <openssl/sha.h>

#include "support/sink.h"

#define DIGEST_SIZE 32

struct digest {
    uint8_t bytes[DIGEST_SIZE];
};

struct digest_text {
    char text[sizeof "sha256:" + 2 * DIGEST_SIZE];
};

/* A running SHA-256. */
struct hasher {
    SHA256_CTX state;
};

void hasher_start(struct hasher *hasher);
void hasher_add(struct hasher *hasher, struct span bytes);
/* The digest of all that was added so far. More may be added afterwards. */
struct digest hasher_digest(const struct hasher *hasher);

struct sink hasher_sink(struct hasher *hasher);

struct digest digest_of(struct span bytes);
bool digest_equal(const struct digest *a, const struct digest *b);

/* "HEX" and "sha256:HEX". */
struct digest_text digest_hex(const struct digest *digest);
struct digest_text digest_name(const struct digest *digest);

/* Exactly what the two above write, so lower case only. `text` may be NULL. */
MUST_CHECK bool digest_parse_hex(const char *text, struct digest *digest);
MUST_CHECK bool digest_parse_name(const char *text, struct digest *digest);

#define SHAKE_RATE 136

/* A running SHAKE-256. Starts as {0}. */
struct shaker {
    uint64_t state[5][5];
    uint8_t block[SHAKE_RATE];
    size_t filled;
};

void shaker_add(struct shaker *shaker, struct span bytes);
/* Its first `length` bytes, at most SHAKE_RATE. Nothing may be added afterwards. */
void shaker_finish(struct shaker *shaker, uint8_t *out, size_t length);

void digest_shake256(struct span bytes, uint8_t *out, size_t length);
