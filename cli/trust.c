/* rvm trust: the publishers whose containers run without --key. */
#include "rvf/trust.h"

#include <string.h>

#include "cli/command.h"

static const char help[] =
    "Usage: rvm trust add NAME PUB [--for PATTERN]...\n"
    "       rvm trust list\n"
    "       rvm trust remove NAME\n\n"
    "Keeps the publishers whose containers run here without --key. NAME is your own label. PUB is\n"
    "a public key, or a file that holds one.\n\n"
    "  --for PATTERN         only for agents that match: 'acme/*' is PUBLISHER/NAME, 'lint-*' "
    "NAME\n";

static void show(struct invocation *invocation, cJSON *array, const struct trusted *entry)
{
    cJSON *item = json_add_object(array, NULL);
    json_add_string(item, "name", entry->name);
    json_add_string(item, "keyId", key_id(&entry->key).text);
    json_add_string(item, "publicKey", key_hex(&entry->key).text);
    string_list_to_json(item, "for", &entry->patterns);

    AUTO_BUFFER struct buffer scope = {0};
    for (size_t i = 0; i < entry->patterns.count; i++)
        buffer_put_format(&scope, "%s%s", i ? ", " : "", entry->patterns.items[i]);
    command_say(invocation, "%-16s %s  for %s", entry->name, key_id(&entry->key).text,
                scope.length ? buffer_string(&scope) : "any agent");
}

static bool add(struct invocation *invocation, const struct string_list *patterns,
                struct error *error)
{
    const char *name = invocation->operands.items[1];
    AUTO_KEY_LIST struct key_list keys = {0};
    if (!key_list_add_argument(&keys, invocation->operands.items[2], error) ||
        !trust_add(name, &keys, patterns, error))
        return false;
    cJSON *array = json_add_array(invocation->data, "publishers");
    for (size_t i = 0; i < keys.count; i++)
        show(invocation, array, &(struct trusted){name, keys.keys[i], *patterns});
    return true;
}

static bool list(struct invocation *invocation, struct error *error)
{
    AUTO_TRUST struct trust_store store = {0};
    if (!trust_read(&store, error))
        return false;
    cJSON *array = json_add_array(invocation->data, "publishers");
    for (size_t i = 0; i < store.count; i++)
        show(invocation, array, &store.entries[i]);
    if (store.count == 0)
        command_say(invocation, "No publisher is trusted. 'rvm trust add NAME PUB' adds one.");
    return true;
}

static bool remove_named(struct invocation *invocation, struct error *error)
{
    const char *name = invocation->operands.items[1];
    if (!trust_remove(name, error))
        return false;
    json_add_string(invocation->data, "removed", name);
    command_say(invocation, "Removed %s", name);
    return true;
}

static bool is_action(const struct string_list *operands, const char *action, size_t arguments)
{
    return strcmp(operands->items[0], action) == 0 && operands->count == 1 + arguments;
}

static bool trust(struct invocation *invocation, void *argument, struct error *error)
{
    const struct string_list *patterns = argument;
    if (is_action(&invocation->operands, "add", 2))
        return add(invocation, patterns, error);
    if (is_action(&invocation->operands, "list", 0) && patterns->count == 0)
        return list(invocation, error);
    if (is_action(&invocation->operands, "remove", 1) && patterns->count == 0)
        return remove_named(invocation, error);
    return fail(error, ERROR_USAGE,
                "expected 'add NAME PUB [--for PATTERN]', 'list' or 'remove NAME'; see 'rvm trust "
                "--help'");
}

int verb_trust(int argc, char **argv)
{
    AUTO_STRING_LIST struct string_list patterns = {0};
    const struct command command = {
        .help = help,
        .options = {{"for", .values = &patterns}},
        .min_operands = 1,
        .max_operands = 3,
        .run = trust,
    };
    return command_main(&command, &patterns, argc, argv);
}
