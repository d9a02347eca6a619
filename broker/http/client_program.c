/* rvm-http as a process: measuring it, starting it, giving it transfers and ending it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attest/measure.h"
#include "broker/http/server.h"
#include "broker/http/wire.h"
#include "support/companion.h"
#include "support/home.h"

#define PROGRAM_FD (STDERR_FILENO + 1)

bool client_program_open(struct client_program *program, struct error *error)
{
    AUTO_FREE char *path = home_companion(UPSTREAM_PROGRAM, error);
    if (!path)
        return false;
    /* The control socket will replace the standard descriptors, so this must be none of them. */
    AUTO_FD int binary = open(path, O_RDONLY | O_CLOEXEC);
    program->binary = binary < 0 ? -1 : fcntl(binary, F_DUPFD_CLOEXEC, PROGRAM_FD);
    if (program->binary < 0) {
        error_set_errno(error, "cannot open the HTTP client, %s", path);
        return fail_advising(error, "install " UPSTREAM_PROGRAM " beside rvm");
    }
    return measure_fd(program->binary, path, &program->sha256, error);
}

void client_program_stop(struct client_program *program)
{
    fd_release(&program->control);
    if (program->pidfd < 0)
        return;
    pidfd_send_signal(program->pidfd, SIGKILL, NULL, 0);
    TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)program->pidfd, &(siginfo_t){0}, WEXITED));
    fd_release(&program->pidfd);
}

void client_program_close(struct client_program *program)
{
    client_program_stop(program);
    fd_release(&program->binary);
}

/* The program gets none of the operator's descriptors. */
static bool start_program(pid_t *pid, int binary, int control, struct error *error)
{
    posix_spawn_file_actions_t actions;
    INVARIANT(posix_spawn_file_actions_init(&actions) == 0);
    INVARIANT(posix_spawn_file_actions_adddup2(&actions, control, STDIN_FILENO) == 0);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        INVARIANT(posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0) == 0);
    INVARIANT(posix_spawn_file_actions_adddup2(&actions, binary, PROGRAM_FD) == 0);
    INVARIANT(posix_spawn_file_actions_addclosefrom_np(&actions, PROGRAM_FD + 1) == 0);
    return companion_start(pid, PROGRAM_FD, (const char *[]){UPSTREAM_PROGRAM, NULL}, &actions,
                           error);
}

static bool check_unchanged(const struct client_program *program, struct error *error)
{
    struct digest now;
    if (!measure_fd(program->binary, UPSTREAM_PROGRAM, &now, error))
        return false;
    return digest_equal(&now, &program->sha256) ||
           fail(error, ERROR_VERIFICATION,
                UPSTREAM_PROGRAM " has changed since the launch measured it; start the run again");
}

static bool start(struct client_program *program, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket for " UPSTREAM_PROGRAM);
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    pid_t pid = 0;
    if (!check_unchanged(program, error) || !start_program(&pid, program->binary, theirs, error))
        return false;
    program->pidfd = companion_watch(pid, UPSTREAM_PROGRAM, error);
    if (program->pidfd < 0)
        return false;
    program->control = fd_take(&ours);
    return true;
}

static bool send_order(const struct upstream *upstream, int stream)
{
    int descriptors[WIRE_MAX_DESCRIPTORS] = {stream, upstream->socket_file};
    size_t size = sizeof(int) * (upstream->socket_file < 0 ? 1 : 2);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptors)] = {0};
    struct span line = upstream->secret.line;
    struct iovec parts[] = {{"", 1}, {(void *)line.data, line.length}};
    struct msghdr message = {
        .msg_iov = parts,
        .msg_iovlen = COUNT_OF(parts),
        .msg_control = control,
        .msg_controllen = CMSG_SPACE(size),
    };
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, size);
    return sendmsg(upstream->program.control, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static bool give_stream(struct upstream *upstream, int stream, struct error *error)
{
    struct client_program *program = &upstream->program;
    if (program->pidfd >= 0 && send_order(upstream, stream))
        return true;
    if (program->pidfd >= 0 && errno == EAGAIN)
        return fail(error, ERROR_IO, UPSTREAM_PROGRAM " has too many requests waiting; try again");
    client_program_stop(program);
    return start(program, error) &&
           (send_order(upstream, stream) || fail_errno(error, "cannot reach " UPSTREAM_PROGRAM));
}

int client_program_order(struct upstream *upstream, struct error *error)
{
    INVARIANT(upstream->program.binary >= 0);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_set_errno(error, "cannot make a socket for the request");
        return -1;
    }
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    return give_stream(upstream, theirs, error) ? fd_take(&ours) : -1;
}
