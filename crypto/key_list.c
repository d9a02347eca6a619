/* Public keys, in each form that people hand them over in. */
#include <errno.h>
#include <string.h>

#include "crypto/base64.h"
#include "crypto/key.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_FILE_SIZE MIB
#define PEM_BEGIN "-----BEGIN PUBLIC KEY-----"
#define PEM_END "-----END PUBLIC KEY-----"
#define FORMS "an Ed25519 public key as 64 hex digits, base64, PEM, JWK or JWKS"

/* RFC 8410: the DER that comes before an Ed25519 key in a SubjectPublicKeyInfo. */
static const uint8_t spki_prefix[] = {0x30, 0x2a, 0x30, 0x05, 0x06, 0x03,
                                      0x2b, 0x65, 0x70, 0x03, 0x21, 0x00};

void key_list_release(struct key_list *list)
{
    memory_release(&list->keys);
    *list = (struct key_list){0};
}

bool key_list_has(const struct key_list *list, const struct public_key *key)
{
    for (size_t i = 0; i < list->count; i++) {
        if (key_equal(&list->keys[i], key))
            return true;
    }
    return false;
}

void key_list_add(struct key_list *list, const struct public_key *key)
{
    if (key_list_has(list, key))
        return;
    list->keys = memory_resize(list->keys, list->count + 1, sizeof *key);
    list->keys[list->count++] = *key;
}

/* Hex, or base64 of the raw key or of its SubjectPublicKeyInfo. */
static bool add_bare(struct key_list *list, struct span text)
{
    struct public_key key;
    if (!text_from_hex(text, key.bytes, KEY_SIZE)) {
        AUTO_BUFFER struct buffer bytes = {0};
        if (!base64_decode(text, BASE64_PADDED, &bytes) && !base64_decode(text, BASE64_URL, &bytes))
            return false;
        struct reader der = reader_of(buffer_span(&bytes));
        if (bytes.length != KEY_SIZE && !span_equal(reader_take(&der, sizeof spki_prefix),
                                                    span_of(spki_prefix, sizeof spki_prefix)))
            return false;
        reader_copy(&der, key.bytes, KEY_SIZE);
        if (!reader_done(&der))
            return false;
    }
    key_list_add(list, &key);
    return true;
}

static struct span next_line(struct reader *lines)
{
    return text_trim(reader_until(lines, '\n'));
}

static bool add_pem(struct key_list *list, struct span text, struct error *error)
{
    for (struct reader lines = reader_of(text); !reader_done(&lines);) {
        struct span line = next_line(&lines);
        if (line.length == 0)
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
        if (!add_bare(list, buffer_span(&body)))
            return fail(error, ERROR_KEY, "this PEM holds a key that is not Ed25519");
    }
    return true;
}

static bool is_ed25519_jwk(const cJSON *jwk)
{
    return json_string_is(jwk, "kty", "OKP") && json_string_is(jwk, "crv", "Ed25519");
}

static bool add_member(struct key_list *list, const cJSON *json, const char *name,
                       struct error *error)
{
    const char *text = json_get_string(json, name);
    if (!text || !add_bare(list, span_of_string(text)))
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
        if (!is_ed25519_jwk(jwk))
            continue;
        if (!add_member(list, jwk, "x", error))
            return false;
        any = true;
    }
    return any || fail(error, ERROR_KEY, "this JSON holds no Ed25519 key; give " FORMS);
}

static bool is_json(struct span text)
{
    return span_starts_with(text, "{");
}

static bool is_pem(struct span text)
{
    return span_starts_with(text, "-----BEGIN ");
}

bool key_list_parse(struct key_list *list, struct span text, struct error *error)
{
    text = text_trim(text);
    if (is_json(text))
        return add_json(list, text, error);
    if (is_pem(text))
        return add_pem(list, text, error);
    return add_bare(list, text) || fail(error, ERROR_KEY, "expected " FORMS);
}

bool key_list_add_argument(struct key_list *list, const char *argument, struct error *error)
{
    struct span literal = text_trim(span_of_string(argument));
    if (is_json(literal) || is_pem(literal))
        return key_list_parse(list, literal, error) || fail_within(error, "--key");
    if (add_bare(list, literal))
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

cJSON *key_list_to_jwks(const struct key_list *list)
{
    cJSON *jwks = json_new_object();
    cJSON *keys = json_add_array(jwks, "keys");
    for (size_t i = 0; i < list->count; i++) {
        AUTO_FREE char *x = base64_string(span_of(list->keys[i].bytes, KEY_SIZE), BASE64_URL);
        cJSON *jwk = json_add_object(keys, NULL);
        json_add_string(jwk, "kty", "OKP");
        json_add_string(jwk, "crv", "Ed25519");
        json_add_string(jwk, "alg", "EdDSA");
        json_add_string(jwk, "use", "sig");
        json_add_string(jwk, "kid", key_issuer_id(&list->keys[i]).text);
        json_add_string(jwk, "x", x);
    }
    return jwks;
}
