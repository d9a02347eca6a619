/* rvm setup and rvm uninstall: wiring the hooks of the agents on this host. */
#include "cli/command.h"
#include "guard/setup/wiring.h"

static const char setup_help[] =
    "Usage: rvm setup [HOST...] [--dry-run]\n\n"
    "Makes the coding agents that are installed here, or those named, ask 'rvm hook' before they\n"
    "run a command or touch a file. That guards against accidents, and is no wall. Their other\n"
    "settings stay as they are. HOST is claude, codex, cursor, opencode, pi, grok, openclaw or\n"
    "hermes.\n\n"
    "  --dry-run             only say what would change\n";

static const char uninstall_help[] =
    "Usage: rvm uninstall [HOST...] [--dry-run]\n\n"
    "Removes what 'rvm setup' added, from every host or from those named. Receipts, keys and the\n"
    "allowlist are kept.\n\n"
    "  --dry-run             only say what would change\n";

struct settings {
    enum wiring_order order;
    bool dry_run;
};

static const char *outcome_of(enum wiring_order order, enum wiring_state found)
{
    if (order == WIRING_REMOVE)
        return found == WIRING_ABSENT ? "unchanged" : "removed";
    return found == WIRING_ABSENT ? "added" : found == WIRING_STALE ? "updated" : "unchanged";
}

static bool apply(struct invocation *invocation, const struct settings *settings,
                  const struct host *host, cJSON *results, struct error *error)
{
    enum wiring_state found;
    AUTO_FREE char *path = host_path(host, host->file, error);
    if (!path || !wiring_apply(host, WIRING_LOOK, &found, error))
        return false;
    if (settings->order == WIRING_REMOVE && found == WIRING_ABSENT)
        return true;
    if (!settings->dry_run && !wiring_apply(host, settings->order, &found, error))
        return false;
    const char *outcome = outcome_of(settings->order, found);
    cJSON *result = json_add_object(results, NULL);
    json_add_string(result, "host", host->name);
    json_add_string(result, "path", path);
    json_add_string(result, "outcome", outcome);
    command_say(invocation, "%-12s hook %s%s: %s", host->title,
                settings->dry_run ? "would be " : "", outcome, path);
    if (settings->order == WIRING_ADD && found != WIRING_CURRENT && host->next_step) {
        json_add_string(result, "next_step", host->next_step);
        command_say(invocation, "%-12s to finish: %s", "", host->next_step);
    }
    return true;
}

static bool is_wanted(const struct invocation *invocation, const struct host *host)
{
    struct error checked;
    for (size_t i = 0; i < invocation->operands.count; i++) {
        if (host_named(invocation->operands.items[i], &checked) == host)
            return true;
    }
    return invocation->operands.count == 0 && host_is_present(host);
}

/* One host's broken file does not keep the others from being wired. */
static bool run(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    for (size_t i = 0; i < invocation->operands.count; i++) {
        if (!host_named(invocation->operands.items[i], error))
            return false;
    }
    json_add_bool(invocation->data, "dry_run", settings->dry_run);
    cJSON *results = json_add_array(invocation->data, "hosts");
    bool ok = true;
    for (size_t i = 0; host_at(i); i++) {
        struct error fault;
        if (!is_wanted(invocation, host_at(i)) ||
            apply(invocation, settings, host_at(i), results, &fault))
            continue;
        if (ok)
            *error = fault;
        else
            error_advise(error, "also, %s", fault.text);
        ok = false;
    }
    if (ok && !results->child)
        command_say(invocation,
                    settings->order == WIRING_ADD
                        ? "No coding agent was found. 'rvm setup HOST' wires one anyway."
                        : "No hook of rvm's was found.");
    return ok;
}

static int wire(const char *help, enum wiring_order order, int argc, char **argv)
{
    struct settings settings = {.order = order};
    const struct command command = {
        .help = help,
        .options = {{"dry-run", .flag = &settings.dry_run}},
        .max_operands = SIZE_MAX,
        .run = run,
    };
    return command_main(&command, &settings, argc, argv);
}

int verb_setup(int argc, char **argv)
{
    return wire(setup_help, WIRING_ADD, argc, argv);
}

int verb_uninstall(int argc, char **argv)
{
    return wire(uninstall_help, WIRING_REMOVE, argc, argv);
}
