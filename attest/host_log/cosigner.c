/* The record is {"version": 1, "logs": {ORIGIN: {size, root}}, "signers": {KEY: ORIGIN}}. */
#include "attest/host_log/cosigner.h"

#include <inttypes.h>

#include "attest/finding.h"
#include "attest/host_log/publish.h"
#include "attest/tlog/appender.h"
#include "support/home.h"
#include "support/stored.h"

#define RECORD_FILE "cosigned.json"
#define LOCK_FILE "cosigned.lock"
#define RECORD_VERSION 1
#define RECORD_MAX_SIZE (16 * MIB)
#define NAME_DIGITS 32

static const struct stored_format format = {RECORD_VERSION, RECORD_MAX_SIZE,
                                            "{\"logs\": {}, \"signers\": {}}"};

char *cosigner_name(const struct public_key *key)
{
    struct digest digest = digest_of(span_of(key->bytes, KEY_SIZE));
    return string_format("rvm/cosigner/%.*s", NAME_DIGITS, digest_hex(&digest).text);
}

static cJSON *member_of(const cJSON *record, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(record, name);
}

static cJSON *read_record(const char *path, struct error *error)
{
    AUTO_JSON cJSON *record = stored_read(path, &format, error);
    if (record && !stored_fits(record, &format)) {
        error_set(error, ERROR_CONFIG, "%s is not a cosigner's record of version 1", path);
        return NULL;
    }
    return TAKE(record);
}

static bool check_extends(const struct host_head *head, const char *path,
                          const struct checkpoint *last, struct error *error)
{
    const struct checkpoint *next = &head->note.head;
    struct tiles tiles = tiles_in(path, next);
    if (head->is_folder || next->size < last->size)
        return tiles_check_extends(&tiles, last, error);

    bool needs_proof = last->size > 0 && last->size < next->size;
    if (needs_proof && (head->file.kind != PROOF_CONSISTENCY || head->file.position != last->size))
        return fail_undecidable(error,
                                "the last head cosigned here has %" PRIu64 " entries; give the "
                                "log's folder, or the output of 'rvm log prove --since %" PRIu64
                                "'",
                                last->size, last->size);
    return merkle_extends(next->size, &next->root, last->size, &last->root,
                          needs_proof ? &head->file.proof : &(struct merkle_proof){0}) ||
           fail_invalid(error,
                        "it does not extend the head of %" PRIu64
                        " entries that was cosigned here: its history was rewritten",
                        last->size);
}

/* A host must not begin again under its next key, nor speak for another host's log. */
static bool check_owner(const cJSON *record, const char *origin, const struct key_list *keys,
                        struct error *error)
{
    bool owned = false;
    for (size_t i = 0; i < keys->count; i++) {
        const struct public_key *key = &keys->keys[i];
        const char *known = json_get_string(json_get(record, "signers"), key_hex(key).text);
        if (known && strcmp(known, origin) != 0)
            return fail_invalid(error,
                                "its host's key %s already signs for %s: a second log is a fork",
                                key_issuer_id(key).text, known);
        AUTO_FREE char *named = host_log_origin(key);
        owned = owned || known || !strcmp(named, origin);
    }
    return owned || fail_undecidable(error,
                                     "%s is named after none of the keys; give --key all that "
                                     "'rvm key show' prints on its host",
                                     origin);
}

static bool advance(cJSON *record, const struct host_head *head, const char *path,
                    const struct key_list *host_keys, struct error *error)
{
    AUTO_FREE char *origin = span_to_string(head->note.origin);
    if (!check_owner(record, origin, host_keys, error))
        return false;

    const cJSON *seen = json_get(json_get(record, "logs"), origin);
    struct checkpoint last = appender_empty_head();
    if (seen && !(json_get_u64(seen, "size", &last.size) &&
                  digest_parse_name(json_get_string(seen, "root"), &last.root)))
        return fail_undecidable(error, RECORD_FILE " is damaged where it tells of %s", origin);
    if (head->note.head.size > JSON_MAX_INTEGER)
        return fail_invalid(error, "it claims more entries than a log can have");
    if (!check_extends(head, path, &last, error))
        return false;

    cJSON *now = json_add_object(member_of(record, "logs"), origin);
    json_add_u64(now, "size", head->note.head.size);
    json_add_string(now, "root", digest_name(&head->note.head.root).text);
    json_add_string(member_of(record, "signers"), key_hex(&head->signer).text, origin);
    return true;
}

bool cosigner_sign(const struct host_head *head, const char *path, const struct key_list *host_keys,
                   const struct signing_key *key, struct buffer *out, struct error *error)
{
    if (key_equal(&key->public_key, &head->signer))
        return fail_undecidable(error,
                                "this host signed it; cosign it on a second party's machine");
    AUTO_FD int lock = home_lock(LOCK_FILE, error);
    AUTO_FREE char *record_path = lock >= 0 ? home_path(RECORD_FILE, error) : NULL;
    AUTO_JSON cJSON *record = record_path ? read_record(record_path, error) : NULL;
    if (!record || !advance(record, head, path, host_keys, error) ||
        !json_write_file(record_path, record, error))
        return false;

    AUTO_FREE char *name = cosigner_name(&key->public_key);
    buffer_put(out, head->file.note);
    checkpoint_put_cosignature(out, &head->note, name, key);
    return true;
}
