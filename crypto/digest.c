/*
 * libcrypto's EVP interface takes milliseconds to start, which is most of a launch. So this links
 * its static archive and calls the primitives beneath EVP.
 */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "crypto/digest.h"

#include <string.h>

#include "support/text.h"

#define NAME_PREFIX "sha256:"

/* libcrypto's Keccak sponge, which has no public header. Known-answer tests hold it in place. */
size_t SHA3_absorb(uint64_t state[5][5], const unsigned char *input, size_t length, size_t rate);

void hasher_start(struct hasher *hasher)
{
    SHA256_Init(&hasher->state);
}

void hasher_add(struct hasher *hasher, struct span bytes)
{
    SHA256_Update(&hasher->state, bytes.data, bytes.length);
}

struct digest hasher_digest(const struct hasher *hasher)
{
    SHA256_CTX copy = hasher->state;
    struct digest digest;
    SHA256_Final(digest.bytes, &copy);
    return digest;
}

static bool take_piece(void *hasher, struct span piece, struct error *error)
{
    (void)error;
    hasher_add(hasher, piece);
    return true;
}

struct sink hasher_sink(struct hasher *hasher)
{
    return (struct sink){take_piece, hasher};
}

struct digest digest_of(struct span bytes)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, bytes);
    return hasher_digest(&hasher);
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, DIGEST_SIZE) == 0;
}

struct digest_text digest_hex(const struct digest *digest)
{
    struct digest_text hex;
    text_to_hex(hex.text, span_of(digest->bytes, DIGEST_SIZE));
    return hex;
}

struct digest_text digest_name(const struct digest *digest)
{
    struct digest_text name = {NAME_PREFIX};
    text_to_hex(&name.text[strlen(NAME_PREFIX)], span_of(digest->bytes, DIGEST_SIZE));
    return name;
}

bool digest_parse_hex(const char *text, struct digest *digest)
{
    return text && text_from_hex(span_of_string(text), digest->bytes, DIGEST_SIZE) &&
           strcmp(text, digest_hex(digest).text) == 0;
}

bool digest_parse_name(const char *text, struct digest *digest)
{
    return text && span_starts_with(span_of_string(text), NAME_PREFIX) &&
           digest_parse_hex(&text[strlen(NAME_PREFIX)], digest);
}

void shaker_add(struct shaker *shaker, struct span bytes)
{
    for (struct reader input = reader_of(bytes); !reader_done(&input);) {
        size_t left = input.rest.length;
        if (shaker->filled == 0 && left >= SHAKE_RATE) {
            struct span blocks = reader_take(&input, left - left % SHAKE_RATE);
            SHA3_absorb(shaker->state, blocks.data, blocks.length, SHAKE_RATE);
            continue;
        }
        size_t part = size_min(left, SHAKE_RATE - shaker->filled);
        reader_copy(&input, &shaker->block[shaker->filled], part);
        shaker->filled = (shaker->filled + part) % SHAKE_RATE;
        if (shaker->filled == 0)
            SHA3_absorb(shaker->state, shaker->block, SHAKE_RATE, SHAKE_RATE);
    }
}

void shaker_finish(struct shaker *shaker, uint8_t *out, size_t length)
{
    /* FIPS 202: the suffix that marks SHAKE, and the last bit of the padding. */
    enum {
        SUFFIX = 0x1f,
        LAST_BIT = 0x80
    };
    INVARIANT(length <= SHAKE_RATE);
    memset(&shaker->block[shaker->filled], 0, SHAKE_RATE - shaker->filled);
    shaker->block[shaker->filled] = SUFFIX;
    shaker->block[SHAKE_RATE - 1] |= LAST_BIT;
    SHA3_absorb(shaker->state, shaker->block, SHAKE_RATE, SHAKE_RATE);

    /* On a little-endian machine, the first block of output is the state as it lies. */
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lanes are little-endian");
    memcpy(out, shaker->state, length);
}

void digest_shake256(struct span bytes, uint8_t *out, size_t length)
{
    struct shaker shaker = {0};
    shaker_add(&shaker, bytes);
    shaker_finish(&shaker, out, length);
}
