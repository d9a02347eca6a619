#include "partition/origin.h"

#include <stdlib.h>

#include "partition/partition.h"
#include "rvf/user.h"

void origin_release(struct origin *origin)
{
    image_release(&origin->container);
    image_release(&origin->base);
}

static bool differs(const char *given, const char *settled)
{
    return given && (!settled || strcmp(given, settled) != 0);
}

static bool changes_environment(const struct environment *given, const struct string_list *settled)
{
    for (size_t i = 0; i < given->count; i++) {
        if (!string_list_has(settled, given->items[i]))
            return true;
    }
    return false;
}

/* One that only repeats the snapshot's own is let through, so that one config serves for both. */
static enum run_option first_conflict(const struct origin *origin,
                                      const struct run_options *options,
                                      const struct settings *flags)
{
    const struct snapshot *snapshot = origin->snapshot;
    bool is_lent = origin->container.bytes.data;
    AUTO_FREE char *base = options->base ? realpath(options->base, NULL) : NULL;
    const char *user = options->user && user_is_root(options->user) ? "root" : options->user;
    const bool conflicts[OPTION_COUNT] = {
        [OPTION_IDENTITY] = !digest_equal(&options->identity, &snapshot->artifact),
        [OPTION_BASE] = is_lent && (!base || differs(base, snapshot->base_path)),
        [OPTION_MEMORY] = options->memory != snapshot->memory,
        [OPTION_CPUS] = options->cpus != snapshot->cpus,
        [OPTION_ENV] = changes_environment(&options->environment, &snapshot->environment),
        [OPTION_ENV_FILE] = changes_environment(&options->environment, &snapshot->environment),
        [OPTION_WORKDIR] = differs(options->workdir, snapshot->workdir),
        [OPTION_USER] = differs(user, snapshot->user ? snapshot->user : "root"),
        [OPTION_GUEST] = differs(options->guest, snapshot->guest),
        [OPTION_TTY] = !snapshot->has_terminal,
        [OPTION_KERNEL] = true,
        [OPTION_BACKEND] = differs(options->backend, "kvm"),
    };
    enum run_option option = 0;
    while (option < OPTION_COUNT && !(conflicts[option] && options_has(options, flags, option)))
        option++;
    return option;
}

bool origin_adopt(struct origin *origin, struct run_options *options, const struct settings *flags,
                  struct error *error)
{
    const struct snapshot *snapshot = origin->snapshot;
    enum run_option conflict = first_conflict(origin, options, flags);
    if (conflict != OPTION_COUNT)
        return fail(error, ERROR_USAGE,
                    "--%s: the agent is already running, so that cannot change; leave it out",
                    option_name(conflict));
    if (options->arguments.count > 0)
        return fail(error, ERROR_USAGE,
                    "the agent is already running, so it can be given no arguments; use its "
                    "standard input");
    options->origin = origin;
    options->has_identity = true;
    options->identity = snapshot->artifact;
    /* Policy may ask who the publisher is. */
    if (options->keys.count == 0 && snapshot->publisher)
        string_list_add(&options->keys, snapshot->publisher);
    options->memory = snapshot->memory;
    options->cpus = snapshot->cpus;
    options->tty = snapshot->has_terminal;
    options->guest = snapshot->guest;
    return quotas_inherit(&options->quotas, span_of_string(snapshot->quotas), error);
}

static bool verify_lent(struct plan *plan, const struct run_options *options, struct error *error)
{
    struct origin *origin = options->origin;
    plan->agent.image = TAKE(origin->container);
    plan->agent.path = string_copy(options->container);
    AUTO_KEY_LIST struct key_list keys = {0};
    struct acceptance acceptance;
    if (!plan_acceptance(&acceptance, &keys, options, error) ||
        !container_verify(&plan->agent, &acceptance, error))
        return false;
    if (!origin->base.bytes.data)
        return true;
    plan->base.image = TAKE(origin->base);
    plan->base.path = origin->snapshot->base_path
                          ? string_copy(origin->snapshot->base_path)
                          : string_format("the base of %s", options->container);
    return container_verify(&plan->base, &(struct acceptance){.identity = &origin->snapshot->base},
                            error);
}

bool origin_verify(struct plan *plan, const struct run_options *options, struct error *error)
{
    const struct digest *base = &options->origin->snapshot->base;
    bool is_lent = options->origin->container.bytes.data;
    if (!(is_lent ? verify_lent(plan, options, error) : plan_verify(plan, options, error)))
        return false;
    return digest_equal(&plan->base.image.identity, base) ||
           fail(error, ERROR_VERIFICATION,
                "the snapshot was taken on another base; pass --base with the file whose identity "
                "is %s",
                digest_name(base).text);
}

void origin_entry(struct plan *plan, const struct origin *origin)
{
    const struct snapshot *snapshot = origin->snapshot;
    for (size_t i = 0; i < snapshot->arguments.count; i++)
        string_list_add(&plan->arguments, snapshot->arguments.items[i]);
    for (size_t i = 0; i < snapshot->environment.count; i++)
        environment_set(&plan->environment, snapshot->environment.items[i]);
    plan->signed_arguments = snapshot->signed_arguments;
    plan->workdir = snapshot->workdir;
    plan->user = snapshot->user;
}

/* The kernel that runs is the one in the snapshot's memory, whichever lies beside rvm today. */
void origin_boot(struct plan *plan, const struct run_options *options)
{
    const struct snapshot *snapshot = options->origin->snapshot;
    plan->boot = (struct boot){
        .guest = boot_choose(options, NULL),
        .origin = snapshot->kernel_origin,
        .kernel.identity = snapshot->kernel,
        .initramfs.identity = snapshot->initramfs,
    };
}

bool origin_join(struct partition *partition, struct error *error)
{
    struct origin *origin = partition->options->origin;
    return !origin || (lineage_join(&partition->lineage, &origin->snapshot->lineage,
                                    &partition->gate.quotas, &partition->loop, error) &&
                       (!origin->admit || origin->admit(origin, error)));
}

const char *origin_name(const struct origin *origin)
{
    if (!origin)
        return "boot";
    return origin->is_fork ? "fork" : "restore";
}

void origin_add(cJSON *parent, const struct origin *origin, bool with_ancestors)
{
    if (!origin)
        return;
    const struct snapshot *snapshot = origin->snapshot;
    cJSON *about = json_add(parent, "snapshot", json_copy_object(origin->details));
    json_add_string(about, "digest", digest_name(&snapshot->machine.identity).text);
    if (with_ancestors)
        json_add(about, "ancestors", snapshot_copy_ancestors(snapshot));
}
