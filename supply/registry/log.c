#include "supply/registry/log.h"

#include <inttypes.h>

#include "attest/custody.h"
#include "attest/finding.h"
#include "attest/folder.h"
#include "attest/tlog/appender.h"
#include "crypto/random.h"
#include "supply/registry/object.h"
#include "support/clock.h"

#define TYPE_RELEASE "rvm:release"
#define TYPE_REVOCATION "rvm:revocation"
#define ORIGIN_PREFIX "rvm/registry/"
#define ORIGIN_DIGITS 32

static bool malformed(struct error *error)
{
    return fail(error, ERROR_REGISTRY, "it is malformed");
}

static bool get_blob(const cJSON *json, struct blob *blob)
{
    return object_get_digest(json, "digest", &blob->digest) &&
           json_get_u64(json, "size", &blob->size);
}

static void add_blob(cJSON *entry, const char *name, const struct blob *blob)
{
    cJSON *json = json_add_object(entry, name);
    json_add_string(json, "digest", digest_name(&blob->digest).text);
    json_add_u64(json, "size", blob->size);
}

static bool take_release(struct catalog *catalog, const cJSON *entry, struct release *release,
                         struct error *error)
{
    const char *name = json_get_string(entry, "name");
    const char *version = json_get_string(entry, "version");
    const cJSON *base = json_get(entry, "base");
    if (!name || !version || !get_blob(json_get(entry, "container"), &release->container) ||
        !get_blob(json_get(entry, "custody"), &release->custody) ||
        release->custody.size > CUSTODY_MAX_SIZE || (base && !get_blob(base, &release->base)))
        return malformed(error);
    return catalog_add(catalog, release, name, version, error);
}

/* It falls on a container, under whatever name, and only where its own key released that. */
static bool take_revocation(struct catalog *catalog, const cJSON *entry,
                            const struct public_key *key, struct error *error)
{
    struct digest identity;
    const char *reason = json_get_string(entry, "reason");
    if (!reason || !object_get_digest(entry, "container", &identity))
        return malformed(error);
    for (size_t i = 0; i < catalog->count; i++) {
        struct release *release = &catalog->releases[i];
        if (!digest_equal(&release->container.digest, &identity) || !key_equal(&release->key, key))
            continue;
        release_mark_revoked(release, reason);
        release->is_revoked_by_key = true;
    }
    return true;
}

static bool take_content(struct catalog *catalog, const cJSON *entry, struct release *signed_as,
                         struct error *error)
{
    if (!object_check_version(entry, error))
        return false;
    if (json_string_is(entry, "type", TYPE_REVOCATION))
        return take_revocation(catalog, entry, &signed_as->key, error);
    if (json_string_is(entry, "type", TYPE_RELEASE))
        return take_release(catalog, entry, signed_as, error);
    return fail(error, ERROR_REGISTRY, "its type is unknown; a newer rvm may read it");
}

/* A log is for ever, so what one publisher has signed must not end its use for the others. */
static bool take_entry(struct catalog *catalog, struct span bytes, struct public_key *signer,
                       struct error *error)
{
    AUTO_JSON cJSON *entry = json_parse(bytes, error);
    struct checkpoint before = checkpoint_of(&catalog->own.tree);
    struct checkpoint claimed;
    struct digest id;
    if (!object_id(entry, &id) || !object_get_key(entry, signer) ||
        !object_is_signed_by(entry, &id, signer))
        return fail_invalid(error, "it was altered or damaged: its signature does not hold");
    if (!json_string_is(entry, "origin", catalog->origin) ||
        !head_from_json(json_get(entry, "follows"), &claimed) ||
        !checkpoint_equal(&claimed, &before))
        return fail_invalid(error, "it was signed to follow other entries than it does");
    if (!log_reading_add(&catalog->own, bytes, error))
        return false;
    struct release signed_as = {.id = id, .index = before.size, .key = *signer};
    struct error unread;
    if (!take_content(catalog, entry, &signed_as, &unread)) {
        error_prefix(&unread, "entry %" PRIu64 " of its log, by %s", before.size,
                     key_id(signer).text);
        catalog_add_unread(catalog, signer, unread.text);
    }
    return true;
}

struct reading {
    struct tiles tiles;
    struct catalog *catalog;
    struct public_key last_signer;
};

static bool fetch(const struct tiles *tiles, const char *name, size_t limit, struct buffer *out,
                  struct error *error)
{
    AUTO_FREE char *path = string_format(LOG_FOLDER "/%s", name);
    return catalog_fetch(CONTAINER_OF(tiles, struct reading, tiles)->catalog, path, limit, out,
                         error);
}

static bool visit(void *context, uint64_t index, struct span entry, struct error *error)
{
    struct reading *reading = context;
    return take_entry(reading->catalog, entry, &reading->last_signer, error) ||
           fail_within(error, "entry %" PRIu64 " of its log", index);
}

bool log_read(struct catalog *catalog, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    struct checkpoint_note note;
    if (!catalog_fetch(catalog, LOG_FOLDER "/" TILES_CHECKPOINT_FILE, CHECKPOINT_MAX_SIZE, &text,
                       error))
        return error->kind == ERROR_NOT_FOUND;
    if (!checkpoint_parse(buffer_span(&text), &note, error))
        return fail_within(error, "its checkpoint");
    catalog->origin = span_to_string(note.origin);
    if (!catalog->origin || !span_starts_with(note.origin, ORIGIN_PREFIX) || note.head.size == 0)
        return fail(error, ERROR_REGISTRY, "its checkpoint is not a registry's");

    struct reading reading = {tiles_in(LOG_FOLDER, &note.head), .catalog = catalog};
    struct public_key signer;
    reading.tiles.fetch = fetch;
    return tiles_each_entry(&reading.tiles, visit, &reading, error) &&
           (checkpoint_find_signer(&note, KEY_LIST_OF(&reading.last_signer), &signer, error) ||
            fail_invalid(error, "its checkpoint was not signed by the author of its last entry"));
}

/* An interrupted first submit leaves one entry. With more, the checkpoint was lost. */
static bool begin_log(struct catalog *catalog, const char *folder, struct error *error)
{
    AUTO_FREE char *two_entries = tile_name(TILE_ENTRIES, 0, 2);
    AUTO_FREE char *full = tile_name(TILE_ENTRIES, 0, TILE_WIDTH);
    if (folder_has(folder, two_entries) || folder_has(folder, full))
        return fail(error, ERROR_REGISTRY, "%s has entries but no checkpoint; restore that file",
                    folder);
    char hex[ORIGIN_DIGITS + 1];
    random_hex(hex, sizeof hex);
    catalog->origin = string_format(ORIGIN_PREFIX "%s", hex);
    return true;
}

static bool append(struct catalog *catalog, cJSON *entry, const struct signing_key *key,
                   struct error *error)
{
    AUTO_FREE char *folder = string_format("%s/" LOG_FOLDER, catalog->source->place);
    if (!catalog->origin && !begin_log(catalog, folder, error))
        return false;
    struct checkpoint head = checkpoint_of(&catalog->own.tree);
    json_add_integer(entry, "schemaVersion", OBJECT_VERSION);
    json_add_string(entry, "origin", catalog->origin);
    json_add(entry, "follows", head_to_json(&head));
    json_add_string(entry, "issuedAt", clock_timestamp(clock_wall()).text);
    object_add_key(entry, &key->public_key);
    object_sign(entry, key);
    AUTO_BUFFER struct buffer bytes = {0};
    INVARIANT(json_put_canonical(&bytes, entry));

    /* It is read first, since an entry that readers refuse would end the key's use. */
    struct public_key signer;
    AUTO_APPENDER struct appender appender = {0};
    AUTO_BUFFER struct buffer note = {0};
    return take_entry(catalog, buffer_span(&bytes), &signer, error) &&
           catalog_check_key(catalog, &signer, error) &&
           appender_open(&appender, folder, &head, error) &&
           appender_add(&appender, buffer_span(&bytes), error) &&
           appender_commit(&appender, catalog->origin, key, &note, error) &&
           catalog_remember(catalog, error);
}

static cJSON *new_entry(const char *type, const struct release *release)
{
    cJSON *entry = json_new_object();
    json_add_string(entry, "type", type);
    json_add_string(entry, "name", release->name);
    json_add_string(entry, "version", release->version);
    return entry;
}

bool log_add_release(struct catalog *catalog, const struct release *release,
                     const struct release *predecessor, const struct signing_key *key,
                     struct error *error)
{
    AUTO_JSON cJSON *entry = new_entry(TYPE_RELEASE, release);
    json_add_string(entry, "predecessor", predecessor ? digest_name(&predecessor->id).text : NULL);
    add_blob(entry, "container", &release->container);
    add_blob(entry, "custody", &release->custody);
    if (release->base.size > 0)
        add_blob(entry, "base", &release->base);
    return append(catalog, entry, key, error);
}

bool log_add_revocation(struct catalog *catalog, const struct release *release, const char *reason,
                        const struct signing_key *key, struct error *error)
{
    AUTO_JSON cJSON *entry = new_entry(TYPE_REVOCATION, release);
    json_add_string(entry, "container", digest_name(&release->container.digest).text);
    json_add_string(entry, "reason", reason);
    return append(catalog, entry, key, error);
}
