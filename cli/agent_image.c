#include "cli/agent_image.h"

#include <unistd.h>

#include "cli/base.h"
#include "cli/recipe.h"
#include "rvf/base.h"
#include "rvf/loan.h"
#include "support/file.h"
#include "support/home.h"

#define AGENT_FOLDER "agents"
#define SHORT_DIGEST 16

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
    if (!key_list_add_arguments(&keys, &arguments, error))
        return false;
    if (keys.count > 0)
        return base_open_signed(base, options->base, keys.keys, keys.count, error);
    return base_open(base, options->base, error);
}

static bool provide_base(const char *choice, struct error *error)
{
    AUTO_FREE char *installed = base_path(choice, error);
    return installed && (!recipe_exists(RECIPE_BASE, choice) || access(installed, F_OK) == 0 ||
                         build_base(choice, error));
}

/* It declares every class, since its publisher is the operator, whose grants alone should count. */
static bool build_agent(const char *name, const struct container *base, const char *folder,
                        const char *path, struct error *error)
{
    AUTO_FD int lock = recipe_lock(folder, error);
    if (lock < 0 || access(path, F_OK) == 0)
        return lock >= 0;
    AUTO_MANIFEST struct manifest manifest = {
        .name = name,
        .run = {.user = "root",
                .guest = "linux",
                .base_name = base->manifest.name,
                .base_identity = base->image.identity},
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

static bool provide_agent(struct agent_image *image, const char *name, struct error *error)
{
    AUTO_FREE char *folder = home_prepare(AGENT_FOLDER, error);
    if (!folder)
        return false;
    image->path = agent_path(name, &image->base.image.identity, folder);
    if (access(image->path, F_OK) == 0)
        return true;
    if (isatty(STDERR_FILENO))
        cli_line(stderr, "rvm: building the container for %s, once", name);
    return build_agent(name, &image->base, folder, image->path, error);
}

void agent_image_release(struct agent_image *image)
{
    container_release(&image->base);
    container_release(&image->agent);
    memory_release(&image->path);
}

bool agent_image_prepare(struct agent_image *image, const char *name, struct run_options *options,
                         struct error *error)
{
    if (!options->private_memory)
        loans_enable();
    if (!recipe_check(RECIPE_AGENT, name, error) || !provide_base(options->base, error) ||
        !open_base(&image->base, options, error) || !provide_agent(image, name, error) ||
        !container_load(&image->agent, image->path, error))
        return false;
    if (!options->has_identity)
        options->identity = image->agent.image.identity;
    options->has_identity = true;
    options->container = image->path;
    options->loaded_agent = &image->agent;
    options->verified_base = &image->base;
    return true;
}
