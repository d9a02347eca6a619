/* rvm packs: which of the built-in packs apply to agents on this host. */
#include "cli/command.h"
#include "guard/host_policy.h"

static const char help[] =
    "Usage: rvm packs [list] [--json]\n"
    "       rvm packs enable NAME...\n"
    "       rvm packs disable NAME...\n"
    "\n"
    "Lists or switches the packs of forbids that hooks and 'rvm explain COMMAND' apply.\n"
    "A partition has them all, whatever is chosen here, unless it is run with --no-pack NAME.\n"
    "'rvm policy show' lists their rules.\n";

static bool list(struct invocation *invocation, struct error *error)
{
    AUTO_JSON cJSON *switches = host_packs_read(error);
    cJSON *array = json_add_array(invocation->data, "packs");
    for (const struct pack *pack = pack_list; switches && pack->name; pack++) {
        bool is_on = host_pack_is_on(switches, pack);
        cJSON *entry = json_add_object(array, NULL);
        json_add_string(entry, "name", pack->name);
        json_add_bool(entry, "enabled", is_on);
        json_add_bool(entry, "default", pack_traits(pack)->is_for_hosts);
        json_add_string(entry, "forbids", pack_traits(pack)->summary);
        command_say(invocation, "%-17s%-10s%s", pack->name, is_on ? "enabled" : "disabled",
                    pack_traits(pack)->summary);
    }
    return switches != NULL;
}

static bool run(struct invocation *invocation, void *settings, struct error *error)
{
    (void)settings;
    const struct string_list *operands = &invocation->operands;
    const char *action = operands->count > 0 ? operands->items[0] : "list";
    bool enables = !strcmp(action, "enable");
    if (operands->count > 1 && (enables || !strcmp(action, "disable")))
        return host_packs_switch(&operands->items[1], operands->count - 1, enables, error) &&
               list(invocation, error);
    if (operands->count <= 1 && !strcmp(action, "list"))
        return list(invocation, error);
    return fail(error, ERROR_USAGE,
                "expected 'list', 'enable NAME' or 'disable NAME'; see 'rvm packs --help'");
}

int verb_packs(int argc, char **argv)
{
    const struct command command = {.help = help, .max_operands = SIZE_MAX, .run = run};
    return command_main(&command, NULL, argc, argv);
}
