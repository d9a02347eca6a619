#include "supply/registry/stock.h"

#include <inttypes.h>

#include "attest/finding.h"
#include "rvf/trust.h"
#include "supply/registry/object.h"

#define HEAD_FILE "log/tree-head.json"
#define ENTRIES_FILE "log/entries.jsonl"
#define ENTRIES_MAX_SIZE (64 * MIB)
#define OBJECT_MAX_SIZE (256 * KIB)

struct reading {
    struct catalog *catalog;
    cJSON *publishers;  /* of each release in the catalog, the id of its record */
    cJSON *revocations; /* their ids */
    /* The last record that was fetched, since a publisher's releases tend to come together. */
    cJSON *record;
    struct digest record_id;
};

static cJSON *parse(struct span text, const char *name, struct error *error)
{
    AUTO_JSON cJSON *json = text.length <= OBJECT_MAX_SIZE ? json_parse(text, error) : NULL;
    if (!json)
        error_set(error, ERROR_REGISTRY, "it is malformed");
    else if (object_check_version(json, error))
        return TAKE(json);
    error_prefix(error, "%s", name);
    return NULL;
}

static cJSON *fetch_json(const struct catalog *catalog, const char *name, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    return catalog_fetch(catalog, name, OBJECT_MAX_SIZE, &text, error)
               ? parse(buffer_span(&text), name, error)
               : NULL;
}

static cJSON *fetch_object(const struct catalog *catalog, const struct digest *id, const char *type,
                           struct error *error)
{
    struct digest_text hex = digest_hex(id);
    AUTO_FREE char *name = string_format("objects/sha256/%.2s/%s.json", hex.text, hex.text);
    AUTO_JSON cJSON *object = fetch_json(catalog, name, error);
    struct digest found;
    if (!object)
        return NULL;
    if (object_id(object, &found) && digest_equal(&found, id) &&
        json_string_is(object, "type", type))
        return TAKE(object);
    error_set(error, ERROR_VERIFICATION, "%s was altered or damaged: it is not the %s of that id",
              name, type);
    return NULL;
}

static bool fetch_record(struct reading *reading, const struct digest *id, struct error *error)
{
    if (reading->record && digest_equal(&reading->record_id, id))
        return true;
    json_release(&reading->record);
    reading->record_id = *id;
    reading->record = fetch_object(reading->catalog, id, "publisher", error);
    return reading->record != NULL;
}

/* The record's entry for the key that signed the release, or NULL. */
static const cJSON *find_signer(const cJSON *record, const cJSON *object, struct release *release)
{
    const cJSON *listed;
    cJSON_ArrayForEach (listed, json_get(record, "publicKeys")) {
        if (object_get_key(listed, &release->key) &&
            object_is_signed_by(object, &release->id, &release->key))
            return listed;
    }
    return NULL;
}

static bool take_release(struct reading *reading, const struct digest *id, uint64_t index,
                         struct error *error)
{
    struct catalog *catalog = reading->catalog;
    AUTO_JSON cJSON *object = fetch_object(catalog, id, "release", error);
    if (!object)
        return false;
    struct release release = {.id = *id, .index = index, .is_stock = true};
    struct digest record_id;
    const cJSON *package = json_get(object, "package");
    const char *name = json_get_string(package, "name");
    const char *version = json_get_string(object, "version");
    if (!name || !version || !object_get_digest(package, "publisherId", &record_id) ||
        !object_get_digest(object, "rvfIdentity", &release.container.digest) ||
        !json_get_u64(object, "rvfSize", &release.container.size))
        return fail(error, ERROR_REGISTRY, "its release is malformed");
    if (!fetch_record(reading, &record_id, error))
        return false;
    const cJSON *signer = find_signer(reading->record, object, &release);
    if (!signer)
        return fail_invalid(error, "its release has no signature of its publisher's that holds");

    AUTO_FREE char *full_name =
        trust_full_name(json_get_text(reading->record, "displayName"), name);
    /* rvforge allows names that rvm cannot ask for. They should not cost the others their use. */
    struct error unfit;
    if (!catalog_add(catalog, &release, full_name, version, &unfit))
        return true;
    json_add_string(reading->publishers, NULL, digest_name(&record_id).text);
    if (json_get_string(signer, "revokedAt"))
        release_mark_revoked(&catalog->releases[catalog->count - 1], "its key is revoked");
    return true;
}

/* It would be signed by a registry's key, which nobody knows. To heed it anyway fails closed. */
static bool apply_revocation(const struct reading *reading, const char *id_text,
                             struct error *error)
{
    struct digest id;
    INVARIANT(digest_parse_name(id_text, &id));
    AUTO_JSON cJSON *object = fetch_object(reading->catalog, &id, "revocation", error);
    if (!object)
        return false;
    struct release *release = reading->catalog->releases;
    const cJSON *publisher;
    cJSON_ArrayForEach (publisher, reading->publishers) {
        if (json_string_is(object, "subject", digest_name(&release->id).text) ||
            json_string_is(object, "subject", key_id(&release->key).text) ||
            json_string_is(object, "subject", publisher->valuestring))
            release_mark_revoked(release, json_get_string(object, "reason") ?: "no reason given");
        release++;
    }
    return true;
}

static bool take_entry(struct reading *reading, struct span line, struct error *error)
{
    uint64_t index = reading->catalog->stock.tree.size;
    AUTO_JSON cJSON *entry = parse(line, ENTRIES_FILE, error);
    if (!entry)
        return false;
    struct digest id;
    const char *type = json_get_string(entry, "objectType");
    const char *timestamp = json_get_string(entry, "timestamp");
    if (!type || !timestamp || !object_get_digest(entry, "object", &id))
        return fail(error, ERROR_REGISTRY, "it is malformed");

    AUTO_JSON cJSON *leaf = json_new_object();
    AUTO_BUFFER struct buffer bytes = {0};
    json_add_u64(leaf, "index", index);
    json_add_string(leaf, "object", digest_name(&id).text);
    json_add_string(leaf, "objectType", type);
    json_add_string(leaf, "timestamp", timestamp);
    INVARIANT(json_put_canonical(&bytes, leaf));
    if (strcmp(type, "revocation") == 0)
        json_add_string(reading->revocations, NULL, digest_name(&id).text);
    return log_reading_add(&reading->catalog->stock, buffer_span(&bytes), error) &&
           (strcmp(type, "release") != 0 || take_release(reading, &id, index, error));
}

/* rvforge writes an entry before its head, so lines past the head are not yet published. */
static bool take_entries(struct reading *reading, const struct checkpoint *head,
                         struct error *error)
{
    const struct log_reading *log = &reading->catalog->stock;
    AUTO_BUFFER struct buffer text = {0};
    if (!catalog_fetch(reading->catalog, ENTRIES_FILE, ENTRIES_MAX_SIZE, &text, error))
        return false;
    struct reader lines = reader_of(buffer_span(&text));
    for (uint64_t index = 0; index < head->size && !reader_done(&lines); index++) {
        if (!take_entry(reading, reader_until(&lines, '\n'), error))
            return fail_within(error, "entry %" PRIu64 " of rvforge's log", index);
    }
    struct checkpoint found = checkpoint_of(&log->tree);
    if (!checkpoint_equal(&found, head))
        return fail_invalid(error, ENTRIES_FILE " is not what " HEAD_FILE " covers");
    const cJSON *id;
    cJSON_ArrayForEach (id, reading->revocations) {
        if (!apply_revocation(reading, id->valuestring, error))
            return false;
    }
    return true;
}

bool stock_read(struct catalog *catalog, struct error *error)
{
    INVARIANT(catalog->count == 0);
    struct checkpoint head;
    AUTO_JSON cJSON *json = fetch_json(catalog, HEAD_FILE, error);
    if (!json)
        return error->kind == ERROR_NOT_FOUND;
    if (!head_from_json(json, &head))
        return fail(error, ERROR_REGISTRY, HEAD_FILE " is malformed");
    AUTO_JSON cJSON *publishers = json_new_array();
    AUTO_JSON cJSON *revocations = json_new_array();
    struct reading reading = {catalog, publishers, .revocations = revocations};
    bool ok = take_entries(&reading, &head, error);
    json_release(&reading.record);
    return ok;
}
