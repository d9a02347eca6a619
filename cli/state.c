/* rvm state list | export | migrate | remove */
#include <inttypes.h>

#include "cli/command.h"
#include "partition/state/upkeep.h"
#include "policy/scope.h"

#define SHORT_IDENTITY 19 /* "sha256:" and twelve digits */

static const char help[] =
    "Usage: rvm state list [AGENT]\n"
    "       rvm state export AGENT [NAME] -o DIR\n"
    "       rvm state migrate AGENT NEW.rvf [NAME] [--key PUB | --identity sha256:HEX] [--force]\n"
    "       rvm state remove AGENT [NAME]\n\n"
    "Manages what agents keep under --grant persistent-state=NAME. AGENT is a container, or its\n"
    "identity, which may be cut short as 'list' shows it. NAME may be left out if it has only "
    "one.\n\n"
    "  export    decrypts the last commit into the new folder DIR\n"
    "  migrate   moves it to a new version of the agent, which is verified as by 'rvm run'\n"
    "  remove    deletes it, so that the agent starts from what its container has sealed in\n\n"
    "  -o, --out DIR    where to export to\n"
    "  --force          migrate to another publisher's agent, or over state that NEW.rvf has\n"
    "  --evidence DIR   for the log of a migration or removal (default: under "
    "$RVM_HOME/evidence)\n";

struct settings {
    const char *out;
    const char *evidence;
    const char *identity;
    struct string_list keys;
    bool force;
    cJSON *all; /* from upkeep_list */
};

static void settings_release(struct settings *settings)
{
    string_list_release(&settings->keys);
    json_release(&settings->all);
}

static bool find_by_prefix(const cJSON *all, const char *prefix, struct digest *agent,
                           struct error *error)
{
    const char *found = NULL;
    for (const cJSON *each = all->child; each; each = each->next) {
        const char *artifact = json_get_string(each, "artifact");
        if (!span_starts_with(span_of_string(artifact), prefix))
            continue;
        if (found && strcmp(found, artifact) != 0)
            return fail(error, ERROR_USAGE, "several agents begin with %s; give more", prefix);
        found = artifact;
    }
    return digest_parse_name(found, agent) ||
           fail(error, ERROR_NOT_FOUND, "no agent %s has state; see 'rvm state list'", prefix);
}

static bool find_agent(const cJSON *all, const char *word, struct digest *agent,
                       struct error *error)
{
    if (span_starts_with(span_of_string(word), "sha256:"))
        return digest_parse_name(word, agent) || find_by_prefix(all, word, agent, error);
    return measure_file(word, agent, error);
}

static bool is_of(const cJSON *state, const struct digest *agent)
{
    return json_string_is(state, "artifact", digest_name(agent).text);
}

static const char *find_only_name(const cJSON *all, const struct digest *agent, const char *word,
                                  struct error *error)
{
    const char *name = NULL;
    size_t count = 0;
    for (const cJSON *each = all->child; each; each = each->next) {
        count += is_of(each, agent);
        if (is_of(each, agent))
            name = json_get_string(each, "name");
    }
    if (count == 0)
        error_set(error, ERROR_NOT_FOUND, "%s has no state; see 'rvm state list'", word);
    if (count > 1)
        error_set(error, ERROR_USAGE, "%s has %zu states; name one", word, count);
    return count == 1 ? name : NULL;
}

/* The agent is the first operand after the action, and the name is at `name_at` if it is given. */
static bool open_named(struct state_store *store, const struct invocation *invocation,
                       const cJSON *all, size_t name_at, bool writes, struct error *error)
{
    const struct string_list *operands = &invocation->operands;
    struct digest agent;
    if (!find_agent(all, operands->items[1], &agent, error))
        return false;
    const char *name = name_at < operands->count
                           ? operands->items[name_at]
                           : find_only_name(all, &agent, operands->items[1], error);
    if (!name)
        return false;
    if (!scope_check_name(span_of_string(name), error) ||
        !state_store_open(store, &agent, name, writes, error))
        return fail_within(error, "the state %s", name);
    json_add_string(invocation->data, "artifact", digest_name(&agent).text);
    json_add_string(invocation->data, "name", name);
    return state_store_exists(store) || store->is_moved ||
           fail(error, ERROR_NOT_FOUND, "%s has no state %s; see 'rvm state list'",
                operands->items[1], name);
}

static const char *text_in(const cJSON *object, const char *name)
{
    const char *text = json_get_string(object, name);
    return text ? text : "-";
}

static void show(const struct invocation *invocation, const cJSON *state)
{
    const char *artifact = text_in(state, "artifact");
    const cJSON *agent = json_get(state, "agent");
    uint64_t generation;
    uint64_t size;
    if (json_get_u64(state, "generation", &generation) && json_get_u64(state, "size", &size))
        command_say(invocation, "%.*s  %-16s %10" PRIu64 " %10" PRIu64 "  %-24s  %s %s",
                    SHORT_IDENTITY, artifact, text_in(state, "name"), generation, size,
                    text_in(state, "committed_at"), text_in(agent, "name"),
                    text_in(agent, "version"));
    else if (json_get(state, "damaged"))
        command_say(invocation, "%.*s  %-16s its entry in the ledger is damaged", SHORT_IDENTITY,
                    artifact, text_in(state, "name"));
    else
        command_say(invocation, "%.*s  %-16s migrated to %.*s", SHORT_IDENTITY, artifact,
                    text_in(state, "name"), SHORT_IDENTITY, text_in(state, "moved_to"));
}

static bool list(struct invocation *invocation, struct settings *settings, struct error *error)
{
    struct digest agent;
    bool is_for_one = invocation->operands.count > 1;
    if (is_for_one && !find_agent(settings->all, invocation->operands.items[1], &agent, error))
        return false;
    command_say(invocation, "%-*s  %-16s %10s %10s  %-24s  %s", SHORT_IDENTITY, "IDENTITY", "NAME",
                "GENERATION", "BYTES", "COMMITTED", "AGENT");
    cJSON *states = json_add_array(invocation->data, "states");
    for (const cJSON *each = settings->all->child; each; each = each->next) {
        if (!is_for_one || is_of(each, &agent))
            show(invocation, json_add(states, NULL, json_copy_object(each)));
    }
    return true;
}

static bool export_state(struct invocation *invocation, struct settings *settings,
                         struct error *error)
{
    AUTO_STATE_STORE struct state_store store = {0};
    if (!settings->out)
        return fail(error, ERROR_USAGE, "name a new folder with -o DIR");
    if (!open_named(&store, invocation, settings->all, 2, false, error))
        return false;
    if (!upkeep_export(&store, settings->out, error))
        return fail_within(error, "cannot export the state %s", store.name);
    state_commit_put(invocation->data, &store.last);
    json_add_string(invocation->data, "path", settings->out);
    command_say(invocation, "Wrote generation %" PRIu64 " of %s to %s, unencrypted",
                store.last.generation, store.name, settings->out);
    return true;
}

static bool load_successor(struct container *successor, const char *path,
                           const struct settings *settings, struct error *error)
{
    AUTO_KEY_LIST struct key_list keys = {0};
    if (!key_list_add_arguments(&keys, &settings->keys, error))
        return false;
    struct digest identity;
    if (settings->identity && !digest_parse_name(settings->identity, &identity))
        return fail(error, ERROR_USAGE, "--identity takes sha256: and 64 lower-case hex digits");
    struct acceptance acceptance = {keys.keys, keys.count, settings->identity ? &identity : NULL};
    return container_load(successor, path, error) &&
           container_verify(successor, &acceptance, error) &&
           (successor->manifest.classes.has[CLASS_STATE] ||
            fail(error, ERROR_POLICY, "%s does not declare the class %s, so it could not use it",
                 path, class_name(CLASS_STATE)));
}

static bool check_harmless(const struct state_store *from, const struct state_store *to,
                           const struct container *successor, struct error *error)
{
    const char *publisher = json_get_string(json_get(from->entry.value, "agent"), "publisher");
    if (publisher &&
        (!successor->has_publisher || strcmp(publisher, key_id(&successor->publisher).text) != 0))
        return fail(error, ERROR_POLICY,
                    "%s is not signed by the publisher whose agent wrote this state; pass --force "
                    "to show it all the same",
                    successor->path);
    return !state_store_exists(to) ||
           fail(error, ERROR_POLICY, "%s has a state %s already; pass --force to replace it",
                successor->path, to->name);
}

static bool migrate(struct invocation *invocation, struct settings *settings, struct error *error)
{
    AUTO_CONTAINER struct container successor = {0};
    AUTO_STATE_STORE struct state_store from = {0};
    AUTO_STATE_STORE struct state_store to = {0};
    const struct digest *identity = &successor.image.identity;
    if (!load_successor(&successor, invocation->operands.items[2], settings, error) ||
        !open_named(&from, invocation, settings->all, 3, true, error))
        return false;
    if (digest_equal(identity, &from.agent))
        return fail(error, ERROR_USAGE, "%s is the same agent", successor.path);
    AUTO_FREE char *evidence = settings->evidence ? string_copy(settings->evidence) : NULL;
    if (!state_store_open(&to, identity, from.name, true, error) ||
        (!settings->force && !from.is_moved && !check_harmless(&from, &to, &successor, error)) ||
        !upkeep_migrate(&from, &to, &successor, &evidence, error))
        return fail_within(error, "cannot migrate the state %s", from.name);
    state_commit_put(invocation->data, &to.last);
    json_add_string(invocation->data, "moved_to", digest_name(identity).text);
    json_add_string(invocation->data, "evidence", evidence);
    command_say(invocation, "Moved %s to %s; the evidence is in %s", to.name, successor.path,
                evidence);
    return true;
}

static bool remove_state(struct invocation *invocation, struct settings *settings,
                         struct error *error)
{
    AUTO_STATE_STORE struct state_store store = {0};
    AUTO_FREE char *evidence = settings->evidence ? string_copy(settings->evidence) : NULL;
    if (!open_named(&store, invocation, settings->all, 2, true, error))
        return false;
    if (!upkeep_remove(&store, &evidence, error))
        return fail_within(error, "cannot remove the state %s", store.name);
    json_add_string(invocation->data, "evidence", evidence);
    command_say(invocation, "Removed %s; the evidence is in %s", store.name, evidence);
    return true;
}

static const struct state_action {
    const char *name;
    size_t required; /* operands after it; one more is optional */
    bool (*run)(struct invocation *invocation, struct settings *settings, struct error *error);
} actions[] = {
    {"list", 0, list},
    {"export", 1, export_state},
    {"migrate", 2, migrate},
    {"remove", 1, remove_state},
};

static bool state(struct invocation *invocation, void *argument, struct error *error)
{
    struct settings *settings = argument;
    size_t given = invocation->operands.count - 1;
    for (const struct state_action *action = actions; action < &actions[COUNT_OF(actions)];
         action++) {
        if (strcmp(invocation->operands.items[0], action->name) != 0 || given < action->required ||
            given > action->required + 1)
            continue;
        settings->all = upkeep_list(error);
        return settings->all && action->run(invocation, settings, error);
    }
    return fail(error, ERROR_USAGE,
                "expected 'list', 'export AGENT', 'migrate AGENT NEW.rvf' or 'remove AGENT'; see "
                "'rvm state --help'");
}

int verb_state(int argc, char **argv)
{
    AUTO(settings_release) struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"out", .letter = 'o', .value = &settings.out},
                {"evidence", .value = &settings.evidence},
                {"identity", .value = &settings.identity},
                {"key", .values = &settings.keys},
                {"force", .flag = &settings.force},
            },
        .min_operands = 1,
        .max_operands = 4,
        .run = state,
    };
    return command_main(&command, &settings, argc, argv);
}
