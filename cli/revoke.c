/* rvm revoke ID CAP */
#include <errno.h>

#include "broker/peers/list.h"
#include "cli/command.h"
#include "cli/remote.h"
#include "policy/grant.h"

static const char help[] =
    "Usage: rvm revoke ID CAP [--json]\n"
    "       rvm revoke ID --list [--json]\n\n"
    "Ends a capability of a running partition, and all that was derived from it. When this\n"
    "returns, no further byte passes under any of them. ID is a partition's name or id.\n"
    "CAP is a capability's id, or one of your grants as CLASS=SCOPE, with a folder's guest "
    "path.\n\n"
    "  --list   print the partition's live capabilities instead\n"
    "  --json   print the result as JSON\n";

static void print_list(const cJSON *answer)
{
    const cJSON *entries = json_get(answer, "capabilities");
    AUTO_BUFFER struct buffer text = {0};
    for (const cJSON *each = entries ? entries->child : NULL; each; each = each->next)
        list_put_line(&text, each);
    cli_print_document(buffer_span(&text));
}

static bool ask(const char *who, const char *capability, struct reply *reply, struct error *error)
{
    AUTO_PACKET struct packet request = {.head = packet_new_head(capability ? "revoke" : "list")};
    if (capability)
        json_add_string(request.head, "capability", capability);
    return remote_ask(who, &request, PETITION_TIMEOUT, reply, error);
}

/* The supervisor knows a grant in its normal form, which may not be the words that made it. */
static bool ask_to_revoke(const char *who, const char *capability, struct reply *reply,
                          struct error *error)
{
    if (ask(who, capability, reply, error))
        return true;
    AUTO_GRANTS struct grants grants = {0};
    struct error not_a_grant;
    if (error->system_code != ENOENT || !grants_add(&grants, capability, &not_a_grant))
        return false;
    AUTO_BUFFER struct buffer normal = {0};
    grant_put(&normal, grants.items);
    return ask(who, buffer_string(&normal), reply, error);
}

static bool run(struct invocation *invocation, void *argument, struct error *error)
{
    bool list = *(bool *)argument;
    const struct string_list *operands = &invocation->operands;
    if (operands->count != (list ? 1 : 2))
        return fail(error, ERROR_USAGE,
                    "name a partition, then a capability or --list; see 'rvm revoke --help'");
    const char *who = operands->items[0];
    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    if (!(list ? ask(who, NULL, &reply, error)
               : ask_to_revoke(who, operands->items[1], &reply, error)))
        return false;
    cJSON *answer = reply.packet.head;
    if (!list)
        json_add_string(answer, "revoked", operands->items[1]);
    if (invocation->json)
        cli_print_json(answer);
    else if (list)
        print_list(answer);
    return true;
}

int verb_revoke(int argc, char **argv)
{
    bool list = false;
    const struct command command = {
        .help = help, .options = {{"list", .flag = &list}}, .max_operands = 2, .run = run};
    return command_main_plain(&command, &list, argc, argv);
}
