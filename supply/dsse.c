#include "supply/dsse.h"

#include "attest/finding.h"
#include "crypto/base64.h"

struct envelope {
    cJSON *json;
    const char *signer_id;
    struct buffer body;
    struct signature signature;
};

static void envelope_release(struct envelope *envelope)
{
    json_release(&envelope->json);
    buffer_release(&envelope->body);
}

/* What is signed: the specification's "pre-authentication encoding". */
static void put_message(struct buffer *out, const char *type, struct span body)
{
    buffer_put_format(out, "DSSEv1 %zu %s %zu ", strlen(type), type, body.length);
    buffer_put(out, body);
}

static void put_envelope(struct buffer *out, const char *type, struct span body,
                         const struct public_key *signer, const struct signature *signature)
{
    buffer_put_string(out, "{\"payload\":\"");
    base64_put(out, body, BASE64_PADDED);
    buffer_put_format(out, "\",\"payloadType\":\"%s\",\"signatures\":[{\"keyid\":\"%s\",\"sig\":\"",
                      type, key_id(signer).text);
    base64_put(out, span_of(signature->bytes, SIGNATURE_SIZE), BASE64_PADDED);
    buffer_put_string(out, "\"}]}\n");
}

void dsse_put(struct buffer *out, const char *type, const cJSON *document,
              const struct signing_key *key)
{
    AUTO_BUFFER struct buffer body = {0};
    AUTO_BUFFER struct buffer message = {0};
    INVARIANT(json_put_canonical(&body, document));
    put_message(&message, type, buffer_span(&body));
    struct signature signature = key_sign(key, buffer_span(&message));
    put_envelope(out, type, buffer_span(&body), &key->public_key, &signature);
}

static bool parse(struct envelope *envelope, struct span text, const char *type,
                  struct error *error)
{
    envelope->json = json_parse(text, error);
    const cJSON *seal = cJSON_GetArrayItem(json_get(envelope->json, "signatures"), 0);
    const char *body = json_get_string(envelope->json, "payload");
    const char *signature = json_get_string(seal, "sig");
    envelope->signer_id = json_get_string(seal, "keyid");
    return (json_string_is(envelope->json, "payloadType", type) && body && signature &&
            envelope->signer_id &&
            base64_decode(span_of_string(body), BASE64_PADDED, &envelope->body) &&
            base64_decode_exact(span_of_string(signature), BASE64_PADDED, envelope->signature.bytes,
                                SIGNATURE_SIZE)) ||
           fail_invalid(error, "it is not a signed DSSE envelope of the type %s", type);
}

static cJSON *parse_body(const struct envelope *envelope, struct error *error)
{
    cJSON *document = json_parse(buffer_span(&envelope->body), error);
    if (!document)
        error_set(error, ERROR_VERIFICATION, "its payload is not JSON");
    return document;
}

cJSON *dsse_peek(struct span text, const char *type, struct error *error)
{
    AUTO(envelope_release) struct envelope envelope = {0};
    return parse(&envelope, text, type, error) ? parse_body(&envelope, error) : NULL;
}

static bool check_signed(const struct envelope *envelope, struct span text, const char *type,
                         const struct public_key *signer, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    put_message(&message, type, buffer_span(&envelope->body));
    if (!key_verify(signer, buffer_span(&message), &envelope->signature))
        return fail_invalid(error, "its signature does not match: it was changed after signing");
    /* The signature covers the payload only. This pins every other byte. */
    AUTO_BUFFER struct buffer expected = {0};
    put_envelope(&expected, type, buffer_span(&envelope->body), signer, &envelope->signature);
    return span_equal(text, buffer_span(&expected)) ||
           fail_invalid(error, "its envelope was changed after signing");
}

cJSON *dsse_verify(struct span text, const char *type, const struct key_list *keys,
                   struct public_key *signer, struct error *error)
{
    AUTO(envelope_release) struct envelope envelope = {0};
    if (!parse(&envelope, text, type, error))
        return NULL;
    for (size_t i = 0; i < keys->count; i++) {
        *signer = keys->keys[i];
        if (strcmp(key_id(signer).text, envelope.signer_id) == 0)
            return check_signed(&envelope, text, type, signer, error) ? parse_body(&envelope, error)
                                                                      : NULL;
    }
    error_set(error, ERROR_VERIFICATION,
              "it was not signed by a key that was given, but names %.80s", envelope.signer_id);
    return NULL;
}
