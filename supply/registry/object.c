#include "supply/registry/object.h"

#include "crypto/base64.h"

#define ROLE "publisher"

bool object_id(const cJSON *object, struct digest *id)
{
    static const char *const left_out[] = {"signatures", "publisherId", "manifestId",
                                           "releaseId",  "receiptId",   "revocationId"};
    if (!cJSON_IsObject(object))
        return false;
    AUTO_JSON cJSON *content = json_copy_object(object);
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(content, left_out[i]);
    AUTO_BUFFER struct buffer text = {0};
    if (!json_put_canonical(&text, content))
        return false;
    *id = digest_of(buffer_span(&text));
    return true;
}

static void add_base64(cJSON *object, const char *name, struct span bytes)
{
    AUTO_FREE char *text = base64_string(bytes, BASE64_PADDED);
    json_add_string(object, name, text);
}

static bool get_base64(const cJSON *object, const char *name, uint8_t *out, size_t length)
{
    const char *text = json_get_string(object, name);
    return text && base64_decode_exact(span_of_string(text), BASE64_PADDED, out, length);
}

struct digest object_sign(cJSON *object, const struct signing_key *key)
{
    struct digest id;
    INVARIANT(object_id(object, &id));
    struct signature signature = key_sign(key, span_of_string(digest_name(&id).text));
    cJSON *item = json_add_object(json_add_array(object, "signatures"), NULL);
    json_add_string(item, "keyId", key_id(&key->public_key).text);
    json_add_string(item, "role", ROLE);
    add_base64(item, "sig", span_of(signature.bytes, SIGNATURE_SIZE));
    return id;
}

bool object_is_signed_by(const cJSON *object, const struct digest *id, const struct public_key *key)
{
    struct key_text signer = key_id(key);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(object, "signatures")) {
        struct signature signature;
        if (json_string_is(item, "keyId", signer.text) && json_string_is(item, "role", ROLE))
            return get_base64(item, "sig", signature.bytes, SIGNATURE_SIZE) &&
                   key_verify(key, span_of_string(digest_name(id).text), &signature);
    }
    return false;
}

bool object_check_version(const cJSON *object, struct error *error)
{
    uint64_t version;
    return (json_get_u64(object, "schemaVersion", &version) && version == OBJECT_VERSION) ||
           fail(error, ERROR_REGISTRY, "its schemaVersion is not %d; a newer rvm may read it",
                OBJECT_VERSION);
}

bool object_get_digest(const cJSON *object, const char *name, struct digest *digest)
{
    return digest_parse_name(json_get_string(object, name), digest);
}

bool object_get_key(const cJSON *object, struct public_key *key)
{
    return get_base64(object, "publicKey", key->bytes, KEY_SIZE);
}

void object_add_key(cJSON *object, const struct public_key *key)
{
    add_base64(object, "publicKey", span_of(key->bytes, KEY_SIZE));
}

cJSON *head_to_json(const struct checkpoint *head)
{
    cJSON *json = json_new_object();
    json_add_u64(json, "treeSize", head->size);
    json_add_string(json, "rootHash", digest_name(&head->root).text);
    return json;
}

bool head_from_json(const cJSON *json, struct checkpoint *head)
{
    return json_get_u64(json, "treeSize", &head->size) &&
           object_get_digest(json, "rootHash", &head->root);
}
