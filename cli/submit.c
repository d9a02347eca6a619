/* rvm submit */
#include "supply/registry/submit.h"

#include "cli/command.h"
#include "rvf/base.h"
#include "rvf/project.h"
#include "supply/registry/object.h"

static const char help[] =
    "Usage: rvm submit FILE.rvf [--registry DIR]\n"
    "       rvm submit --revoke PUBLISHER/NAME@VERSION [--reason TEXT] [--registry DIR]\n\n"
    "Publishes a signed release to a registry and its transparency log, with the container's\n"
    "chain of custody and its base. A registry is a folder, which any static web server can\n"
    "serve. A release never changes, but its key can revoke it.\n\n"
    "  --registry DIR        made if need be (default: $RVM_REGISTRY, else ~/.rvforge/registry)\n"
    "  --project FILE        instead of " PROJECT_FILE "\n"
    "  --key-file FILE       the key that signed the container (default: this project's)\n"
    "  --base FILE|NAME      where the container's base is, if it is not installed\n"
    "  --no-base             leave the base out; operators must then have it installed\n"
    "  --yes                 accepted as in rvforge; nothing is asked\n";

struct settings {
    const char *registry;
    const char *project;
    const char *key_file;
    const char *base;
    const char *revoke;
    const char *reason;
    bool no_base;
    bool yes;
};

static bool read_key(const struct settings *settings, struct signing_key *key, struct error *error)
{
    AUTO_PROJECT struct project project = {0};
    if (!settings->key_file && !project_read(&project, settings->project, error))
        return false;
    if (key_file_read(settings->key_file ?: project.key_file, key, error))
        return true;
    error->kind = ERROR_KEY;
    return fail_advising(error, "pass the publisher's key with --key-file FILE");
}

static void report(struct invocation *invocation, const struct desk *desk,
                   const struct submitted *submitted)
{
    const struct release *release = submitted->release;
    const struct release *predecessor = submitted->predecessor;
    struct checkpoint head = checkpoint_of(&desk->catalog.own.tree);
    cJSON *data = invocation->data;
    json_add_string(data, "registryDir", desk->source.place);
    json_add_string(data, "name", release->name);
    json_add_string(data, "version", release->version);
    json_add_string(data, "rvfIdentity", digest_name(&release->container.digest).text);
    json_add_string(data, "keyId", key_id(&release->key).text);
    json_add_string(data, "releaseId", digest_name(&release->id).text);
    json_add_bool(data, "changed", !submitted->was_there);
    json_add(data, "treeHead", head_to_json(&head));
    if (!release->revoked) {
        json_add_string(data, "predecessor",
                        predecessor ? digest_name(&predecessor->id).text : NULL);
        json_add_string(data, "receiptId",
                        submitted->was_there ? NULL : digest_name(&submitted->link).text);
        cJSON *entry = json_add_object(data, "logEntry");
        json_add_u64(entry, "index", release->index);
        json_add_string(entry, "object", digest_name(&release->id).text);
        json_add_string(entry, "objectType", "release");
    }

    const char *done = release->revoked ? "Revoked" : "Published";
    const char *done_before = release->revoked ? "Already revoked:" : "Already published:";
    command_say(invocation, "%s %s@%s in %s", submitted->was_there ? done_before : done,
                release->name, release->version, desk->source.place);
    command_say(invocation, "  identity   %s", digest_name(&release->container.digest).text);
    command_say(invocation, "  signed by  %s", key_id(&release->key).text);
    command_say(invocation, "  log        size %ju, root %s", (uintmax_t)head.size,
                digest_name(&head.root).text);
}

static bool open_container(struct container *container, const char *path,
                           const struct signing_key *key, struct error *error)
{
    if (!container_map(container, path, error) ||
        !container_audit(container, KEY_LIST_OF(&key->public_key), true, error))
        return false;
    return container->is_agent ||
           fail(error, ERROR_MANIFEST, "%s describes no agent, so it has no name to release", path);
}

static bool publish(struct invocation *invocation, const struct settings *settings,
                    const char *place, const struct signing_key *key, struct error *error)
{
    AUTO_CONTAINER struct container container = {0};
    AUTO_CONTAINER struct container base = {0};
    if (!open_container(&container, invocation->operands.items[0], key, error))
        return false;
    bool has_base = container.manifest.run.base_name && !settings->no_base;
    if (settings->base && !has_base)
        return fail(error, ERROR_USAGE, "this release carries no base; leave out --base");
    if (has_base && !base_load(&base, &container, settings->base, &(struct acceptance){0}, error))
        return false;
    AUTO_DESK struct desk desk = {0};
    struct submitted submitted;
    if (!submit(&desk, place, &container, has_base ? &base : NULL, key, &submitted, error))
        return false;
    report(invocation, &desk, &submitted);
    return true;
}

static bool withdraw(struct invocation *invocation, const struct settings *settings,
                     const char *place, const struct signing_key *key, struct error *error)
{
    AUTO_REFERENCE struct reference reference = {0};
    AUTO_DESK struct desk desk = {0};
    struct submitted submitted;
    if (!reference_parse(&reference, settings->revoke, error) ||
        !submit_revocation(&desk, place, &reference, settings->reason ?: "no reason given", key,
                           &submitted, error))
        return false;
    report(invocation, &desk, &submitted);
    return true;
}

static bool run(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    bool has_file = invocation->operands.count > 0;
    if (settings->revoke ? has_file || settings->base || settings->no_base
                         : !has_file || settings->reason)
        return fail(
            error, ERROR_USAGE,
            "give a container to publish, or --revoke and a release; see 'rvm submit --help'");
    AUTO_KEY struct signing_key key = {0};
    AUTO_FREE char *place = source_choose(settings->registry, NULL, error);
    return place && read_key(settings, &key, error) &&
           (has_file ? publish : withdraw)(invocation, settings, place, &key, error);
}

int verb_submit(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"registry", .value = &settings.registry},
                {"project", .value = &settings.project},
                {"key-file", .value = &settings.key_file},
                {"base", .value = &settings.base},
                {"no-base", .flag = &settings.no_base},
                {"revoke", .value = &settings.revoke},
                {"reason", .value = &settings.reason},
                {"yes", .flag = &settings.yes},
            },
        .max_operands = 1,
        .run = run,
    };
    return command_main(&command, &settings, argc, argv);
}
