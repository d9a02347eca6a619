#include "partition/state/state.h"

#include <errno.h>
#include <stdlib.h>

#include "broker/state.h"
#include "partition/description.h"
#include "partition/partition.h"
#include "partition/state/ramdisk.h"
#include "rvf/archive.h"

void states_release(struct states *states)
{
    for (size_t i = 0; i < states->count; i++) {
        state_store_release(&states->items[i].store);
        buffer_release(&states->items[i].archive);
        free(states->items[i].guest_path);
    }
    free(states->items);
    *states = (struct states){0};
}

static bool is_writable(const struct state *state)
{
    return state->grant->rights & RIGHT_WRITE;
}

static bool load(struct state *state, const struct container *agent, bool will_run,
                 struct error *error)
{
    struct state_store *store = &state->store;
    if (!state_store_open(store, &agent->image.identity, state->grant->scope,
                          will_run && is_writable(state), error))
        return false;
    if (!state_store_read(store, &state->archive, error))
        return fail_advising(error, "%s, or start afresh with 'rvm state remove %s %s'",
                             store->is_moved ? "run that agent" : "put the last commit back",
                             agent->path, store->name);
    if (store->last.generation > 0)
        return true;
    const struct payload *first = manifest_payload(&agent->manifest, PAYLOAD_STATE);
    if (first)
        buffer_put(&state->archive, container_bytes(agent, first));
    store->last.digest = digest_of(buffer_span(&state->archive));
    return true;
}

bool states_load(struct plan *plan, bool will_run, struct error *error)
{
    struct states *states = &plan->states;
    for (size_t i = 0; i < plan->grants.count; i++) {
        const struct grant *grant = &plan->grants.items[i];
        if (grant->class != CLASS_STATE)
            continue;
        states->items = memory_grow(states->items, states->count, sizeof *states->items);
        struct state *state = &states->items[states->count++];
        *state = (struct state){.grant = grant, .guest_path = grant_guest_folder(grant)};
        if (!load(state, &plan->agent, will_run, error))
            return fail_within(error, "the state %s is refused", grant->scope);
    }
    return true;
}

void states_describe(cJSON *parent, const struct states *states)
{
    cJSON *all = states->count ? json_add_object(parent, HISTORY_STATE) : NULL;
    for (size_t i = 0; i < states->count; i++) {
        const struct state *state = &states->items[i];
        cJSON *json = json_add_object(all, state->store.name);
        state_commit_put(json, &state->store.last);
        json_add_bool(json, "writable", is_writable(state));
        if (state->changed_at)
            json_add_bool(json, "changes_lost", true);
        if (state->store.is_in_doubt)
            json_add_bool(json, "in_doubt", true);
    }
}

static bool write_commit(struct state *state, const char *cause, struct error *error)
{
    struct partition *partition = state->partition;
    lineage_let_go(&partition->lineage);
    AUTO_BUFFER struct buffer archive = {0};
    if (!archive_put_folder(&archive, state->folder, error))
        return false;
    struct digest contents = digest_of(buffer_span(&archive));
    if (digest_equal(&contents, &state->contents))
        return true;
    AUTO_JSON cJSON *about = json_new_object();
    description_add_container(about, "agent", &partition->plan.agent);
    struct state_change change = {buffer_span(&archive), cause, json_get(about, "agent"),
                                  .witness = partition->witness};
    if (!state_store_commit(&state->store, &change, error))
        return false;
    state->contents = contents;
    broker_charge(partition->broker, QUOTA_WRITE_BYTES, archive.length);
    return true;
}

static bool commit(struct state *state, const char *cause, struct error *error)
{
    if (state->changed_at && !write_commit(state, cause, error))
        return fail_within(error, "cannot commit the state %s", state->store.name);
    state->changed_at = 0;
    state->has_complained = false;
    loop_disarm(&state->partition->loop, &state->timer);
    return true;
}

bool states_commit(struct states *states, const char *cause, struct error *error)
{
    bool are_committed = true;
    for (size_t i = 0; i < states->count; i++) {
        if (!commit(&states->items[i], cause, error))
            are_committed = false;
    }
    return are_committed;
}

/* A full disk may be cleared, so the run goes on unless the ledger is in doubt. */
static int commit_while_running(struct state *state, const char *cause)
{
    struct partition *partition = state->partition;
    struct error error;
    if (commit(state, cause, &error))
        return 0;
    if (state->store.is_in_doubt)
        broker_fail(partition->broker, &error);
    else if (!state->has_complained)
        notices_trouble(&partition->notices, error.text);
    state->has_complained = true;
    loop_arm(&partition->loop, &state->timer, clock_monotonic() + STATE_MAX_DELAY);
    return error.system_code == ENOSPC || error.system_code == EDQUOT ? ENOSPC : EIO;
}

void states_try_commit(struct states *states, const char *cause)
{
    for (size_t i = 0; i < states->count; i++)
        commit_while_running(&states->items[i], cause);
}

static int on_sync(struct folder_keeper *keeper)
{
    return commit_while_running(CONTAINER_OF(keeper, struct state, keeper), "fsync");
}

static void on_timer(struct timer *timer)
{
    struct state *state = CONTAINER_OF(timer, struct state, timer);
    struct partition *partition = state->partition;
    uint64_t now = clock_monotonic();
    if (partition->ended)
        return;
    /* A change of one name costs no write-bytes, and its commit may cost a gigabyte. */
    if (quotas_room(&partition->gate.quotas, QUOTA_WRITE_BYTES, now) == 0)
        loop_arm(&partition->loop, timer, now + STATE_MAX_DELAY);
    else
        commit_while_running(state, "timer");
}

static void on_change(struct folder_keeper *keeper)
{
    struct state *state = CONTAINER_OF(keeper, struct state, keeper);
    uint64_t now = clock_monotonic();
    if (!state->changed_at)
        state->changed_at = now;
    if (!state->has_complained)
        loop_arm(&state->partition->loop, &state->timer,
                 size_min(now + STATE_QUIET_TIME, state->changed_at + STATE_MAX_DELAY));
}

static bool mount(struct partition *partition, struct state *state, struct error *error)
{
    AUTO_BUFFER struct buffer archive = TAKE(state->archive);
    state->folder = ramdisk_open(state->grant->size, error);
    if (state->folder < 0)
        return false;
    state->partition = partition;
    state->keeper = (struct folder_keeper){on_change, on_sync};
    state->timer.expired = on_timer;
    state->contents = digest_of(buffer_span(&archive));
    partition->folders[partition->folder_count++] = (struct granted_folder){
        .fd = state->folder,
        .guest_path = state->guest_path,
        .writable = is_writable(state),
        .keeper = &state->keeper,
    };
    if (archive.length == 0 || archive_unpack(buffer_span(&archive), state->folder, error))
        return true;
    if (error->system_code == ENOSPC)
        error_set(error, ERROR_CONFIG,
                  "it holds more than its grant allows; give a size, as in persistent-state=%s:1G",
                  state->store.name);
    return false;
}

bool states_mount(struct partition *partition, struct error *error)
{
    struct states *states = &partition->plan.states;
    for (size_t i = 0; i < states->count; i++) {
        if (!mount(partition, &states->items[i], error))
            return fail_within(error, "the state %s", states->items[i].store.name);
    }
    return true;
}

void states_finish(struct partition *partition)
{
    struct states *states = &partition->plan.states;
    struct error error;
    if (strcmp(partition->ending.status, "failed") != 0) {
        if (!states_commit(states, "exit", &error))
            partition->ending = ending_failed("state_lost", error.text);
        return;
    }
    for (size_t i = 0; i < states->count; i++) {
        AUTO_FREE char *line =
            string_format("the run failed, so the state %s stays as it was at its last commit",
                          states->items[i].store.name);
        if (states->items[i].changed_at)
            notices_trouble(&partition->notices, line);
    }
}
