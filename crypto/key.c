/* Signing, verifying and naming. */
#include "crypto/key.h"

#include <endian.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "support/text.h"

#define ISSUER_PREFIX "sb:issuer:"

enum {
    BASE58 = 58,
    /* Every receipt that is checked needs this, so five digits come of each long division. */
    GROUP_DIGITS = 5,
    GROUP_BASE = BASE58 * BASE58 * BASE58 * BASE58 * BASE58,
    BASE58_KEY_DIGITS = 9 * GROUP_DIGITS,
    ISSUER_DIGITS = 12
};

void key_release(struct signing_key *key)
{
    sodium_memzero(key, sizeof *key);
}

void key_generate(struct signing_key *key)
{
    crypto_sign_keypair(key->public_key.bytes, key->secret);
}

void key_from_seed(struct signing_key *key, const uint8_t seed[KEY_SEED_SIZE])
{
    crypto_sign_seed_keypair(key->public_key.bytes, key->secret, seed);
}

struct signature key_sign(const struct signing_key *key, struct span message)
{
    struct signature signature;
    crypto_sign_detached(signature.bytes, NULL, message.data, message.length, key->secret);
    return signature;
}

bool key_verify(const struct public_key *key, struct span message,
                const struct signature *signature)
{
    return !crypto_sign_verify_detached(signature->bytes, message.data, message.length, key->bytes);
}

bool key_equal(const struct public_key *a, const struct public_key *b)
{
    return memcmp(a->bytes, b->bytes, KEY_SIZE) == 0;
}

struct key_text key_hex(const struct public_key *key)
{
    struct key_text hex;
    text_to_hex(hex.text, span_of(key->bytes, KEY_SIZE));
    return hex;
}

struct key_text key_id(const struct public_key *key)
{
    struct digest digest = digest_of(span_of(key->bytes, KEY_SIZE));
    struct key_text id;
    snprintf(id.text, sizeof id.text, "ed25519:%.*s", 2 * DIGEST_SIZE, digest_hex(&digest).text);
    return id;
}

/* Divides a big-endian number in place, and returns the remainder. */
static uint64_t divide(uint32_t *words, size_t count)
{
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++) {
        rest = rest << 32 | be32toh(words[i]);
        words[i] = htobe32((uint32_t)(rest / GROUP_BASE));
        rest %= GROUP_BASE;
    }
    return rest;
}

/* Bitcoin's Base58, least significant digit first. Each leading zero byte is a zero digit. */
static size_t to_base58(const struct public_key *key, uint8_t digits[BASE58_KEY_DIGITS])
{
    uint32_t words[KEY_SIZE / sizeof(uint32_t)];
    memcpy(words, key->bytes, KEY_SIZE);
    size_t count = 0;
    while (count < BASE58_KEY_DIGITS) {
        uint64_t group = divide(words, COUNT_OF(words));
        for (size_t i = 0; i < GROUP_DIGITS; i++, group /= BASE58)
            digits[count++] = (uint8_t)(group % BASE58);
    }
    while (count > 0 && digits[count - 1] == 0)
        count--;
    for (size_t i = 0; i < KEY_SIZE && key->bytes[i] == 0; i++)
        digits[count++] = 0;
    return count;
}

struct key_text key_issuer_id(const struct public_key *key)
{
    static const char alphabet[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    uint8_t digits[BASE58_KEY_DIGITS] = {0};
    size_t count = to_base58(key, digits);
    INVARIANT(count >= ISSUER_DIGITS);

    struct key_text id = {ISSUER_PREFIX};
    for (size_t i = 0; i < ISSUER_DIGITS; i++)
        id.text[strlen(ISSUER_PREFIX) + i] = alphabet[digits[count - 1 - i]];
    return id;
}
