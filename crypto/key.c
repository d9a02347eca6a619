/* Signing, verifying and naming. */
#include "crypto/key.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "support/text.h"

#define ISSUER_PREFIX "sb:issuer:"

enum {
    BASE58 = 58,
    BASE58_KEY_DIGITS = 44,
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

/* Bitcoin's Base58, least significant digit first. Each leading zero byte is a zero digit. */
static size_t to_base58(const struct public_key *key, uint8_t digits[BASE58_KEY_DIGITS])
{
    size_t count = 0;
    for (size_t i = 0; i < KEY_SIZE; i++) {
        unsigned carry = key->bytes[i];
        for (size_t place = 0; place < count || carry > 0; place++) {
            if (place == count)
                digits[count++] = 0;
            carry += (unsigned)digits[place] << 8;
            digits[place] = (uint8_t)(carry % BASE58);
            carry /= BASE58;
        }
    }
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
