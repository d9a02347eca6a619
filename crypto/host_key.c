/*
 * The file is {"version": 1, "keys": [RECORD, ...]}, newest first. A record is rvforge's, and may
 * have `retiredAt`, and `revokedAt` in place of its `privateKey`.
 */
#include "crypto/host_key.h"

#include <errno.h>
#include <sodium.h>

#include "crypto/base64.h"
#include "crypto/key_record.h"
#include "support/clock.h"
#include "support/home.h"
#include "support/stored.h"

#define FILE_VERSION 1
#define LOCK_FILE "host.lock"

static cJSON *records_of(const cJSON *file)
{
    return cJSON_GetObjectItemCaseSensitive(file, "keys");
}

static cJSON *read_file(const char *path, struct error *error)
{
    AUTO_SECRET_JSON cJSON *file = secret_json_read(path, error);
    if (!file)
        return NULL;
    if (stored_has_version(file, FILE_VERSION) && cJSON_IsArray(records_of(file)))
        return TAKE(file);
    error_set(error, ERROR_KEY, "%s is not a host key file of version 1; use the rvm that wrote it",
              path);
    return NULL;
}

static cJSON *add_new_key(cJSON *file)
{
    AUTO_KEY struct signing_key key = {0};
    key_generate(&key);
    cJSON *record = json_new_object();
    key_record_encode(record, &key);
    INVARIANT(cJSON_InsertItemInArray(records_of(file), 0, record));
    return record;
}

static cJSON *create_file(struct error *error)
{
    AUTO_FREE char *path = home_prepare(HOST_KEY_FILE, error);
    if (!path)
        return NULL;
    AUTO_SECRET_JSON cJSON *file = json_new_object();
    json_add_integer(file, "version", FILE_VERSION);
    json_add_array(file, "keys");
    add_new_key(file);
    if (secret_json_write(path, file, FILE_KEEP_EXISTING, error))
        return TAKE(file);
    /* Another process was first, and its file appeared whole. */
    return error->system_code == EEXIST ? read_file(path, error) : NULL;
}

static cJSON *open_file(struct error *error)
{
    AUTO_FREE char *path = home_path(HOST_KEY_FILE, error);
    if (!path)
        return NULL;
    cJSON *file = read_file(path, error);
    return file || error->system_code != ENOENT ? file : create_file(error);
}

static bool fail_damaged(struct error *error)
{
    struct error unused;
    AUTO_FREE char *path = home_path(HOST_KEY_FILE, &unused);
    return fail_within(error, "%s is damaged", path);
}

bool key_load_host(struct signing_key *key, struct error *error)
{
    AUTO_SECRET_JSON cJSON *file = open_file(error);
    return file && (key_record_decode(records_of(file)->child, key, error) || fail_damaged(error));
}

static bool decode(const cJSON *record, struct host_key *key, struct error *error)
{
    if (!key_term_read(record, "createdAt", &key->term.from, error) ||
        !key_term_read(record, "retiredAt", &key->term.until, error) ||
        !key_term_read(record, "revokedAt", &key->term.revoked, error))
        return false;
    if (!key->term.revoked)
        return key_record_decode(record, &key->key, error);
    return base64_decode_exact(span_of_string(json_get_text(record, "publicKey")), BASE64_PADDED,
                               key->key.public_key.bytes, KEY_SIZE) ||
           fail(error, ERROR_KEY, "a revoked key has no publicKey");
}

static bool decode_all(const cJSON *file, struct host_keys *keys, struct error *error)
{
    const cJSON *record = records_of(file)->child;
    keys->items = memory_new((size_t)cJSON_GetArraySize(records_of(file)) + 1, sizeof *keys->items);
    /* The first must be able to sign, so it is tried even where it is missing or revoked. */
    if (!key_record_decode(record, &keys->items[0].key, error))
        return fail_damaged(error);
    for (; record; record = record->next) {
        if (!decode(record, &keys->items[keys->count++], error))
            return fail_damaged(error);
    }
    return true;
}

void host_keys_release(struct host_keys *keys)
{
    if (keys->items)
        sodium_memzero(keys->items, keys->count * sizeof *keys->items);
    memory_release(&keys->items);
    keys->count = 0;
}

bool host_keys_load(struct host_keys *keys, struct error *error)
{
    AUTO_SECRET_JSON cJSON *file = open_file(error);
    return file && decode_all(file, keys, error);
}

void host_keys_list(const struct host_keys *keys, struct key_list *list)
{
    for (size_t i = 0; i < keys->count; i++)
        key_list_add_with_term(list, &keys->items[i].key.public_key, keys->items[i].term);
}

bool host_keys_load_public(struct key_list *list, struct error *error)
{
    AUTO_HOST_KEYS struct host_keys keys = {0};
    if (!host_keys_load(&keys, error))
        return false;
    host_keys_list(&keys, list);
    return true;
}

static const struct host_key *find(const struct host_keys *keys, const char *issuer,
                                   struct error *error)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (!strcmp(key_issuer_id(&keys->items[i].key.public_key).text, issuer))
            return &keys->items[i];
    }
    error_set(error, ERROR_KEY, "this host has no key %.64s; 'rvm key show' gives each one's kid",
              issuer);
    return NULL;
}

bool host_key_load_issuer(const char *issuer, struct signing_key *key, struct error *error)
{
    AUTO_HOST_KEYS struct host_keys keys = {0};
    const struct host_key *found = host_keys_load(&keys, error) ? find(&keys, issuer, error) : NULL;
    if (!found)
        return false;
    if (found->term.revoked)
        return fail(error, ERROR_KEY, "the key %s was revoked, and signs nothing more", issuer);
    *key = found->key;
    return true;
}

static bool retire_newest(cJSON *file, struct error *error)
{
    if (cJSON_GetArraySize(records_of(file)) >= HOST_KEYS_MAX)
        return fail(error, ERROR_KEY,
                    "this host has had %d keys, which is the limit; keep what 'rvm key show' "
                    "prints, and start a new state folder",
                    HOST_KEYS_MAX);
    cJSON *old = records_of(file)->child;
    json_add_string(old, "retiredAt", json_get_string(add_new_key(file), "createdAt"));
    return true;
}

static bool revoke(cJSON *file, const char *issuer, uint64_t since, struct error *error)
{
    AUTO_HOST_KEYS struct host_keys keys = {0};
    const struct host_key *key = decode_all(file, &keys, error) ? find(&keys, issuer, error) : NULL;
    if (!key)
        return false;
    cJSON *record = cJSON_GetArrayItem(records_of(file), (int)(key - keys.items));
    /* A revocation can be dated earlier than it was, and never later. */
    if (!key->term.revoked || since < key->term.revoked)
        json_add_string(record, "revokedAt", clock_timestamp(since).text);
    cJSON *secret = cJSON_DetachItemFromObjectCaseSensitive(record, "privateKey");
    secret_json_release(&secret);
    return key != keys.items || retire_newest(file, error);
}

/* With no `issuer`, a rotation. */
static bool change(const char *issuer, uint64_t since, struct error *error)
{
    AUTO_FD int lock = home_lock(LOCK_FILE, error);
    AUTO_FREE char *path = lock >= 0 ? home_path(HOST_KEY_FILE, error) : NULL;
    AUTO_SECRET_JSON cJSON *file = path ? open_file(error) : NULL;
    AUTO_HOST_KEYS struct host_keys sound = {0};
    return file && decode_all(file, &sound, error) &&
           (issuer ? revoke(file, issuer, since, error) : retire_newest(file, error)) &&
           secret_json_write(path, file, FILE_REPLACE_EXISTING, error);
}

bool host_keys_rotate(struct error *error)
{
    return change(NULL, 0, error);
}

bool host_keys_revoke(const char *issuer, uint64_t since, struct error *error)
{
    return change(issuer, since, error);
}
