#include "crypto/p256.h"

#include <dlfcn.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include "crypto/base64.h"

#define LIBRARY "libcrypto.so.3"
#define FUNCTIONS(EACH)        \
    EACH(BN_bin2bn)            \
    EACH(d2i_PUBKEY)           \
    EACH(ECDSA_SIG_free)       \
    EACH(ECDSA_SIG_new)        \
    EACH(ECDSA_SIG_set0)       \
    EACH(EVP_PKEY_CTX_free)    \
    EACH(EVP_PKEY_CTX_new)     \
    EACH(EVP_PKEY_free)        \
    EACH(EVP_PKEY_verify)      \
    EACH(EVP_PKEY_verify_init) \
    EACH(i2d_ECDSA_SIG)
#define MEMBER(name) __typeof__(name) *(name);
#define LOAD(name) whole = whole && (openssl->name = dlsym(library, #name));

/* Two integers, each with a tag, a length and a sign byte, in a sequence. */
#define MAX_DER_SIGNATURE (2 + 2 * (3 + P256_SIZE))

struct openssl {
    FUNCTIONS(MEMBER)
};

/* RFC 5480: the DER that comes before the two coordinates in a SubjectPublicKeyInfo. */
static const uint8_t spki_prefix[] = {0x30, 0x59, 0x30, 0x13, 0x06, 0x07, 0x2a, 0x86, 0x48,
                                      0xce, 0x3d, 0x02, 0x01, 0x06, 0x08, 0x2a, 0x86, 0x48,
                                      0xce, 0x3d, 0x03, 0x01, 0x07, 0x03, 0x42, 0x00, 0x04};

static bool take_coordinate(const cJSON *jwk, const char *name, uint8_t *out)
{
    return base64_decode_exact(span_of_string(json_get_text(jwk, name)), BASE64_URL, out,
                               P256_SIZE);
}

bool p256_from_jwk(const cJSON *jwk, struct p256_key *key)
{
    return json_string_is(jwk, "kty", "EC") && json_string_is(jwk, "crv", "P-256") &&
           take_coordinate(jwk, "x", key->x) && take_coordinate(jwk, "y", key->y);
}

void p256_to_jwk(cJSON *jwk, const struct p256_key *key)
{
    json_add_string(jwk, "kty", "EC");
    json_add_string(jwk, "crv", "P-256");
    base64_add(jwk, "x", span_of(key->x, P256_SIZE));
    base64_add(jwk, "y", span_of(key->y, P256_SIZE));
}

static bool load(struct openssl *openssl, struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool whole = library != NULL;
    FUNCTIONS(LOAD)
    return whole ||
           fail(error, ERROR_TOOLCHAIN, "%s; install OpenSSL (Debian: libssl3)", dlerror());
}

static size_t encode_signature(const struct openssl *openssl, struct span r, struct span s,
                               uint8_t *der)
{
    ECDSA_SIG *signature = openssl->ECDSA_SIG_new();
    INVARIANT(signature &&
              openssl->ECDSA_SIG_set0(signature, openssl->BN_bin2bn(r.data, (int)r.length, NULL),
                                      openssl->BN_bin2bn(s.data, (int)s.length, NULL)));
    int length = openssl->i2d_ECDSA_SIG(signature, &der);
    openssl->ECDSA_SIG_free(signature);
    INVARIANT(length > 0);
    return (size_t)length;
}

static bool matches(const struct openssl *openssl, const struct p256_key *key,
                    const struct digest *digest, struct span signature)
{
    AUTO_BUFFER struct buffer spki = {0};
    buffer_put(&spki, span_of(spki_prefix, sizeof spki_prefix));
    buffer_put(&spki, span_of(key, sizeof *key));
    const uint8_t *next = spki.data;
    EVP_PKEY *point = openssl->d2i_PUBKEY(NULL, &next, (long)spki.length);
    EVP_PKEY_CTX *context = point ? openssl->EVP_PKEY_CTX_new(point, NULL) : NULL;
    bool matched = context && openssl->EVP_PKEY_verify_init(context) == 1 &&
                   openssl->EVP_PKEY_verify(context, signature.data, signature.length,
                                            digest->bytes, DIGEST_SIZE) == 1;
    openssl->EVP_PKEY_CTX_free(context);
    openssl->EVP_PKEY_free(point);
    return matched;
}

bool p256_verify(const struct p256_key *key, const struct digest *digest, struct span r,
                 struct span s, struct error *error)
{
    struct openssl openssl;
    uint8_t der[MAX_DER_SIGNATURE];
    if (!load(&openssl, error))
        return false;
    return (r.length <= P256_SIZE && s.length <= P256_SIZE &&
            matches(&openssl, key, digest, span_of(der, encode_signature(&openssl, r, s, der)))) ||
           fail(error, ERROR_VERIFICATION, "its signature does not match");
}
