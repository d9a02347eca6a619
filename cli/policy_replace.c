/* rvm policy replace ID FILE... */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/policy.h"
#include "cli/remote.h"
#include "policy/policy_set.h"
#include "support/file.h"

#define STORE_NAME "memory for the policies"

static const char help[] =
    "Usage: rvm policy replace ID FILE... [--json]\n\n"
    "Puts these files in the place of a running partition's --policy, and prints the new digest.\n"
    "The default packs and the publisher's policy stay. A file with a fault changes nothing.\n"
    "What the agent has open stays open: use 'rvm revoke' to cut that. ID is a partition's name\n"
    "or id.\n\n"
    "  --json   print the result as JSON\n";

/* Read here, since a name may be relative, or a pipe that only this process has. */
static bool add_file(cJSON *files, int store, const char *name, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read(name, POLICY_MAX_FILE_SIZE, &text, error))
        return false;
    cJSON *file = json_add_object(files, NULL);
    AUTO_FREE char *path = realpath(name, NULL);
    json_add_string(file, "name", name);
    json_add_string(file, "path", path);
    json_add_u64(file, "size", text.length);
    return file_write_fd(store, STORE_NAME, buffer_span(&text), error);
}

static bool run(const struct invocation *invocation, struct error *error)
{
    const struct string_list *operands = &invocation->operands;
    AUTO_PACKET struct packet request = {.head = packet_new_head("replace-policy")};
    int store = memfd_create("rvm-policies", MFD_CLOEXEC);
    if (store < 0)
        return fail_errno(error, "cannot get " STORE_NAME);
    packet_add_fd(&request, store);
    cJSON *files = json_add_array(request.head, "files");
    for (size_t i = 1; i < operands->count; i++) {
        if (!add_file(files, store, operands->items[i], error))
            return false;
    }
    INVARIANT(lseek(store, 0, SEEK_SET) == 0);

    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    if (!remote_ask(operands->items[0], &request, PETITION_TIMEOUT, &reply, error))
        return false;
    const cJSON *answer = reply.packet.head;
    uint64_t handed_back;
    if (json_get_u64(answer, "handed_back", &handed_back) && handed_back > 0)
        cli_line(stderr,
                 "rvm: %s no longer holds what other partitions delegated to it under the old "
                 "policy; they can delegate it again",
                 operands->items[0]);
    if (invocation->json)
        cli_print_json(answer);
    else
        cli_line(stdout, "%s", json_get_text(answer, "policy_digest"));
    return true;
}

int verb_policy_replace(int argc, char **argv)
{
    const struct command command = {.help = help, .min_operands = 2, .max_operands = SIZE_MAX};
    AUTO_INVOCATION struct invocation invocation = {0};
    struct error error;
    bool understood = command_parse(&command, argc, argv, &invocation, &error);
    if (invocation.wants_help || (understood && run(&invocation, &error)))
        return 0;
    return policy_give_up(&error, invocation.json);
}
