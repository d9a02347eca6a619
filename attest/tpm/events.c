#include "attest/tpm/events.h"

#include "attest/finding.h"
#include "attest/tpm/selection.h"
#include "support/json_equal.h"

#define QUALIFYING_LABEL "rvm TPM quote 1"
#define HEADER_SIGNATURE "Spec ID Event03"

enum {
    EV_NO_ACTION = 0x03,
    EV_ACTION = 0x05, /* its digest is that of its text */
    SHA1_SIZE = 20,
    HEADER_EVENT_SIZE = 33,
    /* The PCR, the type, the count of digests, and the one's algorithm. */
    EVENT_OPENING_SIZE = 14
};

bool tpm_binding_of(const cJSON *claims, const struct public_key *signer,
                    struct tpm_binding *binding)
{
    const cJSON *measured = json_get(claims, "rvm_measurements");
    binding->host_key = *signer;
    binding->partition = json_get_string(claims, "partition");
    binding->nonce = json_get_string(claims, "eat_nonce");
    return binding->partition && binding->nonce &&
           digest_parse_name(json_get_string(measured, "supervisor"), &binding->supervisor) &&
           digest_parse_name(json_get_string(measured, "vmm"), &binding->vmm) &&
           digest_parse_name(json_get_string(claims, "launch_digest"), &binding->launch);
}

cJSON *tpm_events_needed(const struct tpm_binding *binding)
{
    cJSON *events = json_new_array();
    json_add_format(events, NULL, "rvm supervisor %s", digest_name(&binding->supervisor).text);
    json_add_format(events, NULL, "rvm vmm %s", digest_name(&binding->vmm).text);
    json_add_format(events, NULL, "rvm key %s", key_hex(&binding->host_key).text);
    return events;
}

struct digest tpm_qualifying_data(const struct tpm_binding *binding)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of_string(QUALIFYING_LABEL));
    hasher_add(&hasher, span_of(digest_of(span_of_string(binding->nonce)).bytes, DIGEST_SIZE));
    hasher_add(&hasher, span_of(binding->host_key.bytes, KEY_SIZE));
    hasher_add(&hasher, span_of(binding->launch.bytes, DIGEST_SIZE));
    hasher_add(&hasher, span_of_string(binding->partition));
    return hasher_digest(&hasher);
}

static struct span text_of(const cJSON *event)
{
    return span_of_string(cJSON_GetStringValue(event) ?: "");
}

bool tpm_events_have(const cJSON *events, const cJSON *event)
{
    const cJSON *each;
    cJSON_ArrayForEach (each, events) {
        if (json_equal(each, event))
            return true;
    }
    return false;
}

struct digest tpm_events_replay(const struct digest *start, const cJSON *events)
{
    struct digest pair[2] = {*start};
    const cJSON *event;
    cJSON_ArrayForEach (event, events) {
        pair[1] = digest_of(text_of(event));
        pair[0] = digest_of(span_of(pair, sizeof pair));
    }
    return pair[0];
}

/* In the old SHA-1 form, it announces version 2.0 of the profile and one bank. */
static void put_header(struct buffer *out)
{
    static const uint8_t minor_major_errata_word[] = {0, 2, 0, 2};
    buffer_put_u32(out, 0);
    buffer_put_u32(out, EV_NO_ACTION);
    buffer_put_zeros(out, SHA1_SIZE);
    buffer_put_u32(out, HEADER_EVENT_SIZE);
    buffer_put(out, span_of(HEADER_SIGNATURE, sizeof HEADER_SIGNATURE));
    buffer_put_u32(out, 0);
    buffer_put(out, span_of(minor_major_errata_word, sizeof minor_major_errata_word));
    buffer_put_u32(out, 1);
    buffer_put_u16(out, TPM_SHA256);
    buffer_put_u16(out, DIGEST_SIZE);
    buffer_put_u8(out, 0);
}

void tpm_events_put(struct buffer *out, const cJSON *events)
{
    put_header(out);
    const cJSON *event;
    cJSON_ArrayForEach (event, events) {
        struct span text = text_of(event);
        buffer_put_u32(out, TPM_OWN_PCR);
        buffer_put_u32(out, EV_ACTION);
        buffer_put_u32(out, 1);
        buffer_put_u16(out, TPM_SHA256);
        buffer_put(out, span_of(digest_of(text).bytes, DIGEST_SIZE));
        buffer_put_counted(out, text);
    }
}

cJSON *tpm_events_parse(struct span log, struct error *error)
{
    AUTO_BUFFER struct buffer again = {0};
    put_header(&again);
    struct reader reader = reader_of(log);
    reader_take(&reader, again.length);
    AUTO_JSON cJSON *events = json_new_array();
    while (!reader.failed && !reader_done(&reader)) {
        reader_take(&reader, EVENT_OPENING_SIZE + DIGEST_SIZE);
        json_add_bytes(events, NULL, reader_take_counted(&reader));
    }
    /* Writing it again checks all that was passed over: each PCR, type and digest. */
    buffer_truncate(&again, 0);
    tpm_events_put(&again, events);
    if (span_equal(log, buffer_span(&again)))
        return TAKE(events);
    error_set(error, ERROR_VERIFICATION,
              "its event log is malformed, or an event's digest is not that of its text");
    return NULL;
}
