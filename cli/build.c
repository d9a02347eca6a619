/* rvm build: installable bundles of a container. */
#include "supply/bundle/build.h"

#include <stdlib.h>
#include <strings.h>

#include "cli/command.h"
#include "rvf/project.h"
#include "supply/registry/source.h"

#define DEFAULT_CONTAINER "agent.rvf"
#define DEFAULT_OUT "forge-out"

static const char help[] =
    "Usage: rvm build [FILE.rvf] [TARGET...] [options]\n\n"
    "Makes an installable bundle of a container for each target, with a signature, an inventory\n"
    "and provenance. Runs nothing. The targets are deb, tar and oci; by default, all three.\n\n"
    "  --out DIR             default: " DEFAULT_OUT "\n"
    "  --mode embedded|thin  carry the container (the default), or a signed pointer to it\n"
    "  --registry DIR|URL    where a thin bundle finds the container: see 'rvm submit'\n"
    "  --base FILE|NAME      where the container's base is, if it is not installed\n"
    "  --package NAME        the package's and its command's name; default: rvm-agent-NAME\n"
    "  --key-file FILE       the key that signed the container; default: " PROJECT_KEY_FILE "\n"
    "  --allow-unsigned      accept a container that no one has signed\n"
    "  --force               replace an earlier build in DIR\n";

struct settings {
    struct build_order order;
    const char *mode;
};

/* As in rvforge, the container may be left out, and is told from a target by its look. */
static bool read_operands(const struct string_list *operands, struct build_order *order,
                          struct error *error)
{
    bool is_named = operands->count > 0 && strpbrk(operands->items[0], "./");
    order->container = is_named ? operands->items[0] : DEFAULT_CONTAINER;
    AUTO_STRING_LIST struct string_list words = {0};
    for (size_t i = is_named; i < operands->count; i++)
        string_list_add(&words, operands->items[i]);
    return targets_choose(&words, order->targets, error);
}

static bool read_mode(const char *mode, struct build_order *order, struct error *error)
{
    order->is_thin = mode && strcasecmp(mode, "thin") == 0;
    if (mode && !order->is_thin && strcasecmp(mode, "embedded") != 0)
        return fail(error, ERROR_USAGE, "--mode %s: use embedded or thin", mode);
    return order->is_thin || !order->registry ||
           fail(error, ERROR_USAGE, "--registry is where a pointer leads; add --mode thin");
}

/* A pointer is read from any folder, and by anyone. */
static char *publishable(const char *registry, struct error *error)
{
    if (source_is_url(registry))
        return source_check_url(registry, error) ? string_copy(registry) : NULL;
    AUTO_FREE char *here = *registry == '/' ? NULL : realpath(".", NULL);
    return here ? string_format("%s/%s", here, registry) : string_copy(registry);
}

static void say(const struct invocation *invocation, const struct build_order *order)
{
    const cJSON *data = invocation->data;
    command_say(invocation, "Built %s (%s)", order->out, json_get_string(data, "packaging"));
    command_say(invocation, "  identity   %s", json_get_string(data, "identity"));
    command_say(invocation, "  signed by  %s", json_get_string(data, "keyId"));
    const cJSON *bundle;
    cJSON_ArrayForEach (bundle, json_get(data, "bundles")) {
        bool is_layout = json_string_is(bundle, "target", "oci");
        command_say(invocation, "  %-11s%s/%s", json_get_string(bundle, "target"), order->out,
                    is_layout ? "bundles/oci" : json_get_string(bundle, "path"));
    }
}

static bool build(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    struct build_order order = settings->order;
    if (!read_operands(&invocation->operands, &order, error) ||
        !read_mode(settings->mode, &order, error))
        return false;
    AUTO_FREE char *registry = order.registry ? publishable(order.registry, error) : NULL;
    AUTO_PROJECT struct project project = {0};
    if ((order.registry && !registry) || (!order.key_file && !project_read(&project, NULL, error)))
        return false;
    AUTO_KEY struct signing_key key = {0};
    order.key = &key;
    order.key_file = order.key_file ?: project.key_file;
    order.registry = registry;
    order.out = order.out ?: DEFAULT_OUT;
    if (!key_file_read(order.key_file, &key, error)) {
        error->kind = ERROR_KEY;
        return fail_advising(error,
                             "a build is signed by the container's publisher: see --key-file");
    }
    if (order.is_thin && !registry)
        json_add_string(invocation->warnings, NULL,
                        "the pointer names no --registry, so whoever runs it must name one");
    if (!build_bundles(&order, invocation->data, invocation->warnings, error))
        return false;
    say(invocation, &order);
    return true;
}

int verb_build(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"out", .value = &settings.order.out},
                {"mode", .value = &settings.mode},
                {"registry", .value = &settings.order.registry},
                {"base", .value = &settings.order.base},
                {"package", .value = &settings.order.package},
                {"key-file", .value = &settings.order.key_file},
                {"allow-unsigned", .flag = &settings.order.allow_unsigned},
                {"force", .flag = &settings.order.force},
            },
        .max_operands = SIZE_MAX,
        .run = build,
    };
    return command_main(&command, &settings, argc, argv);
}
