#include "attest/report.h"

#include <sodium.h>
#include <string.h>

#include "attest/finding.h"
#include "attest/signer.h"
#include "crypto/base64.h"
#include "support/clock.h"
#include "support/text.h"

#define ALGORITHM "EdDSA"
#define TOKEN_TYPE "eat+jwt"

enum {
    RANDOM_NONCE_SIZE = 18,
    HEADER_MEMBERS = 3,
    UEID_TYPE_RANDOM = 0x01
};

bool report_check_nonce(const char *nonce, struct error *error)
{
    size_t length = strlen(nonce);
    if (length < REPORT_MIN_NONCE || length > REPORT_MAX_NONCE)
        return fail(error, ERROR_USAGE,
                    "the nonce has %zu bytes; give %d to %d, as from 'openssl rand -hex 16'",
                    length, REPORT_MIN_NONCE, REPORT_MAX_NONCE);
    if (!text_is_utf8(span_of_string(nonce)))
        return fail(error, ERROR_USAGE, "the nonce is not UTF-8 text; give it in hex or base64");
    return true;
}

static void add_base64(cJSON *json, const char *name, struct span bytes)
{
    AUTO_FREE char *text = base64_string(bytes, BASE64_URL);
    json_add_string(json, name, text);
}

static void add_standard_claims(cJSON *json, const char *nonce, const struct public_key *key)
{
    json_add_u64(json, "iat", clock_wall() / SECOND);
    json_add_string(json, "eat_profile", REPORT_PROFILE);
    json_add_string(json, "swname", "rvm");
    json_add_string(json_add_array(json, "swversion"), NULL, RVM_VERSION);
    if (nonce) {
        json_add_string(json, "eat_nonce", nonce);
    } else {
        uint8_t random[RANDOM_NONCE_SIZE];
        randombytes_buf(random, sizeof random);
        add_base64(json, "eat_nonce", span_of(random, sizeof random));
    }

    struct digest host = digest_of(span_of(key->bytes, KEY_SIZE));
    uint8_t ueid[1 + DIGEST_SIZE] = {UEID_TYPE_RANDOM};
    memcpy(&ueid[1], host.bytes, DIGEST_SIZE);
    add_base64(json, "ueid", span_of(ueid, sizeof ueid));
}

static void put_part(struct buffer *out, const cJSON *json)
{
    AUTO_BUFFER struct buffer text = {0};
    INVARIANT(json_put_canonical(&text, json));
    base64_put(out, buffer_span(&text), BASE64_URL);
}

void report_put(struct buffer *out, const struct launch_claims *claims, const char *partition,
                const char *backend, const struct signing_key *key)
{
    AUTO_JSON cJSON *header = json_new_object();
    json_add_string(header, "alg", ALGORITHM);
    json_add_string(header, "typ", TOKEN_TYPE);
    json_add_string(header, "kid", key_issuer_id(&key->public_key).text);

    const struct measurements *measurements = &claims->measurements;
    struct digest launch = measure_launch(measurements);
    AUTO_JSON cJSON *body = json_copy_object(claims->details);
    add_standard_claims(body, claims->nonce, &key->public_key);
    json_add_string(body, "partition", partition);
    json_add_string(body, "artifact", digest_name(&measurements->of[MEASURE_CONTAINER]).text);
    json_add_string(body, "sandbox_backend", backend);
    json_add_string(body, "virtualization", claims->virtualization);
    json_add_string(body, "trust", "software");
    json_add_string(body, "origin", claims->origin);
    json_add_string(body, "launch_digest", digest_name(&launch).text);
    json_add(body, "rvm_measurements", measure_to_json(measurements));

    AUTO_BUFFER struct buffer signed_text = {0};
    put_part(&signed_text, header);
    buffer_put_u8(&signed_text, '.');
    put_part(&signed_text, body);
    struct signature signature = key_sign(key, buffer_span(&signed_text));
    buffer_put(out, buffer_span(&signed_text));
    buffer_put_u8(out, '.');
    base64_put(out, span_of(signature.bytes, SIGNATURE_SIZE), BASE64_URL);
}

/* NULL unless the part holds JSON. */
static cJSON *parse_part(struct span part)
{
    struct error ignored;
    AUTO_BUFFER struct buffer text = {0};
    return base64_decode(part, BASE64_URL, &text) ? json_parse(buffer_span(&text), &ignored) : NULL;
}

/* `body` receives the part that holds the claims. */
static bool check_signature(struct span token, const struct key_list *keys, struct span *body,
                            struct public_key *signer, struct error *error)
{
    struct reader parts = reader_of(token);
    AUTO_JSON cJSON *header = parse_part(reader_until(&parts, '.'));
    *body = reader_until(&parts, '.');
    struct signature signature;
    if (!header || !base64_decode_exact(parts.rest, BASE64_URL, signature.bytes, SIGNATURE_SIZE))
        return fail_invalid(error, "it is not a signed JWT");

    /* A further member, such as `crit` or `jwk`, would ask for something that we do not do. */
    const char *issuer = json_get_string(header, "kid");
    if (!issuer || !json_string_is(header, "alg", ALGORITHM) ||
        !json_string_is(header, "typ", TOKEN_TYPE) || cJSON_GetArraySize(header) != HEADER_MEMBERS)
        return fail_invalid(error, "its header is not that of an " ALGORITHM " " TOKEN_TYPE);

    struct span signed_text = span_of(token.data, token.length - parts.rest.length - strlen("."));
    return signer_find(keys, issuer, signed_text, &signature, signer, error);
}

static bool check_measurements(const cJSON *claims, struct error *error)
{
    const cJSON *listed = json_get(claims, "rvm_measurements");
    struct measurements measurements = {0};
    for (enum measured part = 0; part < MEASURE_COUNT; part++) {
        const cJSON *value = json_get(listed, measure_name(part));
        if (!cJSON_IsNull(value) &&
            !digest_parse_name(cJSON_GetStringValue(value), &measurements.of[part]))
            return fail_invalid(error, "it has no measurement of the %s", measure_name(part));
    }
    struct digest launch = measure_launch(&measurements);
    if (!json_string_is(claims, "launch_digest", digest_name(&launch).text) ||
        !json_string_is(claims, "artifact", digest_name(&measurements.of[MEASURE_CONTAINER]).text))
        return fail_invalid(error, "its launch digest or artifact contradicts its measurements");
    return true;
}

static bool check_claims(const cJSON *claims, struct error *error)
{
    static const char *const required[] = {
        "eat_profile",    "eat_nonce", "partition", "sandbox_backend",
        "virtualization", "trust",     "origin",
    };
    const char *profile = json_get_string(claims, "eat_profile");
    if (profile && strcmp(profile, REPORT_PROFILE) != 0)
        return fail_undecidable(error, "its profile is %s, not " REPORT_PROFILE "; use a newer rvm",
                                profile);
    for (size_t i = 0; i < COUNT_OF(required); i++) {
        if (!json_get_string(claims, required[i]))
            return fail_invalid(error, "it has no claim \"%s\"", required[i]);
    }
    return check_measurements(claims, error);
}

static bool check_term(const cJSON *claims, const struct key_list *keys,
                       const struct public_key *signer, struct error *error)
{
    uint64_t issued;
    if (!json_get_u64(claims, "iat", &issued) || issued >= UINT64_MAX / 2 / SECOND)
        return fail_invalid(error, "it has no claim \"iat\"");
    return signer_check_term(keys, signer, issued * SECOND, SIGNER_BEGINS, error);
}

cJSON *report_verify(struct span token, const struct key_list *keys, struct error *error)
{
    struct span body;
    struct public_key signer;
    if (!check_signature(token, keys, &body, &signer, error))
        return NULL;
    AUTO_JSON cJSON *claims = parse_part(body);
    return check_claims(claims, error) && check_term(claims, keys, &signer, error) ? TAKE(claims)
                                                                                   : NULL;
}
