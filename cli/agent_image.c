#include "cli/agent_image.h"

#include <unistd.h>

#include "cli/base.h"
#include "cli/recipe.h"
#include "rvf/base.h"
#include "support/file.h"
#include "support/home.h"

#define AGENT_FOLDER "agents"
#define SHORT_DIGEST 16

/* What an agent's manifest says of its base. */
struct base_name {
    char *hint;
    struct digest identity;
};

static void base_name_release(struct base_name *name)
{
    memory_release(&name->hint);
}

static void show_warnings(const cJSON *warnings)
{
    const cJSON *warning;
    cJSON_ArrayForEach (warning, warnings)
        cli_line(stderr, "rvm: %s", warning->valuestring);
}

static bool build_base(const char *name, struct error *error)
{
    cli_line(stderr, "rvm: building the %s base, once", name);
    AUTO_JSON cJSON *data = json_new_object();
    AUTO_JSON cJSON *warnings = json_new_array();
    struct invocation unseen = {.data = data, .warnings = warnings, .quiet = true};
    bool built = base_build(&unseen, name, error);
    show_warnings(warnings);
    return built;
}

/* The container is our own work, so the base is all that the operator's keys can speak for. */
static bool open_base(struct container *base, struct run_options *options, struct error *error)
{
    AUTO_STRING_LIST struct string_list arguments = TAKE(options->keys);
    AUTO_KEY_LIST struct key_list keys = {0};
    for (size_t i = 0; i < arguments.count; i++) {
        if (!key_list_add_argument(&keys, arguments.items[i], error))
            return false;
    }
    if (keys.count > 0)
        return base_open_signed(base, options->base, keys.keys, keys.count, error);
    return base_open(base, options->base, error);
}

static bool identify_base(struct run_options *options, struct base_name *name, struct error *error)
{
    AUTO_FREE char *installed = base_path(options->base, error);
    if (!installed || (recipe_exists(RECIPE_BASE, options->base) && access(installed, F_OK) < 0 &&
                       !build_base(options->base, error)))
        return false;
    AUTO_CONTAINER struct container base = {0};
    if (!open_base(&base, options, error))
        return false;
    name->identity = base.image.identity;
    name->hint = string_copy(base.manifest.name);
    return true;
}

/* It declares every class, since its publisher is the operator, whose grants alone should count. */
static bool build_agent(const char *name, const struct base_name *base, const char *folder,
                        const char *path, struct error *error)
{
    AUTO_FD int lock = recipe_lock(folder, error);
    if (lock < 0 || access(path, F_OK) == 0)
        return lock >= 0;
    AUTO_MANIFEST struct manifest manifest = {
        .name = name,
        .run = {.user = "root",
                .guest = "linux",
                .base_name = base->hint,
                .base_identity = base->identity},
    };
    for (enum capability_class class = 0; class < CLASS_COUNT; class ++)
        manifest.classes.has[class] = true;
    AUTO_FREE char *entry = string_format("/opt/%s/start", name);
    string_list_add(&manifest.run.entry, entry);

    AUTO_WRITER struct writer writer = {0};
    AUTO_JSON cJSON *warnings = json_new_array();
    bool packed = recipe_pack(RECIPE_AGENT, folder, &manifest, &writer, warnings, error);
    show_warnings(warnings);
    return packed &&
           file_publish(path, buffer_span(&writer.file), 0644, FILE_REPLACE_EXISTING, error);
}

/* Named for all that it is made of, so that a newer recipe or base gets a container of its own. */
static char *agent_path(const char *name, const struct digest *base, const char *folder)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of(base->bytes, sizeof base->bytes));
    recipe_hash(RECIPE_AGENT, name, &hasher);
    struct digest inputs = hasher_digest(&hasher);
    return string_format("%s/%s-%.*s.rvf", folder, name, SHORT_DIGEST, digest_hex(&inputs).text);
}

static bool pin(const char *path, struct run_options *options, struct error *error)
{
    if (options->has_identity)
        return true;
    AUTO_CONTAINER struct container agent = {0};
    if (!container_load(&agent, path, error))
        return false;
    options->identity = agent.image.identity;
    options->has_identity = true;
    return true;
}

char *agent_image_prepare(const char *name, struct run_options *options, struct error *error)
{
    AUTO(base_name_release) struct base_name base = {0};
    if (!recipe_check(RECIPE_AGENT, name, error) || !identify_base(options, &base, error))
        return NULL;
    AUTO_FREE char *folder = home_prepare(AGENT_FOLDER, error);
    if (!folder)
        return NULL;
    AUTO_FREE char *path = agent_path(name, &base.identity, folder);
    if (access(path, F_OK) < 0) {
        if (isatty(STDERR_FILENO))
            cli_line(stderr, "rvm: building the container for %s, once", name);
        if (!build_agent(name, &base, folder, path, error))
            return NULL;
    }
    return pin(path, options, error) ? TAKE(path) : NULL;
}
