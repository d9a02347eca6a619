#include "partition/state/upkeep.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "partition/description.h"
#include "rvf/archive.h"
#include "support/home.h"
#include "support/listing.h"

static bool list_state(cJSON *all, const struct digest *agent, const char *name,
                       struct error *error)
{
    AUTO_STATE_STORE struct state_store store = {0};
    if (!state_store_open(&store, agent, name, false, error))
        return false;
    if (store.last.generation == 0 && !store.is_moved && !store.is_damaged)
        return true;
    cJSON *json =
        json_add(all, NULL, json_copy_object(store.is_damaged ? NULL : store.entry.value));
    if (store.is_damaged)
        json_add_bool(json, "damaged", true);
    cJSON_DeleteItemFromObjectCaseSensitive(json, "version");
    json_add_string(json, "artifact", digest_name(agent).text);
    json_add_string(json, "name", name);
    return true;
}

static bool list_agent(cJSON *all, const char *entries, const char *hex, struct error *error)
{
    struct digest agent;
    if (!digest_parse_hex(hex, &agent))
        return true;
    AUTO_FREE char *folder = string_format("%s/%s", entries, hex);
    AUTO_LISTING struct listing names = {0};
    bool is_listed = listing_read(&names, AT_FDCWD, folder, folder, error);
    for (size_t i = 0; is_listed && i < names.count; i++) {
        const char *name = names.entries[i]->d_name;
        is_listed = name[0] == '.' || list_state(all, &agent, name, error);
    }
    return is_listed;
}

cJSON *upkeep_list(struct error *error)
{
    AUTO_FREE char *entries = home_path(LEDGER_FOLDER "/" STATE_FOLDER, error);
    AUTO_LISTING struct listing agents = {0};
    if (!entries || !listing_read_if_any(&agents, entries, error))
        return NULL;
    AUTO_JSON cJSON *all = json_new_array();
    for (size_t i = 0; i < agents.count; i++) {
        if (!list_agent(all, entries, agents.entries[i]->d_name, error))
            return NULL;
    }
    return TAKE(all);
}

static bool read_committed(struct state_store *store, struct buffer *archive, struct error *error)
{
    return state_store_read(store, archive, error) &&
           (store->last.generation > 0 ||
            fail(error, ERROR_NOT_FOUND, "the agent has never committed the state %s",
                 store->name));
}

bool upkeep_export(struct state_store *store, const char *folder, struct error *error)
{
    AUTO_BUFFER struct buffer archive = {0};
    if (!read_committed(store, &archive, error))
        return false;
    AUTO_FD int fd = mkdir(folder, 0700) < 0 ? -1 : open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(error, "cannot make the folder %s", folder);
        return fail_advising(error, "name a new one");
    }
    return archive_unpack(buffer_span(&archive), fd, error) ||
           fail_within(error, "%s is incomplete", folder);
}

struct errand_log {
    struct signing_key key;
    struct witness *witness;
};

static void errand_log_release(struct errand_log *log)
{
    witness_release(&log->witness);
    key_release(&log->key);
}

/* Nothing runs, so all that there is to measure is this program and the agent. */
static bool begin_log(struct errand_log *log, const char *origin, const struct digest *agent,
                      const cJSON *details, char **evidence, struct error *error)
{
    struct partition_id id = witness_new_partition_id();
    AUTO_FREE char *usual = string_format("evidence/%s", id.text);
    if (!*evidence)
        *evidence = home_path(usual, error);
    struct launch_claims claims = {.virtualization = "none", .origin = origin, .details = details};
    claims.measurements.of[MEASURE_CONTAINER] = *agent;
    if (!*evidence || !key_load_host(&log->key, error) ||
        !measure_file("/proc/self/exe", &claims.measurements.of[MEASURE_SUPERVISOR], error))
        return false;
    struct witness_options options = {*evidence, &log->key, id.text, "none", WITNESS_SYNC_EVERY};
    log->witness = witness_open(&options, error);
    if (!log->witness)
        return false;
    witness_join_host_log(log->witness);
    return witness_launch(log->witness, &claims, details, error);
}

static cJSON *add_state(cJSON *details, const struct state_store *store)
{
    cJSON *json = json_add_object(json_add_object(details, HISTORY_STATE), store->name);
    state_commit_put(json, &store->last);
    json_add_bool(json, "writable", true);
    if (store->is_in_doubt)
        json_add_bool(json, "in_doubt", true);
    return json;
}

/* Unless `is_done`, `error` is the cause already, and stays so. */
static bool end_log(struct errand_log *log, bool is_done, const struct state_store *store,
                    struct error *error)
{
    AUTO_JSON cJSON *details = json_new_object();
    add_state(details, store);
    struct digest nothing = digest_of(span_of_string(""));
    struct exit_receipt exit = {is_done ? "exited" : "failed",
                                is_done ? 0 : WITNESS_EXIT_FAILED,
                                nothing,
                                nothing,
                                nothing,
                                details};
    struct error unrecorded;
    return witness_exit(log->witness, &exit, is_done ? error : &unrecorded) && is_done;
}

/* The copy is committed before the original is removed, so a crash leaves at least one. */
bool upkeep_migrate(struct state_store *from, struct state_store *to,
                    const struct container *successor, char **evidence, struct error *error)
{
    AUTO_BUFFER struct buffer archive = {0};
    if (!read_committed(from, &archive, error))
        return false;
    AUTO_JSON cJSON *details = json_new_object();
    description_add_container(details, "agent", successor);
    json_add_string(add_state(details, from), "artifact", digest_name(&from->agent).text);
    AUTO(errand_log_release) struct errand_log log = {0};
    if (!begin_log(&log, "state_migration", &to->agent, details, evidence, error))
        return false;

    struct state_change change = {buffer_span(&archive), "migration", json_get(details, "agent"),
                                  log.witness, .above = from->last.generation};
    bool is_done = state_store_commit(to, &change, error) &&
                   state_store_end(from, &to->agent, log.witness, error);
    return end_log(&log, is_done, to, error);
}

bool upkeep_remove(struct state_store *store, char **evidence, struct error *error)
{
    AUTO_JSON cJSON *details = json_new_object();
    /* After a migration, the receipt that the ledger names is the successor's. */
    if (!store->is_moved)
        add_state(details, store);
    AUTO(errand_log_release) struct errand_log log = {0};
    return begin_log(&log, "state_removal", &store->agent, details, evidence, error) &&
           end_log(&log, state_store_end(store, NULL, log.witness, error), store, error);
}
