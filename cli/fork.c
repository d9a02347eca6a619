/* rvm fork: start a copy-on-write child of a suspended partition. */
#include "partition/fork.h"

#include <errno.h>

#include "cli/cli.h"
#include "cli/remote.h"
#include "cli/run.h"
#include "partition/signals.h"

static const char help[] =
    "Usage: rvm fork ID [options]\n"
    "\n"
    "Starts a new partition that goes on from where a suspended micro partition stands. It\n"
    "shares the parent's memory until it writes to it. The parent stays suspended, and may be\n"
    "forked any number of times.\n"
    "\n"
    "The options are those of 'rvm run', but the container, arguments, environment and machine\n"
    "are the parent's. The child has only the grants and policy that are given here, and its\n"
    "own input, output and evidence. It spends the same quotas as its parent and its siblings.\n"
    "\n"
    "The agent gets SIGCONT. Siblings start with the same memory, so it must then reseed any\n"
    "random generator of its own.\n"
    "\n"
    "Exit status: as for 'rvm run'.\n";

/* What the launch borrows. */
struct inheritance {
    struct reply reply;
    struct snapshot snapshot;
    struct origin origin;
    char *container; /* what messages call it, if its file is gone */
};

static void inheritance_release(struct inheritance *inheritance)
{
    memory_release(&inheritance->container);
    origin_release(&inheritance->origin);
    snapshot_release(&inheritance->snapshot);
    reply_release(&inheritance->reply);
}

static bool ask_parent(const char *parent, struct reply *reply, struct error *error)
{
    AUTO_PACKET struct packet request = {.head = packet_new_head(FORK_REQUEST)};
    if (remote_ask(parent, &request, REMOTE_FOREVER, reply, error)) {
        fd_release(&reply->socket);
        return true;
    }
    if (error->system_code == EBUSY)
        error_advise(error, "only a suspended partition forks, so use 'rvm suspend' first");
    return false;
}

static bool inherit(void *owner, const struct invocation *invocation, const struct settings *flags,
                    struct run_options *options, struct error *error)
{
    struct inheritance *from = owner;
    if (invocation->operands.count == 0)
        return fail(error, ERROR_USAGE, "name the partition to fork; see 'rvm fork --help'");
    const char *parent = invocation->operands.items[0];
    signals_ignore_failed_writes();
    if (!ask_parent(parent, &from->reply, error) ||
        !fork_receive(&from->reply.packet, &from->snapshot, &from->origin, error))
        return false;
    options->container = from->snapshot.container_path;
    if (!options->container)
        options->container = from->container = string_format("the container of %s", parent);
    return origin_adopt(&from->origin, options, flags, error);
}

int verb_fork(int argc, char **argv)
{
    static const struct command command = {.help = help, .max_operands = 1, .keeps_trailing = true};
    AUTO(inheritance_release) struct inheritance inheritance = {.reply = REPLY_EMPTY};
    return run_main(&command, inherit, &inheritance, argc, argv);
}
