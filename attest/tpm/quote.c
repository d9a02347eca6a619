/* The structures are those of the TPM 2.0 library specification, part 2. They are big-endian. */
#include "attest/tpm/quote.h"

#include <endian.h>

#include "attest/finding.h"
#include "attest/tpm/selection.h"
#include "crypto/base64.h"

#define GENERATED_BY_TPM 0xff544347U

enum {
    ST_ATTEST_QUOTE = 0x8018,
    ALG_ECDSA = 0x18,
    CLOCK_AND_FIRMWARE_SIZE = 25
};

/* Of a TPMS_ATTEST. */
struct quoted {
    struct span qualifying_data;
    bool selects_our_pcrs;
    struct span pcr_digest;
};

static struct span take_sized(struct reader *reader)
{
    return reader_take(reader, be16toh(reader_u16(reader)));
}

static bool take_selection(struct reader *reader)
{
    bool one_bank = be32toh(reader_u32(reader)) == 1 && be16toh(reader_u16(reader)) == TPM_SHA256;
    struct span bitmap = reader_take(reader, reader_u8(reader));
    uint32_t pcrs = 0;
    for (size_t i = 0; i < size_min(bitmap.length, sizeof pcrs); i++)
        pcrs |= (uint32_t)bitmap.data[i] << 8 * i;
    return one_bank && bitmap.length <= sizeof pcrs && pcrs == TPM_QUOTED_PCRS;
}

static bool parse_quoted(struct span bytes, struct quoted *quoted, struct error *error)
{
    struct reader reader = reader_of(bytes);
    bool is_quote = be32toh(reader_u32(&reader)) == GENERATED_BY_TPM &&
                    be16toh(reader_u16(&reader)) == ST_ATTEST_QUOTE;
    take_sized(&reader);
    quoted->qualifying_data = take_sized(&reader);
    reader_take(&reader, CLOCK_AND_FIRMWARE_SIZE);
    quoted->selects_our_pcrs = take_selection(&reader);
    quoted->pcr_digest = take_sized(&reader);
    if (is_quote && !reader.failed && !quoted->selects_our_pcrs)
        return fail_invalid(error, "it is a quote of other PCRs than SHA-256's 0 to 7 and %d",
                            TPM_OWN_PCR);
    return (is_quote && reader_done(&reader)) || fail_invalid(error, "it is not a TPM's quote");
}

static bool decode(const cJSON *claim, const char *name, struct buffer *out, struct error *error)
{
    const char *text = json_get_string(claim, name);
    return (text && base64_decode(span_of_string(text), BASE64_URL, out)) ||
           fail_invalid(error, "it has no %s", name);
}

static bool check_signature(const cJSON *claim, struct span quote, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!decode(claim, "signature", &bytes, error))
        return false;
    struct reader reader = reader_of(buffer_span(&bytes));
    uint16_t scheme = be16toh(reader_u16(&reader));
    uint16_t hash = be16toh(reader_u16(&reader));
    struct span r = take_sized(&reader);
    struct span s = take_sized(&reader);
    struct p256_key key;
    if (scheme != ALG_ECDSA || hash != TPM_SHA256 || !reader_done(&reader) ||
        !p256_from_jwk(json_get(claim, "key"), &key))
        return fail_invalid(error, "it is not signed with ECDSA on P-256 and SHA-256");
    struct digest digest = digest_of(quote);
    return p256_verify(&key, &digest, r, s, error);
}

static bool check_pcrs(const cJSON *pcrs, struct span signed_digest, struct digest *own,
                       struct error *error)
{
    struct hasher hasher;
    hasher_start(&hasher);
    bool whole = cJSON_GetArraySize(pcrs) == __builtin_popcount(TPM_QUOTED_PCRS);
    for (unsigned pcr = 0; whole && pcr < TPM_PCR_COUNT; pcr++) {
        if (!(TPM_QUOTED_PCRS >> pcr & 1))
            continue;
        AUTO_FREE char *name = string_format("%u", pcr);
        struct digest value = {0};
        whole = digest_parse_name(json_get_string(pcrs, name), &value);
        hasher_add(&hasher, span_of(value.bytes, DIGEST_SIZE));
        if (pcr == TPM_OWN_PCR)
            *own = value;
    }
    return (whole &&
            span_equal(signed_digest, span_of(hasher_digest(&hasher).bytes, DIGEST_SIZE))) ||
           fail_invalid(error, "its PCR values are not those that the TPM signed");
}

static bool check_events(const cJSON *claim, const struct tpm_binding *binding,
                         const struct digest *pcr, struct error *error)
{
    AUTO_BUFFER struct buffer log = {0};
    AUTO_JSON cJSON *events =
        decode(claim, "event_log", &log, error) ? tpm_events_parse(buffer_span(&log), error) : NULL;
    struct digest start;
    if (!events)
        return false;
    if (!digest_parse_name(json_get_string(claim, "start"), &start))
        return fail_invalid(error, "it has no start");
    struct digest replayed = tpm_events_replay(&start, events);
    if (!digest_equal(&replayed, pcr))
        return fail_invalid(error, "its event log does not lead to the value of PCR %d",
                            TPM_OWN_PCR);
    AUTO_JSON cJSON *needed = tpm_events_needed(binding);
    for (const cJSON *event = needed->child; event; event = event->next) {
        if (!tpm_events_have(events, event))
            return fail_invalid(error, "the TPM never measured '%s'", event->valuestring);
    }
    return true;
}

bool tpm_quote_check(const cJSON *claim, const struct tpm_binding *binding, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct quoted quoted;
    struct digest own = {0};
    if (!decode(claim, "quote", &bytes, error) ||
        !check_signature(claim, buffer_span(&bytes), error) ||
        !parse_quoted(buffer_span(&bytes), &quoted, error))
        return false;
    if (!span_equal(quoted.qualifying_data,
                    span_of(tpm_qualifying_data(binding).bytes, DIGEST_SIZE)))
        return fail_invalid(error, "it was made for another launch, nonce or host key");
    return check_pcrs(json_get(claim, "pcrs"), quoted.pcr_digest, &own, error) &&
           check_events(claim, binding, &own, error);
}
