#include "attest/plain_chain.h"

#include <inttypes.h>
#include <libgen.h>

#include "attest/finding.h"
#include "attest/folder.h"
#include "attest/receipt.h"
#include "attest/signer.h"
#include "support/clock.h"
#include "support/text.h"

enum {
    ENVELOPE_MEMBERS = 2,
    SIGNATURE_MEMBERS = 3
};

struct chain {
    const struct key_list *keys;
    uint64_t sound;
    struct digest last;
};

static bool each_line(const char *path, folder_visitor *visit, void *context, uint64_t *line,
                      struct error *error)
{
    if (folder_has(path, "."))
        return folder_each_loose_line(path, WITNESS_RECEIPTS_FILE, visit, context, line, error);
    AUTO_FREE char *folder = string_copy(path);
    AUTO_FREE char *name = string_copy(path);
    return folder_each_loose_line(dirname(folder), basename(name), visit, context, line, error);
}

static bool note_if_foreign(void *is_foreign, struct span line, struct error *error)
{
    AUTO_JSON cJSON *payload = receipt_peek(line, error);
    const char *type = json_get_string(payload, "type");
    /* A receipt of ours whose type was altered is still held to our rules. */
    *(bool *)is_foreign = type && !span_starts_with(span_of_string(type), "rvm:") &&
                          !json_get(payload, "log_version");
    return false;
}

bool plain_chain_is_at(const char *path)
{
    struct error stopped;
    uint64_t line;
    bool is_foreign = false;
    return !each_line(path, note_if_foreign, &is_foreign, &line, &stopped) && is_foreign;
}

static bool take_signature(const cJSON *envelope, struct signature *signature, struct error *error)
{
    const cJSON *seal = json_get(envelope, "signature");
    const char *issuer = json_get_string(json_get(envelope, "payload"), "issuer_id");
    const char *hex = json_get_text(seal, "sig");
    if (cJSON_GetArraySize(envelope) != ENVELOPE_MEMBERS ||
        cJSON_GetArraySize(seal) != SIGNATURE_MEMBERS || !json_string_is(seal, "alg", "EdDSA"))
        return fail_invalid(error, "it is not a payload and an EdDSA signature, and nothing more");
    if (!issuer || !json_string_is(seal, "kid", issuer))
        return fail_invalid(error, "its kid is not its issuer_id");
    return (!strpbrk(hex, "ABCDEF") &&
            text_from_hex(span_of_string(hex), signature->bytes, SIGNATURE_SIZE)) ||
           fail_invalid(error, "it has no signature of 128 lower-case hex digits");
}

/* Another issuer's key ids are opaque, so each key is tried. */
static bool check_signed(const struct key_list *keys, const cJSON *envelope, struct error *error)
{
    const cJSON *payload = json_get(envelope, "payload");
    struct signature signature;
    uint64_t issued;
    if (!take_signature(envelope, &signature, error))
        return false;
    if (!json_get_string(payload, "type") ||
        !clock_parse_timestamp(json_get_string(payload, "issued_at"), &issued))
        return fail_invalid(error, "it has no type or no issued_at");
    AUTO_BUFFER struct buffer text = {0};
    json_put_normal(&text, payload);
    for (size_t i = 0; i < keys->count; i++) {
        if (key_verify(&keys->keys[i], buffer_span(&text), &signature))
            return signer_check_term(keys, &keys->keys[i], issued, SIGNER_BEGINS, error);
    }
    return fail_invalid(error, "none of the keys signed it as it stands");
}

static bool check_line(void *context, struct span line, struct error *error)
{
    struct chain *chain = context;
    if (text_trim(line).length == 0)
        return true;
    AUTO_JSON cJSON *envelope = json_parse_exact(line, error);
    if (!envelope)
        return fail_invalid(error, "it is not a receipt: the JSON is malformed");
    if (!check_signed(chain->keys, envelope, error))
        return false;
    /* Earlier drafts give the link without "sha256:". */
    const char *link = json_get_string(json_get(envelope, "payload"), "previousReceiptHash");
    struct digest named;
    if (chain->sound > 0 && !((digest_parse_name(link, &named) || digest_parse_hex(link, &named)) &&
                              digest_equal(&named, &chain->last)))
        return fail_invalid(error, "its previousReceiptHash is not that of the line before");
    AUTO_BUFFER struct buffer canonical = {0};
    json_put_normal(&canonical, envelope);
    chain->last = digest_of(buffer_span(&canonical));
    chain->sound++;
    return true;
}

bool plain_chain_check(const char *path, const struct key_list *keys, uint64_t *sound,
                       struct error *error)
{
    struct chain chain = {.keys = keys};
    uint64_t line;
    bool intact = each_line(path, check_line, &chain, &line, error);
    *sound = chain.sound;
    return intact || fail_within(error, "line %" PRIu64, line);
}
