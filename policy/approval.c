#include "policy/approval.h"

#include <ctype.h>
#include <inttypes.h>
#include <sodium.h>

#include "support/clock.h"
#include "support/stored.h"
#include "support/text.h"

#define APPROVAL_VERSION 1

/* Without the letters and digits that are taken for each other, and without vowels. */
static const char alphabet[] = "23456789BCDFGHJKMNPQRSTVWXZ";

struct approval_code approval_code_of(const struct signing_key *key, struct span request)
{
    static const uint8_t purpose[crypto_generichash_blake2b_PERSONALBYTES] = "rvm approval v1";
    uint8_t hash[crypto_generichash_BYTES_MIN];
    INVARIANT(crypto_generichash_blake2b_salt_personal(hash, sizeof hash, request.data,
                                                       request.length, key->secret, KEY_SEED_SIZE,
                                                       NULL, purpose) == 0);
    struct reader reader = reader_of(span_of(hash, sizeof hash));
    uint64_t number = reader_u64(&reader);
    struct approval_code code = {0};
    for (size_t i = 0; i < APPROVAL_CODE_LENGTH; i++, number /= strlen(alphabet))
        code.text[i] = alphabet[number % strlen(alphabet)];
    return code;
}

void approval_request_release(struct approval_request *request)
{
    json_release(&request->json);
    buffer_release(&request->canonical);
}

struct approval_request approval_request_of(const struct signing_key *key, cJSON *json)
{
    struct approval_request request = {.json = json};
    if (json && json_put_canonical(&request.canonical, json))
        request.code = approval_code_of(key, buffer_span(&request.canonical));
    return request;
}

bool approval_code_parse(const char *text, struct approval_code *code)
{
    *code = (struct approval_code){0};
    size_t length = 0;
    for (; *text; text++) {
        char letter = (char)toupper((unsigned char)*text);
        if (letter == '-' || letter == ' ')
            continue;
        if (length == APPROVAL_CODE_LENGTH || !strchr(alphabet, letter))
            return false;
        code->text[length++] = letter;
    }
    return length == APPROVAL_CODE_LENGTH;
}

struct approval_id approval_id(const struct approval *approval)
{
    struct approval_id id;
    text_to_hex(id.text, span_of(approval->id, sizeof approval->id));
    return id;
}

static struct digest salted(const struct approval *approval, struct span request)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of(approval->id, sizeof approval->id));
    hasher_add(&hasher, request);
    return hasher_digest(&hasher);
}

/* Nothing else that the host's key signs begins so. */
static char *statement(const struct approval *approval)
{
    return string_format("rvm approval v%d\n%s\n%s\n%" PRIu64 "\n", APPROVAL_VERSION,
                         approval_id(approval).text, digest_hex(&approval->request).text,
                         approval->expires);
}

struct approval approval_sign(const struct signing_key *key, struct span request, uint64_t wall)
{
    struct approval approval = {.expires = (wall + APPROVAL_LIFETIME) / SECOND};
    randombytes_buf(approval.id, sizeof approval.id);
    approval.request = salted(&approval, request);
    AUTO_FREE char *text = statement(&approval);
    approval.signature = key_sign(key, span_of_string(text));
    return approval;
}

bool approval_holds(const struct approval *approval, const struct public_key *approver,
                    struct span request, uint64_t wall)
{
    struct digest expected = salted(approval, request);
    AUTO_FREE char *text = statement(approval);
    return wall / SECOND < approval->expires && digest_equal(&approval->request, &expected) &&
           key_verify(approver, span_of_string(text), &approval->signature);
}

cJSON *approval_to_json(const struct approval *approval)
{
    char signature[2 * SIGNATURE_SIZE + 1];
    text_to_hex(signature, span_of(approval->signature.bytes, SIGNATURE_SIZE));
    cJSON *json = json_new_object();
    json_add_integer(json, "version", APPROVAL_VERSION);
    json_add_string(json, "id", approval_id(approval).text);
    json_add_string(json, "request_sha256", digest_hex(&approval->request).text);
    json_add_u64(json, "expires", approval->expires);
    json_add_string(json, "signature", signature);
    return json;
}

static bool get_hex(const cJSON *json, const char *name, uint8_t *out, size_t length)
{
    const char *text = json_get_string(json, name);
    return text && text_from_hex(span_of_string(text), out, length);
}

bool approval_from_json(const cJSON *json, struct approval *approval)
{
    return stored_has_version(json, APPROVAL_VERSION) &&
           get_hex(json, "id", approval->id, sizeof approval->id) &&
           get_hex(json, "request_sha256", approval->request.bytes, DIGEST_SIZE) &&
           json_get_u64(json, "expires", &approval->expires) &&
           get_hex(json, "signature", approval->signature.bytes, SIGNATURE_SIZE);
}
