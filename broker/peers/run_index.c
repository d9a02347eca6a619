/* Looking partitions up in the run folder. */
#include "broker/peers/run_folder.h"

#include <errno.h>
#include <unistd.h>

#include "attest/position.h"
#include "support/listing.h"

/* True if `file` is an id and then `suffix`. */
static bool id_of_entry(const char *file, const char *suffix, struct partition_id *id)
{
    size_t length = strcspn(file, ".");
    AUTO_FREE char *stem = span_to_string(span_of(file, length));
    return strcmp(&file[length], suffix) == 0 && partition_id_parse(stem, id);
}

bool run_folder_follow(int folder, const char *name, struct partition_id *id)
{
    struct run_file link = run_file(name, RUN_NAME_SUFFIX);
    struct run_file target = {""};
    return readlinkat(folder, link.text, target.text, sizeof target.text - 1) > 0 &&
           id_of_entry(target.text, RUN_SOCKET_SUFFIX, id);
}

void run_ids_release(struct run_ids *ids)
{
    memory_release(&ids->items);
}

bool run_folder_list(struct run_ids *ids, struct error *error)
{
    AUTO_FD int folder = run_folder_open(error);
    if (folder < 0)
        return error->system_code == ENOENT;
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, folder, ".", "the folder of partitions", error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        const char *file = listing.entries[i]->d_name;
        struct partition_id id;
        /* A supervisor of release 0.1 has only the socket. */
        if (!id_of_entry(file, RUN_RECORD_SUFFIX, &id) &&
            !id_of_entry(file, RUN_SOCKET_SUFFIX, &id))
            continue;
        if (ids->count > 0 && strcmp(ids->items[ids->count - 1].text, id.text) == 0)
            continue;
        ids->items = memory_grow(ids->items, ids->count, sizeof id);
        ids->items[ids->count++] = id;
    }
    return true;
}

static bool fail_unknown(const char *who, struct error *error)
{
    error_set(error, ERROR_NOT_FOUND,
              "the partition %s is not running, and has left no record; see 'rvm ps -a'", who);
    error->system_code = ESRCH;
    return false;
}

static bool find_by_prefix(const char *prefix, struct partition_id *id, struct error *error)
{
    AUTO(run_ids_release) struct run_ids ids = {0};
    if (!run_folder_list(&ids, error))
        return false;
    size_t matches = 0;
    for (size_t i = 0; i < ids.count; i++) {
        if (span_starts_with(span_of_string(ids.items[i].text), prefix)) {
            *id = ids.items[i];
            matches++;
        }
    }
    if (matches > 1)
        return fail(error, ERROR_USAGE, "the ids of %zu partitions begin with %s; give more of it",
                    matches, prefix);
    return matches == 1 || fail_unknown(prefix, error);
}

bool run_folder_find(const char *who, struct partition_id *id, struct error *error)
{
    AUTO_FD int folder = run_folder_open(error);
    if (folder < 0)
        return error->system_code == ENOENT && fail_unknown(who, error);
    if (!scope_is_name(span_of_string(who)))
        return fail_unknown(who, error);
    if (partition_id_parse(who, id) &&
        faccessat(folder, run_file(who, RUN_RECORD_SUFFIX).text, F_OK, 0) == 0)
        return true;
    return run_folder_follow(folder, who, id) || find_by_prefix(who, id, error);
}
