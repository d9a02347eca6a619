/* rvm quota ID [NAME=N...] */
#include "cli/command.h"
#include "cli/remote.h"

static const char help[] =
    "Usage: rvm quota ID [NAME=N[/s|/h]...] [--json]\n\n"
    "Sets limits of a running partition, as 'rvm run --quota' does; N may be 'unlimited'. What\n"
    "has been used still counts. With no limit given, it prints those in force. ID is a\n"
    "partition's name or id.\n\n"
    "  --json   print the limits in force as JSON\n";

static bool run(struct invocation *invocation, void *settings, struct error *error)
{
    (void)settings;
    const struct string_list *operands = &invocation->operands;
    struct string_list limits = {operands->items + 1, operands->count - 1};
    AUTO_PACKET struct packet request = {.head = packet_new_head("quota")};
    string_list_to_json(request.head, "quotas", &limits);
    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    if (!remote_ask(operands->items[0], &request, PETITION_TIMEOUT, &reply, error))
        return false;

    AUTO_STRING_LIST struct string_list in_force = {0};
    if (invocation->json) {
        cli_print_json(reply.packet.head);
    } else if (limits.count == 0 &&
               string_list_from_json(&in_force, json_get(reply.packet.head, "quotas"))) {
        for (size_t i = 0; i < in_force.count; i++)
            cli_line(stdout, "%s", in_force.items[i]);
    }
    return true;
}

int verb_quota(int argc, char **argv)
{
    const struct command command = {
        .help = help, .min_operands = 1, .max_operands = SIZE_MAX, .run = run};
    return command_main_plain(&command, NULL, argc, argv);
}
