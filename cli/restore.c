/* rvm restore: go on from a snapshot, in a new partition. */
#include <unistd.h>

#include "cli/run.h"
#include "partition/origin.h"
#include "partition/snapshot_file.h"

static const char help[] =
    "Usage: rvm restore FILE [--container FILE.rvf] [options]\n"
    "\n"
    "Verifies what 'rvm checkpoint' saved on this host, and lets the agent go on from there in\n"
    "a new partition, with a new report and log. A second restore of one snapshot is a fork.\n"
    "\n"
    "The options are those of 'rvm run', but the arguments, environment and machine are the\n"
    "snapshot's. It has only the grants and policy that are given here. What it has spent of its\n"
    "quotas stays spent, and their limits stay unless --quota gives others.\n"
    "\n"
    "  --container FILE.rvf   where the container is, if it has been moved\n"
    "\n"
    "Exit status: as for 'rvm run'.\n";

/* What the launch borrows. */
struct restoration {
    const char *container;
    struct snapshot snapshot;
    struct log_position log;
    struct ledger_entry entry;
    cJSON *details;
    struct origin origin;
    struct error unusable;
};

static void restoration_release(struct restoration *restoration)
{
    origin_release(&restoration->origin);
    json_release(&restoration->details);
    ledger_release(&restoration->entry);
    snapshot_release(&restoration->snapshot);
}

/* Only now, so that a launch that is refused does not make the next one a fork. */
static bool count(struct origin *origin, struct error *error)
{
    return snapshot_entry_count(&CONTAINER_OF(origin, struct restoration, origin)->entry, error);
}

static bool find_files(const struct restoration *from, struct run_options *options,
                       struct error *error)
{
    const char *container = from->snapshot.container_path;
    const char *base = from->snapshot.base_path;
    if (!options->base && base && access(base, F_OK) == 0)
        options->base = base;
    options->container = from->container ? from->container : container;
    return from->container || (container && access(container, F_OK) == 0) ||
           fail(error, ERROR_NOT_FOUND,
                "the snapshot's container is not at %s; pass --container with the file whose "
                "identity is %s",
                container ? container : "any known path",
                digest_name(&from->snapshot.artifact).text);
}

static bool load(struct restoration *from, const char *path, struct run_options *options,
                 struct error *error)
{
    struct snapshot_standing standing;
    if (!snapshot_file_read(path, &from->snapshot, &from->log, error) ||
        !find_files(from, options, error) ||
        !snapshot_entry_open(&from->entry, &from->snapshot, &from->log, &standing, error))
        return false;
    from->details = json_new_object();
    position_add(from->details, "log", &from->log);
    json_add_u64(from->details, "earlier_restores", standing.restores);
    if (standing.is_superseded)
        position_add(from->details, "superseded_by", &standing.head);
    from->origin = (struct origin){
        .snapshot = &from->snapshot,
        .is_fork = standing.restores > 0 || standing.is_superseded,
        .details = from->details,
        .admit = count,
    };
    return true;
}

static bool choose(void *owner, const struct invocation *invocation, const struct settings *flags,
                   struct run_options *options, struct error *error)
{
    struct restoration *from = owner;
    if (invocation->operands.count == 0)
        return fail(error, ERROR_USAGE, "name the snapshot to restore; see 'rvm restore --help'");
    if (load(from, invocation->operands.items[0], options, &from->unusable))
        return origin_adopt(&from->origin, options, flags, error);
    options->refusal = &from->unusable;
    options->refusal_reason = "snapshot";
    return true;
}

int verb_restore(int argc, char **argv)
{
    AUTO(restoration_release) struct restoration restoration = {0};
    const struct command command = {
        .help = help,
        .options = {{"container", .value = &restoration.container}},
        .max_operands = 1,
        .keeps_trailing = true,
    };
    return run_main(&command, choose, &restoration, argc, argv);
}
