/* rvm grant ID CLASS=SCOPE */
#include "policy/grant.h"
#include "cli/command.h"
#include "cli/remote.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm grant ID CLASS=SCOPE [--expires 1h] [--json]\n\n"
    "Gives a running partition one more capability, and prints its id. The grant is written and\n"
    "checked as for 'rvm run --grant', so the container must declare its class, and a model or\n"
    "an MCP server must be in the run's --config. ID is a partition's name or id.\n\n"
    "  --expires DURATION   revoke it after this long\n"
    "  --json               print the result as JSON\n";

/* A host folder's path is relative to this process, not to the supervisor. */
static bool put_grant(struct buffer *out, const char *text, struct error *error)
{
    AUTO_GRANTS struct grants grants = {0};
    if (!grants_add(&grants, text, error))
        return false;
    grant_put(out, grants.items);
    return true;
}

static bool run(struct invocation *invocation, void *argument, struct error *error)
{
    const char *expires = *(const char **)argument;
    AUTO_PACKET struct packet request = {.head = packet_new_head("grant")};
    uint64_t lifetime = 0;
    if (expires && !text_parse_duration(expires, &lifetime, error))
        return fail_within(error, "--expires");
    if (expires && lifetime < MILLISECOND)
        return fail(error, ERROR_USAGE, "--expires: it would never hold; give a time such as 1h");
    if (expires)
        json_add_u64(request.head, "lifetime_ms", lifetime / MILLISECOND);

    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    /* A local model's weights are read before the answer. */
    if (!put_grant(&request.body, invocation->operands.items[1], error) ||
        !remote_ask(invocation->operands.items[0], &request, REMOTE_FOREVER, &reply, error))
        return false;
    if (invocation->json)
        cli_print_json(reply.packet.head);
    else
        cli_line(stdout, "%s", json_get_text(reply.packet.head, "capability_id"));
    return true;
}

int verb_grant(int argc, char **argv)
{
    const char *expires = NULL;
    const struct command command = {
        .help = help,
        .options = {{"expires", .value = &expires}},
        .min_operands = 2,
        .max_operands = 2,
        .run = run,
    };
    return command_main_plain(&command, &expires, argc, argv);
}
