#include "cli/base.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/recipe.h"
#include "rvf/base.h"
#include "support/file.h"
#include "support/home.h"

#define SHORT_IDENTITY 12
#define NODE_ENTRY "/usr/lib/rvm/start" /* for a container that has none */

static const char help[] =
    "Usage: rvm base list\n"
    "       rvm base build busybox|python|node|toolset\n\n"
    "A base is a runtime that agents stand on: see 'rvm create --base'. 'build' makes one from\n"
    "Debian 12's packages, which it fetches with apt-get, and installs it. It needs no root.\n"
    "The base that it replaces stays installed, for the agents that were signed on it.\n\n";

/* Gives the base at `path` a second name, under which a launch still finds it by its identity. */
static bool keep_older(const char *folder, const char *name, const char *path,
                       const struct digest *newer, struct error *error)
{
    AUTO_CONTAINER struct container older = {0};
    if (!container_load(&older, path, error))
        return error->system_code == ENOENT || fail_advising(error, "move it away");
    if (digest_equal(&older.image.identity, newer))
        return true;
    AUTO_FREE char *kept = string_format("%s/%s-%.*s" BASE_EXTENSION, folder, name, SHORT_IDENTITY,
                                         digest_hex(&older.image.identity).text);
    return link(path, kept) == 0 || errno == EEXIST ||
           fail_errno(error, "cannot keep the older base as %s", kept);
}

bool base_build(struct invocation *invocation, const char *name, struct error *error)
{
    if (!recipe_check(RECIPE_BASE, name, error))
        return false;
    AUTO_FREE char *folder = home_prepare(BASE_FOLDER, error);
    AUTO_FD int lock = folder ? recipe_lock(folder, error) : -1;
    AUTO_MANIFEST struct manifest manifest = {.name = name};
    if (strcmp(name, "node") == 0)
        string_list_add(&manifest.run.entry, NODE_ENTRY);
    AUTO_WRITER struct writer writer = {0};
    if (lock < 0 ||
        !recipe_pack(RECIPE_BASE, folder, &manifest, &writer, invocation->warnings, error))
        return false;

    AUTO_FREE char *path = string_format("%s/%s" BASE_EXTENSION, folder, name);
    struct digest identity = digest_of(buffer_span(&writer.file));
    if (!keep_older(folder, name, path, &identity, error) ||
        !file_publish(path, buffer_span(&writer.file), 0644, FILE_REPLACE_EXISTING, error))
        return false;
    json_add_string(invocation->data, "name", name);
    json_add_string(invocation->data, "path", path);
    json_add_u64(invocation->data, "size", writer.file.length);
    json_add_string(invocation->data, "identity", digest_name(&identity).text);
    command_say(invocation, "Installed %s (%zu bytes)", path, writer.file.length);
    command_say(invocation, "  identity  %s", digest_name(&identity).text);
    return true;
}

static void list_one(struct invocation *invocation, cJSON *bases, const cJSON *installed)
{
    AUTO_CONTAINER struct container base = {0};
    struct error error;
    if (!base_open(&base, json_get_string(installed, "path"), &error)) {
        json_add_string(invocation->warnings, NULL, error.text);
        return;
    }
    struct digest_text identity = digest_name(&base.image.identity);
    cJSON *item = json_add(bases, NULL, cJSON_Duplicate(installed, true));
    json_add_u64(item, "size", base.image.bytes.length);
    json_add_string(item, "identity", identity.text);
    command_say(invocation, "%-20s %4zu MiB  %s%s", json_get_string(item, "name"),
                (size_t)align_up(base.image.bytes.length, MIB) / MIB, identity.text,
                cJSON_IsTrue(json_get(item, "shipped")) ? "  shipped with rvm" : "");
}

static bool list(struct invocation *invocation, struct error *error)
{
    AUTO_JSON cJSON *installed = json_new_array();
    if (!base_list(installed, error))
        return false;
    cJSON *bases = json_add_array(invocation->data, "bases");
    for (const cJSON *item = installed->child; item; item = item->next)
        list_one(invocation, bases, item);
    if (!bases->child)
        command_say(invocation, "No base is installed; see 'rvm base --help'.");
    return true;
}

static bool run(struct invocation *invocation, void *settings, struct error *error)
{
    (void)settings;
    const struct string_list *words = &invocation->operands;
    if (words->count == 1 && strcmp(words->items[0], "list") == 0)
        return list(invocation, error);
    if (words->count != 2 || strcmp(words->items[0], "build") != 0)
        return fail(error, ERROR_USAGE, "expected 'list' or 'build NAME'; see 'rvm base --help'");
    return base_build(invocation, words->items[1], error);
}

int verb_base(int argc, char **argv)
{
    const struct command command = {.help = help, .max_operands = 2, .run = run};
    return command_main(&command, NULL, argc, argv);
}
