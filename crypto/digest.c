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

void digest_shake256(struct span bytes, uint8_t *out, size_t length)
{
    /* FIPS 202: the rate, the suffix that marks SHAKE, and the last bit of the padding. */
    enum {
        RATE = 136,
        SUFFIX = 0x1f,
        LAST_BIT = 0x80
    };
    INVARIANT(length <= RATE);

    uint64_t state[5][5] = {{0}};
    struct reader input = reader_of(bytes);
    struct span blocks = reader_take(&input, bytes.length - bytes.length % RATE);
    SHA3_absorb(state, blocks.data, blocks.length, RATE);

    uint8_t last[RATE] = {0};
    size_t left = input.rest.length;
    reader_copy(&input, last, left);
    last[left] = SUFFIX;
    last[RATE - 1] |= LAST_BIT;
    SHA3_absorb(state, last, RATE, RATE);

    /* On a little-endian machine, the first block of output is the state as it lies. */
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lanes are little-endian");
    memcpy(out, state, length);
}
