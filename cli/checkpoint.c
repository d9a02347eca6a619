/* rvm checkpoint ID -o FILE */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/remote.h"
#include "partition/saving.h"
#include "partition/snapshot_file.h"
#include "support/file.h"

static const char help[] =
    "Usage: rvm checkpoint ID -o FILE [--terminate] [--force] [--json]\n\n"
    "Saves a partition, encrypted, for 'rvm restore' on this host, and commits its persistent\n"
    "state. One that runs is held still meanwhile and then goes on; one that is suspended stays\n"
    "so. ID is a name, an id, or the start of one.\n\n"
    "  -o, --out FILE   the snapshot; an earlier one there is replaced once this one is whole\n"
    "  --terminate      then end the partition, so that it does nothing that a restore repeats\n"
    "  --force          replace FILE even if it is not a snapshot\n"
    "  --json           print the result as JSON\n";

struct settings {
    const char *out;
    bool terminate;
    bool force;
};

static bool check_replaceable(const char *path, bool force, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || fail_errno(error, "cannot write %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_IO, "%s is not a regular file; choose another output", path);
    char magic[sizeof SNAPSHOT_FILE_MAGIC] = "";
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    return force || status.st_size == 0 ||
           (read(fd, magic, sizeof magic - 1) > 0 && strcmp(magic, SNAPSHOT_FILE_MAGIC) == 0) ||
           fail(error, ERROR_IO, "%s is not a snapshot; pass --force to replace it", path);
}

static bool name_output(struct packet *request, const char *path, struct error *error)
{
    AUTO_FREE char *parent = file_folder_of(path);
    const char *slash = strrchr(path, '/');
    const char *name = slash ? &slash[1] : path;
    if (!name[0])
        return fail(error, ERROR_USAGE, "%s is a folder's name; give -o a file's", path);
    AUTO_FD int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || faccessat(folder, ".", W_OK, 0) < 0)
        return fail_errno(error, "cannot write %s", path);
    packet_add_fd(request, fd_take(&folder));
    buffer_put_string(&request->body, name);
    return true;
}

static bool save(struct invocation *invocation, void *argument, struct error *error)
{
    const struct settings *settings = argument;
    if (invocation->operands.count == 0 || !settings->out)
        return fail(error, ERROR_USAGE,
                    "name a partition and -o FILE; see 'rvm checkpoint --help'");
    AUTO_PACKET struct packet request = {.head = packet_new_head(SAVING_REQUEST)};
    json_add_bool(request.head, "terminate", settings->terminate);
    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    if (!check_replaceable(settings->out, settings->force, error) ||
        !name_output(&request, settings->out, error) ||
        !remote_ask(invocation->operands.items[0], &request, REMOTE_FOREVER, &reply, error))
        return false;
    /* Its name and its state are free for a restore once the supervisor has hung up. */
    if (settings->terminate)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){reply.socket, POLLIN, 0}, 1, -1));
    json_add_string(reply.packet.head, "path", settings->out);
    if (invocation->json)
        cli_print_json(reply.packet.head);
    return true;
}

int verb_checkpoint(int argc, char **argv)
{
    struct settings settings = {0};
    const struct command command = {
        .help = help,
        .options =
            {
                {"out", .letter = 'o', .value = &settings.out},
                {"terminate", .flag = &settings.terminate},
                {"force", .flag = &settings.force},
            },
        .max_operands = 1,
        .run = save,
    };
    return command_main_plain(&command, &settings, argc, argv);
}
