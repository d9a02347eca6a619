#include "attest/receipt.h"

#include "attest/finding.h"
#include "attest/signer.h"
#include "support/clock.h"
#include "support/text.h"

void receipt_stamp(cJSON *payload, const char *type, const char *issuer, uint64_t seq,
                   const struct digest *previous)
{
    json_add_string(payload, "type", type);
    json_add_u64(payload, "seq", seq);
    json_add_string(payload, "issued_at", clock_timestamp(clock_wall()).text);
    json_add_string(payload, "issuer_id", issuer);
    if (seq > 0)
        json_add_string(payload, "previousReceiptHash", digest_name(previous).text);
}

static void put_envelope(struct buffer *out, struct span payload, const char *issuer,
                         const struct signature *signature)
{
    char hex[2 * SIGNATURE_SIZE + 1];
    text_to_hex(hex, span_of(signature->bytes, SIGNATURE_SIZE));
    buffer_put_string(out, "{\"payload\":");
    buffer_put(out, payload);
    buffer_put_string(out, ",\"signature\":{\"alg\":\"EdDSA\",\"kid\":\"");
    buffer_put_string(out, issuer);
    buffer_put_string(out, "\",\"sig\":\"");
    buffer_put_string(out, hex);
    buffer_put_string(out, "\"}}");
}

void receipt_put(struct buffer *out, const cJSON *payload, const struct signing_key *key,
                 const char *issuer)
{
    AUTO_BUFFER struct buffer text = {0};
    INVARIANT(json_put_canonical(&text, payload));
    struct signature signature = key_sign(key, buffer_span(&text));
    put_envelope(out, buffer_span(&text), issuer, &signature);
}

static cJSON *parse_envelope(struct span line, struct error *error)
{
    AUTO_JSON cJSON *envelope = json_parse(line, error);
    if (!cJSON_IsObject(json_get(envelope, "payload"))) {
        error_set(error, ERROR_VERIFICATION, "it is not a receipt: %s",
                  envelope ? "there is no payload" : "the JSON is malformed");
        return NULL;
    }
    return TAKE(envelope);
}

static cJSON *take_payload(cJSON *envelope)
{
    return cJSON_DetachItemFromObjectCaseSensitive(envelope, "payload");
}

cJSON *receipt_peek(struct span line, struct error *error)
{
    AUTO_JSON cJSON *envelope = parse_envelope(line, error);
    return envelope ? take_payload(envelope) : NULL;
}

static bool check_envelope(struct span line, const cJSON *envelope, const struct key_list *keys,
                           struct public_key *signer, struct error *error)
{
    const cJSON *payload = json_get(envelope, "payload");
    const cJSON *seal = json_get(envelope, "signature");
    const char *issuer = json_get_string(payload, "issuer_id");
    const char *hex = json_get_string(seal, "sig");
    struct signature signature;
    if (!hex || !text_from_hex(span_of_string(hex), signature.bytes, SIGNATURE_SIZE))
        return fail_invalid(error, "it has no signature of 128 hex digits");
    if (!issuer || !json_string_is(seal, "kid", issuer))
        return fail_invalid(error, "its kid is not its issuer_id");

    AUTO_BUFFER struct buffer text = {0};
    buffer_reserve(&text, line.length);
    if (!json_put_canonical(&text, payload))
        return fail_invalid(error, "it holds a number that is not an integer");
    if (!signer_find(keys, issuer, buffer_span(&text), &signature, signer, error))
        return false;

    /* The signature covers the payload's meaning only. This pins every other byte. */
    AUTO_BUFFER struct buffer expected = {0};
    buffer_reserve(&expected, line.length);
    put_envelope(&expected, buffer_span(&text), issuer, &signature);
    if (!span_equal(line, buffer_span(&expected)))
        return fail_invalid(error, "it is not the canonical envelope of its payload and signature");
    return true;
}

cJSON *receipt_verify(struct span line, const struct key_list *keys, struct public_key *signer,
                      struct error *error)
{
    AUTO_JSON cJSON *envelope = parse_envelope(line, error);
    if (!envelope || !check_envelope(line, envelope, keys, signer, error))
        return NULL;
    return take_payload(envelope);
}
