#include "rvf/trust.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/file.h"
#include "support/home.h"
#include "support/json_equal.h"
#include "support/stored.h"
#include "support/text.h"

#define STORE_NAME "trust.json"
#define STORE_VERSION 1
#define STORE_MAX_SIZE (4 * MIB)

static const struct stored_format format = {STORE_VERSION, STORE_MAX_SIZE, "{\"publishers\": []}"};

void trust_release(struct trust_store *store)
{
    for (size_t i = 0; i < store->count; i++)
        string_list_release(&store->entries[i].patterns);
    free(store->entries);
    json_release(&store->json);
    *store = (struct trust_store){0};
}

static cJSON *publishers_of(const struct trust_store *store)
{
    return cJSON_GetObjectItemCaseSensitive(store->json, "publishers");
}

static bool parse_entries(struct trust_store *store)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, publishers_of(store)) {
        store->entries = memory_grow(store->entries, store->count, sizeof *store->entries);
        struct trusted *entry = &store->entries[store->count++];
        *entry = (struct trusted){.name = json_get_string(item, "name")};
        const char *key = json_get_string(item, "key");
        if (!entry->name || !key ||
            !text_from_hex(span_of_string(key), entry->key.bytes, KEY_SIZE) ||
            !string_list_from_json(&entry->patterns, json_get(item, "for")))
            return false;
    }
    return true;
}

bool trust_read(struct trust_store *store, struct error *error)
{
    AUTO_FREE char *path = home_path(STORE_NAME, error);
    if (!path)
        return false;
    store->json = stored_read(path, &format, error);
    if (!store->json)
        return fail_advising(error, "mend the trust store, or delete it to trust no one");
    if (!stored_fits(store->json, &format) || !parse_entries(store))
        return fail(error, ERROR_CONFIG,
                    "the trust store %s is damaged, or was written by a newer rvm; mend it, or "
                    "delete it to trust no one",
                    path);
    return true;
}

static bool covers(const struct trusted *entry, const char *name, const char *full_name)
{
    for (size_t i = 0; i < entry->patterns.count; i++) {
        const char *pattern = entry->patterns.items[i];
        if (fnmatch(pattern, strchr(pattern, '/') ? full_name : name, 0) == 0)
            return true;
    }
    return entry->patterns.count == 0;
}

char *trust_full_name(const char *publisher, const char *name)
{
    return strchr(name, '/') ? string_copy(name) : string_format("%s/%s", publisher, name);
}

bool trust_check(const struct trust_store *store, const struct public_key *key,
                 const struct manifest *manifest, struct error *error)
{
    AUTO_FREE char *full_name = trust_full_name(manifest->publisher, manifest->name);
    const struct trusted *known = NULL;
    for (size_t i = 0; i < store->count; i++) {
        if (!key_equal(&store->entries[i].key, key))
            continue;
        known = &store->entries[i];
        if (covers(known, manifest->name, full_name))
            return true;
    }
    if (known)
        return fail(error, ERROR_VERIFICATION,
                    "its publisher '%s' is trusted, but not for '%.200s'; see 'rvm trust list'",
                    known->name, full_name);
    return fail(error, ERROR_VERIFICATION,
                "its publisher, %s, is unknown here; pass that publisher's public key with --key "
                "PUB, or keep it with 'rvm trust add NAME PUB'",
                key_id(key).text);
}

/* Reads the store, and keeps other writers out until `lock` is closed. */
static bool begin_change(struct trust_store *store, int *lock, struct error *error)
{
    *lock = home_lock("trust.lock", error);
    return *lock >= 0 && trust_read(store, error);
}

static bool commit_change(const struct trust_store *store, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, store->json);
    if (text.length > STORE_MAX_SIZE)
        return fail(error, ERROR_CONFIG, "the trust store is full; remove a publisher first");
    AUTO_FREE char *path = home_path(STORE_NAME, error);
    return path && file_publish(path, buffer_span(&text), 0600, FILE_REPLACE_EXISTING, error);
}

/* Moves the stored entries of that name to `taken`. */
static void take_named(struct trust_store *store, const char *name, cJSON *taken)
{
    cJSON *publishers = publishers_of(store);
    for (cJSON *item = publishers->child, *next; item; item = next) {
        next = item->next;
        if (json_string_is(item, "name", name))
            json_add(taken, NULL, cJSON_DetachItemViaPointer(publishers, item));
    }
}

static bool check_label(const char *label, struct error *error)
{
    if (*label && text_is_utf8(span_of_string(label)))
        return true;
    return fail(error, ERROR_USAGE, "a name or a pattern must be UTF-8, and not empty");
}

bool trust_add(const char *name, const struct key_list *keys, const struct string_list *patterns,
               struct error *error)
{
    if (!check_label(name, error))
        return false;
    for (size_t i = 0; i < patterns->count; i++) {
        if (!check_label(patterns->items[i], error))
            return false;
    }
    AUTO_FD int lock = -1;
    AUTO_TRUST struct trust_store store = {0};
    if (!begin_change(&store, &lock, error))
        return false;

    AUTO_JSON cJSON *scratch = json_new_object();
    cJSON *before = json_add_array(scratch, "before");
    cJSON *after = json_add_array(scratch, "after");
    take_named(&store, name, before);
    for (size_t i = 0; i < keys->count; i++) {
        cJSON *item = json_add_object(after, NULL);
        json_add_string(item, "name", name);
        json_add_string(item, "key", key_hex(&keys->keys[i]).text);
        string_list_to_json(item, "for", patterns);
        json_add(publishers_of(&store), NULL, cJSON_Duplicate(item, true));
    }
    if (!before->child)
        return commit_change(&store, error);
    return json_equal(before, after) ||
           fail(error, ERROR_CONFIG,
                "'%s' is already trusted, with another key or for other agents; run 'rvm trust "
                "remove' on it first",
                name);
}

bool trust_remove(const char *name, struct error *error)
{
    AUTO_FD int lock = -1;
    AUTO_TRUST struct trust_store store = {0};
    if (!begin_change(&store, &lock, error))
        return false;
    AUTO_JSON cJSON *scratch = json_new_object();
    cJSON *removed = json_add_array(scratch, "removed");
    take_named(&store, name, removed);
    if (!removed->child)
        return fail(error, ERROR_NOT_FOUND, "no publisher is named '%s'; see 'rvm trust list'",
                    name);
    return commit_change(&store, error);
}
