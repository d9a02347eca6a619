#include "supply/registry/catalog.h"

#include <inttypes.h>
#include <stdlib.h>

#include "supply/registry/log.h"
#include "supply/registry/name.h"
#include "supply/registry/object.h"
#include "supply/registry/stock.h"
#include "support/clock.h"

/* A server may take this many times its allowed silence over the whole of its logs. */
#define PATIENCE_FOR_ALL 20

void catalog_release(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        free(catalog->releases[i].name);
        free(catalog->releases[i].version);
        free(catalog->releases[i].revoked);
    }
    free(catalog->releases);
    for (size_t i = 0; i < catalog->unread_count; i++)
        free(catalog->unread[i].why);
    free(catalog->unread);
    free(catalog->origin);
    note_release(&catalog->memory);
    *catalog = (struct catalog){0};
}

bool catalog_fetch(const struct catalog *catalog, const char *name, size_t limit,
                   struct buffer *out, struct error *error)
{
    if (catalog->source->is_url && clock_monotonic() > catalog->deadline)
        return fail(error, ERROR_NETWORK, "its log takes too long to read");
    return source_read(catalog->source, name, limit, out, error);
}

bool log_reading_add(struct log_reading *log, struct span entry, struct error *error)
{
    if (log->tree.size == CATALOG_MAX_ENTRIES)
        return fail(error, ERROR_REGISTRY, "a log holds at most %d entries", CATALOG_MAX_ENTRIES);
    merkle_add(&log->tree, entry);
    if (log->tree.size == log->seen.size)
        log->then = checkpoint_of(&log->tree);
    return true;
}

bool catalog_add(struct catalog *catalog, const struct release *release, const char *name,
                 const char *version, struct error *error)
{
    if (!name_check(name, version, error))
        return false;
    catalog->releases = memory_grow(catalog->releases, catalog->count, sizeof *release);
    struct release *added = &catalog->releases[catalog->count++];
    *added = *release;
    added->name = string_copy(name);
    added->version = string_copy(version);
    return true;
}

void catalog_add_unread(struct catalog *catalog, const struct public_key *key, const char *why)
{
    catalog->unread = memory_grow(catalog->unread, catalog->unread_count, sizeof *catalog->unread);
    catalog->unread[catalog->unread_count++] = (struct unread){*key, string_copy(why)};
}

bool catalog_check_key(const struct catalog *catalog, const struct public_key *key,
                       struct error *error)
{
    for (size_t i = 0; i < catalog->unread_count; i++) {
        if (key_equal(&catalog->unread[i].key, key))
            return fail(error, ERROR_REGISTRY, "the registry %s: %s", catalog->source->place,
                        catalog->unread[i].why);
    }
    return true;
}

void release_mark_revoked(struct release *release, const char *reason)
{
    if (!release->revoked)
        release->revoked = string_format("%.*s", REASON_MAX_LENGTH, reason);
}

static bool recall_head(const struct note *memory, const char *name, struct log_reading *log,
                        struct error *error)
{
    const cJSON *head = json_get(memory->json, name);
    log->seen = log->then = checkpoint_of(&log->tree);
    return !head || head_from_json(head, &log->seen) ||
           fail(error, ERROR_CONFIG, "%s is damaged; delete it to forget what was seen",
                memory->path);
}

static bool check_extends(const struct log_reading *log, const struct note *memory,
                          struct error *error)
{
    if (log->tree.size < log->seen.size)
        error_set(error, ERROR_VERIFICATION,
                  "its log has %" PRIu64 " entries, and once had %" PRIu64 ": it was rolled back",
                  log->tree.size, log->seen.size);
    else if (!digest_equal(&log->then.root, &log->seen.root))
        error_set(error, ERROR_VERIFICATION,
                  "its log's first %" PRIu64
                  " entries are not those that it once had: its history was rewritten",
                  log->seen.size);
    else
        return true;
    return fail_advising(error, "if you know why, delete %s", memory->path);
}

static void remember_head(struct note *memory, const char *name, const struct log_reading *log)
{
    struct checkpoint head = checkpoint_of(&log->tree);
    if (head.size > 0)
        json_add(memory->json, name, head_to_json(&head));
}

bool catalog_remember(struct catalog *catalog, struct error *error)
{
    remember_head(&catalog->memory, "rvm", &catalog->own);
    remember_head(&catalog->memory, "rvforge", &catalog->stock);
    return note_save(&catalog->memory, error);
}

bool catalog_read(struct catalog *catalog, const struct source *source, struct error *error)
{
    struct note *memory = &catalog->memory;
    if (!note_open(memory, NOTE_LOG, source->place, error) ||
        !recall_head(memory, "rvm", &catalog->own, error) ||
        !recall_head(memory, "rvforge", &catalog->stock, error))
        return false;
    catalog->source = source;
    catalog->deadline = clock_monotonic() + PATIENCE_FOR_ALL * source->patience;
    if (!stock_read(catalog, error) || !log_read(catalog, error) ||
        !check_extends(&catalog->own, memory, error) ||
        !check_extends(&catalog->stock, memory, error))
        return fail_within(error, "the registry %s", source->place);
    return catalog_remember(catalog, error);
}
