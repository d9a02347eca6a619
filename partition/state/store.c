#include "partition/state/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "crypto/vault.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/home.h"

/* How often a reader starts again because a writer has committed meanwhile. */
#define MAX_READ_ATTEMPTS 100

static const struct vault_kind state_vault = {"rvmstate", 1, "an agent's state", 1};

void state_store_release(struct state_store *store)
{
    ledger_release(&store->entry);
    memory_release(&store->name);
    memory_release(&store->path);
    memory_release(&store->next_path);
}

static bool read_entry(struct state_store *store, bool writes, struct error *error)
{
    AUTO_FREE char *name =
        string_format(STATE_FOLDER "/%s/%s", digest_hex(&store->agent).text, store->name);
    ledger_release(&store->entry);
    bool is_open = ledger_open(&store->entry, name, writes ? LEDGER_TRY : LEDGER_LOOK, error);
    if (!is_open && error->kind != ERROR_VERIFICATION) {
        if (error->system_code == EWOULDBLOCK)
            error_set(error, ERROR_POLICY,
                      "it is in use, and has one writer at a time; end the partition that 'rvm "
                      "ps' shows for this agent, or grant it with :ro");
        return false;
    }
    const cJSON *value = store->entry.value;
    store->is_moved = digest_parse_name(json_get_string(value, "moved_to"), &store->successor);
    store->is_damaged = !is_open || (value && !state_commit_parse(value, &store->last));
    if (store->is_damaged)
        store->last = (struct state_commit){0};
    return true;
}

bool state_store_open(struct state_store *store, const struct digest *agent, const char *name,
                      bool writes, struct error *error)
{
    AUTO_FREE char *beneath = string_format(STATE_FOLDER "/%s/%s", digest_hex(agent).text, name);
    AUTO_FREE char *stem = home_path(beneath, error);
    if (!stem)
        return false;
    store->agent = *agent;
    store->name = string_copy(name);
    store->path = string_format("%s.state", stem);
    store->next_path = string_format("%s.next", stem);
    return read_entry(store, writes, error);
}

bool state_store_exists(const struct state_store *store)
{
    return store->last.generation > 0 || store->is_damaged || access(store->path, F_OK) == 0;
}

static bool check_header(const struct state_store *store, const struct vault *vault,
                         struct error *error)
{
    uint64_t generation = 0;
    if (!json_string_is(vault->header, "artifact", digest_name(&store->agent).text))
        return fail(error, ERROR_VERIFICATION, "%s is another agent's", vault->path);
    if (!json_string_is(vault->header, "name", store->name))
        return fail(error, ERROR_VERIFICATION, "%s is the agent's state of another name",
                    vault->path);
    if (json_get_u64(vault->header, "generation", &generation) &&
        generation == store->last.generation)
        return true;
    return fail(error, ERROR_VERIFICATION,
                "%s is %s than the last commit: it is generation %" PRIu64
                ", and the ledger has %" PRIu64,
                vault->path, generation < store->last.generation ? "older" : "newer", generation,
                store->last.generation);
}

static bool read_file(const struct state_store *store, const char *path, struct buffer *archive,
                      struct error *error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    AUTO_VAULT struct vault vault = {0};
    struct digest digest;
    if (!vault_open(&vault, fd, path, &state_vault, error) || !check_header(store, &vault, error) ||
        !vault_read(&vault, 0, buffer_reserve(archive, vault.sizes[0]), error) ||
        !vault_finish(&vault, NULL, &digest, error))
        return false;
    if (!digest_equal(&digest, &store->last.digest))
        return fail(error, ERROR_VERIFICATION, "%s is not the commit that the ledger has", path);
    buffer_commit(archive, vault.sizes[0]);
    return true;
}

/* It is synced, or the next commit could write over the only copy that a power cut leaves. */
static bool promote(const struct state_store *store, struct error *error)
{
    if (rename(store->next_path, store->path) < 0)
        return fail_errno(error, "cannot create %s", store->path);
    return file_sync_parent(store->path, error);
}

static bool read_last(const struct state_store *store, struct buffer *archive, struct error *error)
{
    if (store->is_damaged)
        return ledger_damaged(&store->entry, error);
    if (store->is_moved)
        return fail(error, ERROR_POLICY, "it was migrated to %s",
                    digest_name(&store->successor).text);
    if (!store->entry.value && access(store->path, F_OK) == 0)
        return fail(error, ERROR_VERIFICATION, "the ledger has no commit of %s", store->path);
    if (store->last.generation == 0)
        return true;
    if (read_file(store, store->next_path, archive, error))
        return store->entry.lock < 0 || promote(store, error);
    /* It may be the last commit for all that, so the other's age must not get the blame. */
    if (error->system_code && error->system_code != ENOENT)
        return false;
    return read_file(store, store->path, archive, error);
}

bool state_store_read(struct state_store *store, struct buffer *archive, struct error *error)
{
    for (unsigned attempt = 1; !read_last(store, archive, error); attempt++) {
        struct log_position tried = store->last.log;
        struct error unread;
        if (store->entry.lock >= 0 || attempt == MAX_READ_ATTEMPTS ||
            !read_entry(store, false, &unread) || position_equal(&tried, &store->last.log))
            return false;
    }
    return true;
}

static bool write_next(const struct state_store *store, const struct state_change *change,
                       struct state_commit *commit, struct error *error)
{
    AUTO_JSON cJSON *header = json_new_object();
    struct log_position after = witness_position(change->witness);
    json_add_string(header, "artifact", digest_name(&store->agent).text);
    json_add_string(header, "name", store->name);
    json_add_u64(header, "generation", commit->generation);
    position_add(header, "after", &after);

    AUTO_FREE char *folder = file_folder_of(store->path);
    if (!file_make_lasting_folders(folder, 0700, error))
        return false;
    const char *path = store->next_path;
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", path);
    struct vault_contents contents = {.header = header, .sections = {change->archive}};
    if (vault_write(fd, path, &state_vault, &contents, &commit->digest, error) &&
        (fsync(fd) == 0 || fail_errno(error, "cannot write %s", path)) &&
        file_sync_parent(path, error))
        return true;
    unlink(path);
    return false;
}

/* `details` and `entry` come with what is particular to the change. */
static bool record(struct state_store *store, struct state_commit *commit, struct witness *witness,
                   const char *event, cJSON *details, cJSON *entry, struct error *error)
{
    json_add_string(details, "name", store->name);
    if (!witness_lifecycle(witness, event, details, error) || !witness_sync(witness, error))
        return false;
    commit->log = witness_position(witness);
    state_commit_put(entry, commit);
    if (!ledger_write(&store->entry, entry, error))
        return false;
    store->last = *commit;
    return true;
}

bool state_store_commit(struct state_store *store, const struct state_change *change,
                        struct error *error)
{
    if (store->is_in_doubt)
        return fail(error, ERROR_IO, "an earlier commit failed halfway");
    struct state_commit commit = {.generation = MAX(store->last.generation, change->above) + 1};
    if (!write_next(store, change, &commit, error))
        return false;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "generation", commit.generation);
    json_add_string(details, "digest", digest_name(&commit.digest).text);
    json_add_string(details, "cause", change->cause);
    AUTO_JSON cJSON *entry = json_new_object();
    json_add(entry, "agent", json_copy_object(change->agent));
    json_add_u64(entry, "size", change->archive.length);
    json_add_string(entry, "committed_at", clock_timestamp(clock_wall()).text);
    store->is_in_doubt =
        !record(store, &commit, change->witness, HISTORY_STATE_COMMITTED, details, entry, error) ||
        !promote(store, error);
    return !store->is_in_doubt;
}

bool state_store_end(struct state_store *store, const struct digest *successor,
                     struct witness *witness, struct error *error)
{
    AUTO_JSON cJSON *details = json_new_object();
    AUTO_JSON cJSON *entry = json_new_object();
    json_add_string(details, "of", digest_name(&store->agent).text);
    if (successor) {
        json_add_string(details, "moved_to", digest_name(successor).text);
        json_add_string(entry, "moved_to", digest_name(successor).text);
    }
    struct state_commit none = {0};
    if (!record(store, &none, witness, HISTORY_STATE_REMOVED, details, entry, error))
        return false;
    unlink(store->next_path);
    return unlink(store->path) == 0 || errno == ENOENT ||
           fail_errno(error, "cannot remove %s", store->path);
}
