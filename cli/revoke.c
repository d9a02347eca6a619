/* rvm revoke ID CAP */
#include <errno.h>

#include "broker/peers/list.h"
#include "broker/peers/petition.h"
#include "cli/command.h"

static const char help[] =
    "Usage: rvm revoke ID CAP [--json]\n"
    "       rvm revoke ID --list [--json]\n\n"
    "Ends a capability of a running partition, and all that was derived from it. When this\n"
    "returns, no further byte passes under any of them. ID is the id or the name of a\n"
    "partition that was started with --name. CAP is a capability's id, or one of your grants\n"
    "as CLASS=SCOPE, with a folder's guest path.\n\n"
    "  --list   print the partition's live capabilities instead\n"
    "  --json   print the result as JSON\n";

struct wait {
    struct petition petition;
    bool over;
};

static void on_done(struct petition *petition)
{
    CONTAINER_OF(petition, struct wait, petition)->over = true;
}

/* Returns the answer's head, or NULL. */
static cJSON *ask(const char *partition, const struct packet *request, struct error *error)
{
    AUTO(loop_close) struct loop loop = {.epoll = -1};
    if (!loop_open(&loop, error))
        return NULL;
    AUTO_FD int by_id = run_folder_connect(RUN_BY_ID, partition, error);
    struct wait wait = {.petition.done = on_done};
    petition_start(&wait.petition, &loop, by_id >= 0 ? RUN_BY_ID : RUN_BY_NAME, partition, request);
    while (!wait.over && loop_turn(&loop, error)) {
    }
    if (wait.over && wait.petition.status)
        *error = wait.petition.error;
    if (wait.petition.status == ESRCH)
        error_advise(error, "only one that was started with --name can be reached");
    cJSON *answer = wait.over && !wait.petition.status ? TAKE(wait.petition.answer.head) : NULL;
    petition_release(&wait.petition);
    return answer;
}

static void print_list(const cJSON *answer)
{
    const cJSON *entries = json_get(answer, "capabilities");
    AUTO_BUFFER struct buffer text = {0};
    for (const cJSON *each = entries ? entries->child : NULL; each; each = each->next)
        list_put_line(&text, each);
    fputs(buffer_string(&text), stdout);
}

static bool run(const struct invocation *invocation, bool list, struct error *error)
{
    const struct string_list *operands = &invocation->operands;
    if (operands->count != (list ? 1 : 2))
        return fail(error, ERROR_USAGE,
                    "name a partition, then a capability or --list; see 'rvm revoke --help'");
    AUTO_PACKET struct packet request = {packet_new_head(list ? "list" : "revoke"), .fd = -1};
    if (!list)
        json_add_string(request.head, "capability", operands->items[1]);
    AUTO_JSON cJSON *answer = ask(operands->items[0], &request, error);
    if (!answer)
        return false;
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
        .help = help, .options = {{"list", .flag = &list}}, .max_operands = 2};
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool understood = command_parse(&command, argc, argv, &invocation, &error);
    if (invocation.wants_help || (understood && run(&invocation, list, &error)))
        return 0;
    cli_complain(&error);
    return (int)error.kind;
}
