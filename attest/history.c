#include "attest/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "attest/hooks/log.h"
#include "attest/receipt.h"
#include "support/json_equal.h"

struct history_run {
    const char *folder;
    cJSON *launch;
    cJSON *exit;
    size_t joined; /* the place of a run that links join it to, or its own: see group_of */
};

/* One link, while the log that it leads to is read. */
struct link {
    struct history_run *run;
    const char *state; /* its name; NULL for a snapshot */
    const cJSON *claim;
    struct log_position from;
    bool is_of_hooks; /* to the hook log before */

    uint64_t seq;
    cJSON *receipt;
    uint64_t later; /* commits of the state; for a snapshot, times that the agent was resumed */
};

void state_commit_put(cJSON *object, const struct state_commit *commit)
{
    json_add_u64(object, "generation", commit->generation);
    json_add_string(object, "digest", digest_name(&commit->digest).text);
    position_add(object, "log", &commit->log);
}

bool state_commit_parse(const cJSON *object, struct state_commit *commit)
{
    return json_get_u64(object, "generation", &commit->generation) &&
           digest_parse_name(json_get_string(object, "digest"), &commit->digest) &&
           position_parse(json_get(object, "log"), &commit->log);
}

void history_release(struct history *history)
{
    for (size_t i = 0; i < history->count; i++) {
        json_release(&history->runs[i].launch);
        json_release(&history->runs[i].exit);
    }
    free(history->runs);
    name_index_release(&history->by_exit);
    name_index_release(&history->by_partition);
    name_index_release(&history->by_commit);
    json_release(&history->links);
}

static bool agree(const cJSON *a, const char *a_name, const cJSON *b, const char *b_name)
{
    return json_equal(json_get(a, a_name), json_get(b, b_name));
}

/* False for a run that was given before, perhaps as a copy. A chain of custody has no exit. */
static bool note_exit(struct history *history, const cJSON *exit)
{
    if (!exit)
        return true;
    AUTO_BUFFER struct buffer text = {0};
    json_put_normal(&text, exit);
    struct digest digest = digest_of(buffer_span(&text));
    return name_index_add(&history->by_exit, span_of(&digest, sizeof digest), history->count) ==
           history->count;
}

void history_add(struct history *history, const char *folder, const struct audit *audit)
{
    if (!note_exit(history, audit->exit))
        return;
    name_index_add(&history->by_partition,
                   span_of_string(json_get_text(audit->launch, "partition")), history->count);
    history->runs = memory_grow(history->runs, history->count, sizeof *history->runs);
    history->runs[history->count] = (struct history_run){
        folder, json_copy_object(audit->launch), json_copy_object(audit->exit), history->count};
    history->count++;
}

static bool is_commit_of(const cJSON *receipt, const char *state)
{
    return json_string_is(receipt, "event", HISTORY_STATE_COMMITTED) &&
           json_string_is(receipt, "name", state);
}

static bool visit(void *context, struct span line, struct error *error)
{
    struct link *link = context;
    uint64_t seq = link->seq++;
    const char *event = link->state ? HISTORY_STATE_COMMITTED : HISTORY_RESUMED;
    if (seq == link->from.seq) {
        struct digest digest = digest_of(line);
        if (digest_equal(&digest, &link->from.receipt))
            link->receipt = receipt_peek(line, error);
    } else if (seq > link->from.seq && span_contains(line, event)) {
        AUTO_JSON cJSON *receipt = receipt_peek(line, error);
        link->later += link->state ? is_commit_of(receipt, link->state)
                                   : json_string_is(receipt, "event", event);
    }
    return true;
}

static const cJSON *state_in(const cJSON *receipt, const char *name)
{
    return json_get(json_get(receipt, HISTORY_STATE), name);
}

/* A migration's launch says whose state it takes. */
static bool is_same_agent(const struct link *link, const char *member)
{
    if (json_get(link->claim, "artifact"))
        return agree(link->claim, "artifact", link->receipt, member);
    return agree(link->run->launch, "artifact", link->receipt, member);
}

static bool says_the_same(const struct link *link)
{
    const cJSON *receipt = link->receipt;
    if (link->is_of_hooks)
        return json_string_is(receipt, "sandbox_backend", "none");
    if (!json_string_is(receipt, "type", RECEIPT_LIFECYCLE))
        return false;
    if (!link->state)
        return agree(link->claim, "digest", receipt, HISTORY_SNAPSHOT) &&
               is_same_agent(link, "artifact");
    uint64_t generation;
    if (json_get_u64(link->claim, "generation", &generation) && generation == 0)
        return json_string_is(receipt, "event", HISTORY_STATE_REMOVED) &&
               json_string_is(receipt, "name", link->state) && is_same_agent(link, "of");
    return is_commit_of(receipt, link->state) && is_same_agent(link, "artifact") &&
           agree(link->claim, "digest", receipt, "digest") &&
           agree(link->claim, "generation", receipt, "generation");
}

static bool is_settled(const cJSON *ending)
{
    return ending && !json_get(ending, "in_doubt");
}

/* A commit's receipt comes before the commit, so a run that was cut off may have one too many. */
static bool is_last_commit(const struct link *link, const struct history_run *source)
{
    return link->later <= (is_settled(state_in(source->exit, link->state)) ? 0 : 1);
}

static bool has_committed(const struct history_run *run, const char *state)
{
    const cJSON *ending = state_in(run->exit, state);
    return is_settled(ending) && !agree(ending, "log", state_in(run->launch, state), "log");
}

/* An earlier run that made its own commits on top of the same one, or NULL. */
static const struct history_run *find_rival(struct history *history, const struct link *link)
{
    if (!has_committed(link->run, link->state))
        return NULL;
    AUTO_BUFFER struct buffer commit = {0};
    json_put_normal(&commit, json_get(link->claim, "log"));
    buffer_put_string(&commit, link->state);
    size_t own = (size_t)(link->run - history->runs);
    size_t first = name_index_add(&history->by_commit, buffer_span(&commit), own);
    return first == own ? NULL : &history->runs[first];
}

static bool check_source(struct link *link, const struct history_run *source, struct error *error)
{
    uint64_t line;
    bool is_read = folder_each_line(source->folder, visit, link, &line, error);
    AUTO_JSON cJSON *receipt = link->receipt;
    if (!is_read)
        return false;
    if (!receipt || !says_the_same(link))
        return fail_invalid(error, "%s carries on from receipt %" PRIu64 " of %s, which %s",
                            link->run->folder, link->from.seq, source->folder,
                            receipt ? "says something else" : "that log does not have");
    if (cJSON_IsTrue(json_get(link->claim, "writable")) && !is_last_commit(link, source))
        return fail_invalid(error, "%s began with the state %s as it was before %s last committed",
                            link->run->folder, link->state, source->folder);
    return true;
}

static const struct history_run *find_run(const struct history *history, const char *partition)
{
    size_t place;
    bool is_there = name_index_find(&history->by_partition, span_of_string(partition), &place);
    return is_there ? &history->runs[place] : NULL;
}

/* The one run that stands for all that links join to this one. Each call shortens the way. */
static size_t group_of(struct history *history, size_t place)
{
    struct history_run *runs = history->runs;
    while (runs[place].joined != place) {
        runs[place].joined = runs[runs[place].joined].joined;
        place = runs[place].joined;
    }
    return place;
}

static bool check_link(struct history *history, struct link link, struct error *error)
{
    const cJSON *log = json_get(link.claim, "log");
    if (!log || cJSON_IsNull(log))
        return true;
    if (!position_parse(log, &link.from))
        return fail_invalid(error, "%s has a malformed link to another run", link.run->folder);
    const struct history_run *rival = link.state ? find_rival(history, &link) : NULL;
    if (rival)
        return fail_invalid(error, "%s and %s both changed the same commit of the state %s",
                            rival->folder, link.run->folder, link.state);
    const struct history_run *source = find_run(history, link.from.partition.text);
    if (source && !check_source(&link, source, error))
        return false;
    if (source) {
        size_t group = group_of(history, source->joined);
        history->runs[group_of(history, link.run->joined)].joined = group;
    }

    cJSON *json = json_add_object(history->links, NULL);
    json_add_string(json, "folder", link.run->folder);
    json_add_string(json, "kind",
                    link.state         ? HISTORY_STATE
                    : link.is_of_hooks ? HOOK_FOLDER
                                       : HISTORY_SNAPSHOT);
    json_add_string(json, "name", link.state);
    position_add(json, "from", &link.from);
    json_add_string(json, "from_folder", source ? source->folder : NULL);
    if (source && !link.state)
        json_add_bool(json, "went_on", link.later > 0);
    return true;
}

static bool check_run(struct history *history, struct history_run *run, struct error *error)
{
    const cJSON *states = json_get(run->launch, HISTORY_STATE);
    for (const cJSON *each = cJSON_IsObject(states) ? states->child : NULL; each;
         each = each->next) {
        if (!check_link(history, (struct link){run, each->string, .claim = each}, error))
            return false;
    }
    const cJSON *snapshot = json_get(run->launch, HISTORY_SNAPSHOT);
    const cJSON *previous = json_get(run->launch, HOOK_LOG_PREVIOUS);
    return check_link(history, (struct link){run, .claim = snapshot}, error) &&
           check_link(history, (struct link){run, .claim = previous, .is_of_hooks = true}, error);
}

bool history_check(struct history *history, struct error *error)
{
    history->links = json_new_array();
    for (size_t i = 0; i < history->count; i++) {
        if (!check_run(history, &history->runs[i], error))
            return false;
    }
    history->is_one = history->count > 1;
    for (size_t i = 1; i < history->count; i++)
        history->is_one &= group_of(history, i) == group_of(history, 0);
    return true;
}
