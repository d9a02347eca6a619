#include "attest/report.h"

#include <sodium.h>
#include <string.h>

#include "attest/finding.h"
#include "attest/signer.h"
#include "attest/tpm/quote.h"
#include "crypto/base64.h"
#include "support/clock.h"
#include "support/text.h"

#define PROFILE "urn:rvm:report:1"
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

void report_renew(cJSON *claims, const char *nonce)
{
    json_add_u64(claims, "iat", clock_wall() / SECOND);
    if (nonce) {
        json_add_string(claims, "eat_nonce", nonce);
    } else {
        uint8_t random[RANDOM_NONCE_SIZE];
        randombytes_buf(random, sizeof random);
        base64_add(claims, "eat_nonce", span_of(random, sizeof random));
    }
}

static void add_standard_claims(cJSON *json, const char *nonce, const struct public_key *key)
{
    report_renew(json, nonce);
    json_add_string(json, "eat_profile", PROFILE);
    json_add_string(json, "swname", "rvm");
    json_add_string(json_add_array(json, "swversion"), NULL, RVM_VERSION);
    struct digest host = digest_of(span_of(key->bytes, KEY_SIZE));
    uint8_t ueid[1 + DIGEST_SIZE] = {UEID_TYPE_RANDOM};
    memcpy(&ueid[1], host.bytes, DIGEST_SIZE);
    base64_add(json, "ueid", span_of(ueid, sizeof ueid));
}

static void put_part(struct buffer *out, const cJSON *json)
{
    AUTO_BUFFER struct buffer text = {0};
    INVARIANT(json_put_canonical(&text, json));
    base64_put(out, buffer_span(&text), BASE64_URL);
}

cJSON *report_new_claims(const struct launch_claims *launch, const char *partition,
                         const char *backend, const struct public_key *signer)
{
    const struct measurements *measurements = &launch->measurements;
    struct digest whole = measure_launch(measurements);
    cJSON *claims = json_copy_object(launch->details);
    add_standard_claims(claims, launch->nonce, signer);
    json_add_string(claims, "partition", partition);
    json_add_string(claims, "artifact", digest_name(&measurements->of[MEASURE_CONTAINER]).text);
    json_add_string(claims, "sandbox_backend", backend);
    json_add_string(claims, "virtualization", launch->virtualization);
    json_add_string(claims, "trust", "software");
    json_add_string(claims, "origin", launch->origin);
    json_add_string(claims, "launch_digest", digest_name(&whole).text);
    json_add(claims, "rvm_measurements", measure_to_json(measurements));
    return claims;
}

void report_put(struct buffer *out, const cJSON *claims, const struct signing_key *key)
{
    AUTO_JSON cJSON *header = json_new_object();
    json_add_string(header, "alg", ALGORITHM);
    json_add_string(header, "typ", TOKEN_TYPE);
    json_add_string(header, "kid", key_issuer_id(&key->public_key).text);

    AUTO_BUFFER struct buffer signed_text = {0};
    put_part(&signed_text, header);
    buffer_put_u8(&signed_text, '.');
    put_part(&signed_text, claims);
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
    if (profile && strcmp(profile, PROFILE) != 0)
        return fail_undecidable(error, "its profile is %s, not " PROFILE "; use a newer rvm",
                                profile);
    /* RFC 7519, section 4.1: each forbids some verifiers to accept it. rvm signs none. */
    if (json_get(claims, "exp") || json_get(claims, "nbf") || json_get(claims, "aud"))
        return fail_undecidable(
            error, "it has \"exp\", \"nbf\" or \"aud\", which this rvm does not check");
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
    return signer_check_term(keys, signer, issued * SECOND,
                             json_get(claims, "occasion") ? SIGNER_GOES_ON : SIGNER_BEGINS, error);
}

static bool check_quote(const cJSON *claims, const struct public_key *signer, struct error *error)
{
    const cJSON *quote = json_get(claims, "rvm_tpm");
    if (json_string_is(claims, "trust", "software") && !quote)
        return true;
    if (!json_string_is(claims, "trust", "tpm") || !quote)
        return fail_invalid(error, "its trust level is neither 'software', nor 'tpm' with a quote");
    struct tpm_binding binding;
    if (!tpm_binding_of(claims, signer, &binding))
        return fail_invalid(error, "it has a TPM's quote, and no measurement of its VMM");
    return tpm_quote_check(quote, &binding, error) || fail_within(error, "its TPM quote");
}

static cJSON *verify(struct span token, const struct key_list *keys, struct public_key *signer,
                     struct error *error)
{
    struct span body;
    if (!check_signature(token, keys, &body, signer, error))
        return NULL;
    AUTO_JSON cJSON *claims = parse_part(body);
    if (!claims)
        error_set(error, ERROR_VERIFICATION, "its claims are malformed JSON, or repeat a member");
    bool is_sound = claims && check_claims(claims, error) &&
                    check_term(claims, keys, signer, error) && check_quote(claims, signer, error);
    return is_sound ? TAKE(claims) : NULL;
}

cJSON *report_verify_unrooted(struct span token, const struct key_list *keys, struct error *error)
{
    struct public_key signer;
    return verify(token, keys, &signer, error);
}

static bool check_root(const cJSON *claims, const struct key_list *keys, struct error *error)
{
    struct p256_key key;
    if (!p256_from_jwk(json_get(json_get(claims, "rvm_tpm"), "key"), &key))
        return true;
    if (keys->tpm_count == 0)
        return fail_undecidable(error, "it has a TPM's quote, and no TPM's key was given; give "
                                       "--key what 'rvm key show --tpm' prints on its host");
    return key_list_has_tpm(keys, &key) ||
           fail_invalid(error, "its quote is from another TPM than those whose keys were given");
}

cJSON *report_verify(struct span token, const struct key_list *keys, struct public_key *signer,
                     struct error *error)
{
    AUTO_JSON cJSON *claims = verify(token, keys, signer, error);
    return claims && check_root(claims, keys, error) ? TAKE(claims) : NULL;
}

bool report_check_answers(const cJSON *claims, const char *nonce, struct error *error)
{
    return json_string_is(claims, "eat_nonce", nonce) ||
           fail_invalid(error, "its nonce is '%s', not '%s': it answers another challenge",
                        json_get_string(claims, "eat_nonce"), nonce);
}

bool report_check_current(const cJSON *claims, struct key_term signer, bool challenged,
                          struct error *error)
{
    bool is_of_now = challenged || json_get(claims, "occasion") || json_get(claims, "agent_data");
    return !is_of_now || !signer.revoked ||
           fail_undecidable(error, "its signer has since been revoked, and a thief could date it "
                                   "early; ask the host for a new one");
}
