/* Public keys, in each form that people hand them over in. */
#include <errno.h>
#include <string.h>

#include "crypto/base64.h"
#include "crypto/key.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_FILE_SIZE MIB
#define PEM_BEGIN "-----BEGIN PUBLIC KEY-----"
#define PEM_END "-----END PUBLIC KEY-----"
/* Not "sig", so that no JOSE library takes it for a signer of tokens. */
#define TPM_KEY_USE "tpm-quote"
#define FORMS "an Ed25519 public key as 64 hex digits, base64, PEM, JWK or JWKS"

/* RFC 8410: the DER that comes before an Ed25519 key in a SubjectPublicKeyInfo. */
static const uint8_t spki_prefix[] = {0x30, 0x2a, 0x30, 0x05, 0x06, 0x03,
                                      0x2b, 0x65, 0x70, 0x03, 0x21, 0x00};

bool key_term_read(const cJSON *object, const char *name, uint64_t *time, struct error *error)
{
    const cJSON *member = json_get(object, name);
    *time = 0;
    if (!member || cJSON_IsNull(member))
        return true;
    if (!clock_parse_bound(cJSON_GetStringValue(member), time))
        return fail(error, ERROR_KEY,
                    "the member \"%s\" is not an RFC 3339 time, such as 2030-01-31T00:00:00Z",
                    name);
    /* The start of 1970 is a bound too. */
    *time += *time == 0;
    return true;
}

/* Either alphabet of RFC 4648, with its padding or without: tools write all four. */
static bool decode_any_base64(struct span text, struct buffer *out)
{
    AUTO_BUFFER struct buffer plain = {0};
    struct reader reader = reader_of(text);
    for (struct reader digits = reader_of(reader_until(&reader, '=')); !reader_done(&digits);) {
        uint8_t digit = reader_u8(&digits);
        buffer_put_u8(&plain, digit == '+' ? '-' : digit == '/' ? '_' : digit);
    }
    return reader_done(&reader) && base64_decode(buffer_span(&plain), BASE64_URL, out);
}

/* Hex, or base64 of the raw key or of its SubjectPublicKeyInfo. */
static bool add_bare(struct key_list *list, struct span text, struct key_term term)
{
    struct public_key key;
    if (!text_from_hex(text, key.bytes, KEY_SIZE)) {
        AUTO_BUFFER struct buffer bytes = {0};
        if (!decode_any_base64(text, &bytes))
            return false;
        struct reader der = reader_of(buffer_span(&bytes));
        if (bytes.length != KEY_SIZE && !span_equal(reader_take(&der, sizeof spki_prefix),
                                                    span_of(spki_prefix, sizeof spki_prefix)))
            return false;
        reader_copy(&der, key.bytes, KEY_SIZE);
        if (!reader_done(&der))
            return false;
    }
    key_list_add_with_term(list, &key, term);
    return true;
}

static struct span next_line(struct reader *lines)
{
    return text_trim(reader_until(lines, '\n'));
}

static bool is_pem(struct span text)
{
    return span_starts_with(text, "-----BEGIN ");
}

/* RFC 7468, section 2: other text may stand around a key, as from `openssl pkey -text`. */
static bool add_pem(struct key_list *list, struct span text, struct error *error)
{
    for (struct reader lines = reader_of(text); !reader_done(&lines);) {
        struct span line = next_line(&lines);
        if (!is_pem(line))
            continue;
        if (!span_is(line, PEM_BEGIN))
            return fail(error, ERROR_KEY,
                        "this PEM is not a public key; 'openssl pkey -pubout' makes one");
        AUTO_BUFFER struct buffer body = {0};
        for (line = next_line(&lines); !span_is(line, PEM_END); line = next_line(&lines)) {
            if (reader_done(&lines))
                return fail(error, ERROR_KEY, "this PEM is cut short; copy it again, whole");
            buffer_put(&body, line);
        }
        if (!add_bare(list, buffer_span(&body), (struct key_term){0}))
            return fail(error, ERROR_KEY, "this PEM holds a key that is not Ed25519");
    }
    return true;
}

/* RFC 7517, sections 4.2 to 4.4: a key that says what it is for is for nothing else. */
static bool is_for_signatures(const cJSON *jwk)
{
    const cJSON *operations = json_get(jwk, "key_ops");
    return (!json_get(jwk, "use") || json_string_is(jwk, "use", "sig")) &&
           (!operations || json_lists(operations, "verify") || json_lists(operations, "sign")) &&
           (!json_get(jwk, "alg") || json_string_is(jwk, "alg", "EdDSA") ||
            json_string_is(jwk, "alg", "Ed25519"));
}

static bool is_ed25519_jwk(const cJSON *jwk)
{
    return json_string_is(jwk, "kty", "OKP") && json_string_is(jwk, "crv", "Ed25519") &&
           is_for_signatures(jwk);
}

static bool add_member(struct key_list *list, const cJSON *json, const char *name,
                       struct error *error)
{
    const char *text = json_get_string(json, name);
    struct key_term term;
    if (!key_term_read(json, "valid_from", &term.from, error) ||
        !key_term_read(json, "valid_until", &term.until, error) ||
        !key_term_read(json, "revoked_at", &term.revoked, error))
        return false;
    if (!text || !add_bare(list, span_of_string(text), term))
        return fail(error, ERROR_KEY, "the member \"%s\" is not an Ed25519 public key", name);
    return true;
}

static bool add_json(struct key_list *list, struct span text, struct error *error)
{
    AUTO_JSON cJSON *json = json_parse(text, error);
    if (!json)
        return fail(error, ERROR_KEY, "%s", error->text);
    if (json_get(json, "publicKey"))
        return add_member(list, json, "publicKey", error);
    if (is_ed25519_jwk(json))
        return add_member(list, json, "x", error);

    /* RFC 7517 asks that a set's keys of other kinds be passed over. */
    bool any = false;
    const cJSON *set = json_get(json, "keys");
    for (const cJSON *jwk = cJSON_IsArray(set) ? set->child : NULL; jwk; jwk = jwk->next) {
        struct p256_key tpm_key;
        if (json_string_is(jwk, "use", TPM_KEY_USE) && p256_from_jwk(jwk, &tpm_key))
            key_list_add_tpm(list, &tpm_key);
        if (!is_ed25519_jwk(jwk))
            continue;
        if (!add_member(list, jwk, "x", error))
            return false;
        any = true;
    }
    return any ||
           fail(error, ERROR_KEY, "this JSON holds no Ed25519 key for signatures; give " FORMS);
}

static bool is_json(struct span text)
{
    return span_starts_with(text, "{");
}

static bool has_line(struct span text, bool (*is_wanted)(struct span line))
{
    for (struct reader lines = reader_of(text); !reader_done(&lines);) {
        if (is_wanted(next_line(&lines)))
            return true;
    }
    return false;
}

bool key_list_parse(struct key_list *list, struct span text, struct error *error)
{
    text = text_trim(text);
    if (text.length == 0)
        return fail(error, ERROR_KEY, "it is empty; give " FORMS);
    if (has_line(text, is_pem))
        return add_pem(list, text, error);
    if (has_line(text, is_json))
        return add_json(list, text, error);
    return add_bare(list, text, (struct key_term){0}) || fail(error, ERROR_KEY, "expected " FORMS);
}

bool key_list_add_argument(struct key_list *list, const char *argument, struct error *error)
{
    struct span literal = text_trim(span_of_string(argument));
    if (is_json(literal) || is_pem(literal))
        return key_list_parse(list, literal, error) || fail_within(error, "--key");
    if (add_bare(list, literal, (struct key_term){0}))
        return true;
    /* An error is shown and may be signed into a receipt, so it must not quote this. */
    if (strstr(argument, KEY_PRIVATE_OPENING))
        return fail(error, ERROR_KEY, "that is a private key; keep it secret, and give " FORMS);

    AUTO_BUFFER struct buffer text = {0};
    if (!file_read_text(argument, MAX_FILE_SIZE, &text, error)) {
        if (error->system_code != ENOENT) {
            error->kind = ERROR_KEY;
            return fail_advising(error, "give " FORMS);
        }
        if (span_starts_with(literal, "ed25519:") || span_starts_with(literal, "sb:issuer:"))
            return fail(error, ERROR_KEY, "%s is a key's id, not the key; give " FORMS, argument);
        return fail(error, ERROR_KEY, "'%s' is neither a file nor a key; give " FORMS, argument);
    }
    return key_list_parse(list, buffer_span(&text), error) || fail_within(error, "%s", argument);
}

bool key_list_add_arguments(struct key_list *list, const struct string_list *arguments,
                            struct error *error)
{
    for (size_t i = 0; i < arguments->count; i++) {
        if (!key_list_add_argument(list, arguments->items[i], error))
            return false;
    }
    return true;
}

static void add_bound(cJSON *jwk, const char *name, uint64_t time)
{
    if (time)
        json_add_string(jwk, name, clock_timestamp(time).text);
}

cJSON *key_list_to_jwks(const struct key_list *list)
{
    cJSON *jwks = json_new_object();
    cJSON *keys = json_add_array(jwks, "keys");
    for (size_t i = 0; i < list->count; i++) {
        cJSON *jwk = json_add_object(keys, NULL);
        json_add_string(jwk, "kty", "OKP");
        json_add_string(jwk, "crv", "Ed25519");
        json_add_string(jwk, "alg", "EdDSA");
        json_add_string(jwk, "use", "sig");
        json_add_string(jwk, "kid", key_issuer_id(&list->keys[i]).text);
        base64_add(jwk, "x", span_of(list->keys[i].bytes, KEY_SIZE));
        struct key_term term = key_list_term(list, &list->keys[i]);
        add_bound(jwk, "valid_from", term.from);
        add_bound(jwk, "valid_until", key_term_end(term));
        add_bound(jwk, "revoked_at", term.revoked);
    }
    for (size_t i = 0; i < list->tpm_count; i++) {
        cJSON *jwk = json_add_object(keys, NULL);
        p256_to_jwk(jwk, &list->tpm_keys[i]);
        json_add_string(jwk, "use", TPM_KEY_USE);
    }
    return jwks;
}
