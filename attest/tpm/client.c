/*
 * The state folder's record is {"version": 1, "keys": [JWK...], "start": DIGEST, "events": [...]}:
 * our PCR had the value `start`, and was then extended with each event.
 */
#include "attest/tpm/client.h"

#include <errno.h>

#include "attest/tpm/quote.h"
#include "attest/tpm/selection.h"
#include "crypto/base64.h"
#include "support/home.h"
#include "support/stored.h"
#include "support/subprocess.h"

#define RECORD_FILE "tpm.json"
#define LOCK_FILE "tpm.lock"
#define RECORD_VERSION 1
#define MAX_EVENTS 200

static const struct stored_format format = {RECORD_VERSION, MIB, "{\"keys\": []}"};

struct record {
    int lock;
    char *path;
    cJSON *json;
    bool changed;
};

static void record_release(struct record *record)
{
    fd_release(&record->lock);
    memory_release(&record->path);
    json_release(&record->json);
}

static cJSON *list_in(const struct record *record, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(record->json, name);
}

static bool record_read(struct record *record, struct error *error)
{
    record->path = home_path(RECORD_FILE, error);
    if (!record->path)
        return false;
    record->json = stored_read(record->path, &format, error);
    return record->json &&
           (stored_fits(record->json, &format) ||
            fail(error, ERROR_CONFIG, "%s is not a record of version 1", record->path));
}

static bool record_lock(struct record *record, struct error *error)
{
    record->lock = home_lock(LOCK_FILE, error);
    return record->lock >= 0 && record_read(record, error);
}

static bool record_save(struct record *record, struct error *error)
{
    return !TAKE(record->changed) || json_write_file(record->path, record->json, error);
}

static bool ask(const char *verb, const struct digest *digest, struct buffer *answer,
                struct error *error)
{
    AUTO_FREE char *program = home_companion(TPM_PROGRAM, error);
    if (!program)
        return false;
    struct digest_text hex = digest_hex(digest);
    if (subprocess_run((const char *[]){program, verb, hex.text, NULL}, answer, error))
        return true;
    if (error->system_code == ENOENT)
        error_advise(error, "build rvm again where tpm2-tss is installed (Debian: libtss2-dev)");
    else if (subprocess_lacked_library(error))
        error_advise(error,
                     "install tpm2-tss (Debian: the libtss2 packages that rvm-kvm suggests)");
    return false;
}

static cJSON *ask_for_quote(struct record *record, const struct digest *qualifying,
                            struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    cJSON *claim =
        ask("quote", qualifying, &text, error) ? json_parse(buffer_span(&text), error) : NULL;
    const cJSON *key = json_get(claim, "key");
    if (key && !tpm_events_have(list_in(record, "keys"), key)) {
        json_add(list_in(record, "keys"), NULL, json_copy_object(key));
        record->changed = true;
    }
    return claim;
}

/* After a reboot, or someone else's use of the PCR, the record begins again from its value. */
static void follow_pcr(struct record *record, const cJSON *claim)
{
    AUTO_FREE char *name = string_format("%d", TPM_OWN_PCR);
    const char *value = json_get_string(json_get(claim, "pcrs"), name);
    const cJSON *events = list_in(record, "events");
    struct digest start;
    if (value && cJSON_IsArray(events) && cJSON_GetArraySize(events) < MAX_EVENTS &&
        digest_parse_name(json_get_string(record->json, "start"), &start)) {
        struct digest replayed = tpm_events_replay(&start, events);
        if (!strcmp(value, digest_name(&replayed).text))
            return;
    }
    json_add_string(record->json, "start", value);
    json_add_array(record->json, "events");
    record->changed = true;
}

static bool extend_missing(struct record *record, const struct tpm_binding *binding, bool *extended,
                           struct error *error)
{
    AUTO_JSON cJSON *needed = tpm_events_needed(binding);
    for (const cJSON *event = needed->child; event; event = event->next) {
        if (tpm_events_have(list_in(record, "events"), event))
            continue;
        struct digest digest = digest_of(span_of_string(event->valuestring));
        if (!ask("extend", &digest, NULL, error))
            return false;
        json_add_string(list_in(record, "events"), NULL, event->valuestring);
        record->changed = true;
        *extended = true;
    }
    return true;
}

static cJSON *quote(const struct tpm_binding *binding, struct error *error)
{
    AUTO(record_release) struct record record = {.lock = -1};
    struct digest qualifying = tpm_qualifying_data(binding);
    AUTO_JSON cJSON *claim =
        record_lock(&record, error) ? ask_for_quote(&record, &qualifying, error) : NULL;
    if (!claim)
        return NULL;
    follow_pcr(&record, claim);
    bool extended = false;
    if (!extend_missing(&record, binding, &extended, error) || !record_save(&record, error))
        return NULL;
    if (extended) {
        json_release(&claim);
        claim = ask_for_quote(&record, &qualifying, error);
        if (!claim)
            return NULL;
    }

    AUTO_BUFFER struct buffer log = {0};
    tpm_events_put(&log, list_in(&record, "events"));
    base64_add(claim, "event_log", buffer_span(&log));
    json_add_string(claim, "start", json_get_string(record.json, "start"));
    if (tpm_quote_check(claim, binding, error))
        return TAKE(claim);
    error_prefix(error, "the TPM's quote is unusable, as when another program extends a PCR");
    return NULL;
}

bool tpm_vouch(cJSON *claims, const struct public_key *signer, struct error *error)
{
    struct tpm_binding binding;
    INVARIANT(tpm_binding_of(claims, signer, &binding));
    cJSON *claim = quote(&binding, error);
    if (!claim)
        return fail_within(error, "--tpm");
    json_add(claims, "rvm_tpm", claim);
    json_add_string(claims, "trust", "tpm");
    return true;
}

bool tpm_list_keys(struct key_list *list, bool ask_tpm, struct error *error)
{
    AUTO(record_release) struct record record = {.lock = -1};
    if (ask_tpm ? !record_lock(&record, error) : !record_read(&record, error))
        return false;
    AUTO_JSON cJSON *claim = ask_tpm ? ask_for_quote(&record, &(struct digest){0}, error) : NULL;
    if ((ask_tpm && !claim) || !record_save(&record, error))
        return false;
    for (const cJSON *jwk = list_in(&record, "keys")->child; jwk; jwk = jwk->next) {
        struct p256_key key;
        if (p256_from_jwk(jwk, &key))
            key_list_add_tpm(list, &key);
    }
    return true;
}
