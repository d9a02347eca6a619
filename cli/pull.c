/* rvm pull */
#include "cli/command.h"
#include "supply/pointer.h"
#include "supply/registry/catalog.h"
#include "supply/registry/object.h"

static const char help[] =
    "Usage: rvm pull PUBLISHER/NAME[@VERSION] | sha256:HEX | FILE.rvf | POINTER [--registry "
    "DIR|URL]\n"
    "       rvm pull --list [--registry DIR|URL]\n\n"
    "Fetches a container, its base and its chain of custody into this host's cache. Checks the\n"
    "release, its publisher, and the registry's log against what was last seen there. Refuses\n"
    "what is revoked or rolled back. With no version, it takes the highest. Given a file, it\n"
    "finds that file's release, as is needed for a registry of rvforge's.\n\n"
    "  --registry DIR|URL    default: $RVM_REGISTRY, else where it was last pulled from, else\n"
    "                        ~/.rvforge/registry\n"
    "  --key PUB             a publisher to accept; may be repeated (default: 'rvm trust')\n"
    "  --list                show every release in the log, whoever signed it\n";

struct settings {
    const char *registry;
    struct string_list keys;
    bool list;
};

static bool list(struct invocation *invocation, const char *registry, struct error *error)
{
    AUTO_FREE char *place = source_choose(registry, NULL, error);
    AUTO_SOURCE struct source source = {0};
    AUTO_CATALOG struct catalog catalog = {0};
    if (!place || !source_open(&source, place, error) || !catalog_read(&catalog, &source, error))
        return false;
    json_add_string(invocation->data, "registry", source.place);
    cJSON *releases = json_add_array(invocation->data, "releases");
    for (size_t i = 0; i < catalog.count; i++) {
        const struct release *release = &catalog.releases[i];
        struct digest_text identity = digest_name(&release->container.digest);
        cJSON *item = json_add_object(releases, NULL);
        json_add_string(item, "name", release->name);
        json_add_string(item, "version", release->version);
        json_add_string(item, "rvfIdentity", identity.text);
        json_add_u64(item, "rvfSize", release->container.size);
        json_add_string(item, "keyId", key_id(&release->key).text);
        json_add_string(item, "revoked", release->revoked);
        command_say(invocation, "%s@%s%s%s", release->name, release->version,
                    release->revoked ? "  revoked: " : "", release->revoked ?: "");
        command_say(invocation, "  identity   %s", identity.text);
        command_say(invocation, "  signed by  %s", key_id(&release->key).text);
    }
    for (size_t i = 0; i < catalog.unread_count; i++)
        json_add_string(invocation->warnings, NULL, catalog.unread[i].why);
    if (catalog.count == 0)
        command_say(invocation, "%s has no releases.", source.place);
    return true;
}

static void report(struct invocation *invocation, const struct pulled *pulled)
{
    cJSON *data = invocation->data;
    json_add_string(data, "path", pulled->path);
    json_add_string(data, "registry", pulled->registry);
    json_add_string(data, "name", pulled->name);
    json_add_string(data, "version", pulled->version);
    json_add_string(data, "rvfIdentity", digest_name(&pulled->identity).text);
    json_add_string(data, "keyId", key_id(&pulled->publisher).text);
    json_add_string(data, "releaseId", digest_name(&pulled->release_id).text);
    json_add_u64(json_add_object(data, "logEntry"), "index", pulled->index);
    json_add(data, "treeHead", head_to_json(&pulled->head));
    json_add_bool(data, "cached", pulled->was_cached);
    json_add_string(data, "installedBase", pulled->base_path);

    command_say(invocation, "%s %s@%s from %s", pulled->was_cached ? "Up to date:" : "Pulled",
                pulled->name, pulled->version, pulled->registry);
    command_say(invocation, "  identity   %s", digest_name(&pulled->identity).text);
    command_say(invocation, "  signed by  %s", key_id(&pulled->publisher).text);
    command_say(invocation, "  log        size %ju, root %s", (uintmax_t)pulled->head.size,
                digest_name(&pulled->head.root).text);
    command_say(invocation, "  file       %s", pulled->path);
    if (pulled->base_path)
        command_say(invocation, "  base       %s", pulled->base_path);
}

static bool run(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    bool has_operand = invocation->operands.count > 0;
    if (settings->list ? has_operand || settings->keys.count > 0 : !has_operand)
        return fail(error, ERROR_USAGE, "give what to pull, or --list; see 'rvm pull --help'");
    if (settings->list)
        return list(invocation, settings->registry, error);

    AUTO_KEY_LIST struct key_list keys = {0};
    if (!key_list_add_arguments(&keys, &settings->keys, error))
        return false;
    struct wish wish = {.registry = settings->registry, .keys = &keys};
    AUTO_PULLED struct pulled pulled = {0};
    if (!pull_operand(&pulled, invocation->operands.items[0], wish, error))
        return false;
    report(invocation, &pulled);
    return true;
}

int verb_pull(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"registry", .value = &settings.registry},
                {"key", .values = &settings.keys},
                {"list", .flag = &settings.list},
            },
        .max_operands = 1,
        .run = run,
    };
    int status = command_main(&command, &settings, argc, argv);
    string_list_release(&settings.keys);
    return status;
}
