#include "broker/process/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/process/jailer.h"
#include "broker/process/scratch.h"
#include "broker/state.h"
#include "support/companion.h"
#include "support/file.h"

/* The descriptors that are made for one start. */
enum made {
    OUR_INPUT,
    ITS_INPUT,
    OUR_OUTPUT,
    ITS_OUTPUT,
    OUR_ERRORS,
    ITS_ERRORS,
    OUR_CONTROL,
    ITS_CONTROL,
    SCRATCH,
    HOME,
    WORKING_FOLDER,
    ORDER,
    MADE_COUNT
};

struct start {
    int fds[MADE_COUNT];
    char *scratch_path;
    cJSON *assignments; /* owns the strings of the order's environment */
    struct keeper_order order;
};

static void start_release(struct start *start)
{
    if (start->fds[SCRATCH] >= 0)
        scratch_remove(start->fds[SCRATCH]);
    for (size_t i = 0; i < MADE_COUNT; i++)
        fd_release(&start->fds[i]);
    memory_release(&start->scratch_path);
    json_release(&start->assignments);
    keeper_order_release(&start->order);
}

static bool make_pipe(int *reading, int *writing, const int *ours)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *reading = ends[0];
    *writing = ends[1];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool make_descriptors(struct start *start, const struct child_options *options,
                             struct error *error)
{
    int *fds = start->fds;
    fds[SCRATCH] = scratch_make(&start->scratch_path, error);
    if (fds[SCRATCH] < 0)
        return false;
    fds[HOME] = openat(fds[SCRATCH], SCRATCH_HOME, O_PATH | O_CLOEXEC);
    fds[ORDER] = memfd_create("order", MFD_CLOEXEC);
    return (fds[HOME] >= 0 && fds[ORDER] >= 0 &&
            (options->input || make_pipe(&fds[ITS_INPUT], &fds[OUR_INPUT], &fds[OUR_INPUT])) &&
            make_pipe(&fds[OUR_OUTPUT], &fds[ITS_OUTPUT], &fds[OUR_OUTPUT]) &&
            make_pipe(&fds[OUR_ERRORS], &fds[ITS_ERRORS], &fds[OUR_ERRORS]) &&
            socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, &fds[OUR_CONTROL]) == 0) ||
           fail_errno(error, "cannot make its pipes");
}

static bool choose_working_folder(struct start *start, const struct broker *broker,
                                  const struct child_options *options, struct error *error)
{
    const char *configured = options->program->settings.working_dir;
    int *chosen = &start->order.head.working_folder;
    if (options->working_folder)
        *chosen = options->working_folder;
    else if (!configured || options->without_folders)
        *chosen = start->fds[HOME];
    else
        *chosen = start->fds[WORKING_FOLDER] =
            jailer_open_folder(broker, span_of_string(configured));
    return *chosen >= 0 ||
           fail(error, ERROR_NOT_FOUND, "its working_dir, %s, is not a folder", configured);
}

static void add_reach(struct keeper_order_head *head, int fd, bool writable)
{
    INVARIANT(head->reach_count < KEEPER_MAX_REACH);
    head->reach[head->reach_count++] = (struct jail_reach){fd, writable};
}

static void order_reach(struct start *start, struct keeper *keeper, const struct broker *broker,
                        const struct child_options *options)
{
    const struct jailer *jailer = broker->services->jailer;
    const struct program *program = options->program;
    struct keeper_order_head *head = &start->order.head;
    enum folder_use use = options->without_folders ? FOLDERS_NONE : program->settings.folders;
    for (size_t i = 0; use != FOLDERS_NONE && i < jailer->folder_count; i++) {
        const struct granted_folder *folder = &jailer->folders[i];
        const struct capability *capability = jailer_folder_capability(broker, folder);
        if (!capability)
            continue;
        keeper->capabilities[keeper->capability_count++] = capability;
        add_reach(head, folder->fd, folder->writable && use == FOLDERS_GRANTED);
    }
    for (size_t i = 0; i < program->read_count; i++)
        add_reach(head, program->read_fds[i], false);
    add_reach(head, start->fds[SCRATCH], true);
    for (size_t i = 0; i < jailer->hidden_count; i++)
        string_list_add(&start->order.hidden, jailer->hidden[i]);
}

static void assign(struct start *start, const char *name, const char *value)
{
    AUTO_FREE char *text = string_format("%s=%s", name, value);
    const cJSON *kept = json_add(start->assignments, name, cJSON_CreateString(text));
    string_list_add(&start->order.environment, kept->valuestring);
}

static void assign_scratch(struct start *start, const char *name, const char *folder)
{
    AUTO_FREE char *path = string_format("%s/%s", start->scratch_path, folder);
    if (!json_get(start->assignments, name))
        assign(start, name, path);
}

static void order_program(struct start *start, const struct jailer *jailer,
                          const struct child_options *options)
{
    const struct program *program = options->program;
    start->order.head = (struct keeper_order_head){
        .version = KEEPER_ORDER_VERSION,
        .control = start->fds[ITS_CONTROL],
        .slots = {options->input ? options->input : start->fds[ITS_INPUT], start->fds[ITS_OUTPUT],
                  start->fds[ITS_ERRORS], program->executable.fd,
                  options->handed ? options->handed : -1},
        .scratch = start->fds[SCRATCH],
        .hashed_as = program->executable.hashed_as,
        .is_script = program->executable.is_script,
        .online = program->settings.online,
        .listens = options->listens,
        .landlock_abi = jailer->landlock_abi,
        .may_lack_seccomp = jailer->may_lack_seccomp,
        .limits = program->settings.limits,
    };
    for (size_t i = 0; i < options->arguments.count; i++)
        string_list_add(&start->order.arguments, options->arguments.items[i]);
    start->assignments = json_new_object();
    const cJSON *variables = options->variables ? options->variables : program->variables;
    for (const cJSON *each = variables->child; each; each = each->next)
        assign(start, each->string, each->valuestring);
    assign_scratch(start, "HOME", SCRATCH_HOME);
    assign_scratch(start, "TMPDIR", SCRATCH_TMP);
}

static bool write_order(const struct start *start, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    keeper_order_put(&bytes, &start->order);
    bool ok = file_write_fd(start->fds[ORDER], "the keeper's order", buffer_span(&bytes), error);
    sodium_memzero(bytes.data, bytes.length);
    return ok;
}

/* A descriptor that is duplicated onto itself survives the exec. */
static void pass_on(posix_spawn_file_actions_t *actions, int fd)
{
    INVARIANT(fd < 0 || posix_spawn_file_actions_adddup2(actions, fd, fd) == 0);
}

static void pass_descriptors(posix_spawn_file_actions_t *actions, const struct start *start)
{
    const struct keeper_order_head *head = &start->order.head;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        INVARIANT(posix_spawn_file_actions_adddup2(actions, start->fds[ORDER], fd) == 0);
    pass_on(actions, head->control);
    pass_on(actions, head->working_folder);
    for (size_t i = 0; i < SLOT_COUNT; i++)
        pass_on(actions, head->slots[i]);
    for (size_t i = 0; i < head->reach_count; i++)
        pass_on(actions, head->reach[i].fd);
}

static bool run_keeper(pid_t *pid, int binary, const struct start *start, struct error *error)
{
    posix_spawn_file_actions_t actions;
    INVARIANT(posix_spawn_file_actions_init(&actions) == 0);
    pass_descriptors(&actions, start);
    return companion_start(pid, binary, (const char *[]){KEEPER_FILE, NULL}, &actions, error);
}

bool keeper_spawn(struct keeper *keeper, const struct broker *broker,
                  const struct child_options *options, struct child_pipes *pipes,
                  struct error *error)
{
    const struct jailer *jailer = broker->services->jailer;
    AUTO(start_release) struct start start = {0};
    for (size_t i = 0; i < MADE_COUNT; i++)
        start.fds[i] = -1;
    if (!make_descriptors(&start, options, error))
        return false;
    if (options->capability)
        keeper->capabilities[keeper->capability_count++] = options->capability;
    order_program(&start, jailer, options);
    order_reach(&start, keeper, broker, options);
    if (!choose_working_folder(&start, broker, options, error) || !write_order(&start, error) ||
        !run_keeper(&keeper->pid, jailer->keeper.fd, &start, error))
        return false;

    fd_release(&start.fds[SCRATCH]); /* now the keeper's to remove */
    keeper->control = fd_take(&start.fds[OUR_CONTROL]);
    keeper->home = fd_take(&start.fds[HOME]);
    pipes->input = fd_take(&start.fds[OUR_INPUT]);
    pipes->output = fd_take(&start.fds[OUR_OUTPUT]);
    pipes->errors = fd_take(&start.fds[OUR_ERRORS]);
    return true;
}
