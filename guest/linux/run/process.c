#include "guest/linux/run/process.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest/linux/fs/paths.h"
#include "guest/linux/run/cgroup.h"
#include "guest/linux/run/precedence.h"
#include "guest/linux/run/user.h"

/* As in the micro guest. */
static const struct rlimit open_files = {.rlim_cur = 1024, .rlim_max = 65536};

static void strings_add(struct strings *strings, char *item)
{
    strings->items = memory_resize(strings->items, strings->count + 2, sizeof *strings->items);
    strings->items[strings->count++] = item;
    strings->items[strings->count] = NULL;
}

static void strings_release(struct strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
}

void description_release(struct description *description)
{
    strings_release(&description->arguments);
    strings_release(&description->environment);
    free(description->workdir);
    free(description->user);
}

bool description_take(struct description *description, const struct frame *frame)
{
    struct reader fields = frame_fields(frame);
    switch (frame->type) {
    case FRAME_ARGUMENT:
        strings_add(&description->arguments, frame_string(&fields));
        return true;
    case FRAME_ENVIRONMENT:
        strings_add(&description->environment, frame_string(&fields));
        return true;
    case FRAME_WORKDIR:
        description->workdir = frame_string(&fields);
        return true;
    case FRAME_USER:
        description->user = frame_string(&fields);
        return true;
    case FRAME_TERMINAL:
        description->has_terminal = true;
        reader_copy(&fields, &description->window, sizeof description->window);
        return true;
    default:
        return false;
    }
}

/* For the child: ends it if a step has failed, and tells init which. */
static void require(int failure, enum exit_cause cause, int error)
{
    if (!error)
        return;
    write_all(failure,
              span_of(&(struct frame_exit){cause, (uint32_t)error}, sizeof(struct frame_exit)));
    _exit(EXIT_FAILURE);
}

/* They are the user's own, or it could not open /dev/stdout. */
static int take_streams(const int streams[STREAM_COUNT], const struct user *user, bool is_terminal)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        if (dup2(streams[fd], fd) < 0 || fchown(fd, user->id, (gid_t)-1) < 0)
            return errno;
    }
    if (setsid() < 0)
        return errno;
    return is_terminal ? errno_of(ioctl(STDIN_FILENO, TIOCSCTTY, 0)) : 0;
}

static int enter_workdir(const struct description *description, const struct user *user)
{
    const char *path = description->workdir ?: "/";
    if (chdir(path) == 0)
        return 0;
    if (errno != ENOENT || !description->makes_workdir)
        return errno;
    return path_make_folders(path)
               ?: errno_of(chown(path, user->id, user->group))
               ?: errno_of(chdir(path));
}

static _Noreturn void become(struct description *description, const int streams[STREAM_COUNT],
                             int failure)
{
    static struct user user;
    require(failure, EXIT_CAUSE_NOT_STARTED, cgroup_join() ?: precedence_drop());
    require(failure, EXIT_CAUSE_BAD_USER, user_resolve(description->user, &user));
    require(failure, EXIT_CAUSE_NOT_STARTED,
            take_streams(streams, &user, description->has_terminal));
    /* Init's descriptors must not outlive its closing them, however long the exec takes. */
    failure = MUST(dup3(failure, STREAM_COUNT, O_CLOEXEC));
    MUST(syscall(SYS_close_range, failure + 1, UINT_MAX, 0));
    require(failure, EXIT_CAUSE_BAD_ROOT, enter_workdir(description, &user));
    require(failure, EXIT_CAUSE_NOT_STARTED, errno_of(setrlimit(RLIMIT_NOFILE, &open_files)));
    require(failure, EXIT_CAUSE_BAD_USER, user_become(&user));

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = description->environment.items;
    if (description->user)
        setenv("HOME", user.home, false);
    char **arguments = description->arguments.items;
    errno = ENOENT;
    if (arguments)
        execvp(arguments[0], arguments);
    require(failure, EXIT_CAUSE_NOT_STARTED, errno);
    _exit(EXIT_FAILURE);
}

int process_start(struct process *process, struct description *description,
                  const int streams[STREAM_COUNT])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return errno;
    AUTO_FD int reading = ends[0];
    AUTO_FD int writing = ends[1];
    pid_t id = fork();
    if (id < 0)
        return errno;
    if (id == 0)
        become(description, streams, writing);
    *process = (struct process){.id = id, .failure = fd_take(&reading)};
    return 0;
}

struct frame_exit process_conclude(struct process *process, int status)
{
    AUTO_FD int failure = fd_take(&process->failure);
    process->id = 0;
    struct frame_exit end;
    if (read_all(failure, &end, sizeof end))
        return end;
    if (WIFEXITED(status))
        return (struct frame_exit){EXIT_CAUSE_EXITED, (uint32_t)WEXITSTATUS(status)};
    return (struct frame_exit){EXIT_CAUSE_SIGNALLED, (uint32_t)WTERMSIG(status)};
}
