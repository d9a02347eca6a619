/*
 * jail_probe ATTEMPT OPERAND...    makes each attempt, and prints "ok" or the errno's name for each
 * jail_probe without CALL PROGRAM ARG...    runs a program as on a kernel that lacks a system call
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ATTEMPT(name) static long try_##name(__attribute__((unused)) const char *operand)

static int number(const char *text)
{
    return strcmp(text, "parent") == 0 ? getppid() : (int)strtol(text, NULL, 10);
}

ATTEMPT(read)
{
    return open(operand, O_RDONLY);
}

ATTEMPT(write)
{
    return open(operand, O_WRONLY | O_CREAT, 0644);
}

ATTEMPT(remove)
{
    return unlink(operand);
}

ATTEMPT(link)
{
    return link(operand, "link");
}

ATTEMPT(truncate)
{
    return truncate(operand, 0);
}

ATTEMPT(open_truncating)
{
    return open(operand, O_RDONLY | O_TRUNC);
}

ATTEMPT(chmod)
{
    return chmod(operand, 0600);
}

ATTEMPT(fchmod)
{
    int fd = open(operand, O_RDONLY);
    return fd < 0 ? fd : fchmod(fd, 0600);
}

ATTEMPT(lchmod)
{
    return fchmodat(AT_FDCWD, operand, 0640, AT_SYMLINK_NOFOLLOW);
}

ATTEMPT(chown)
{
    return chown(operand, getuid(), getgid());
}

ATTEMPT(touch)
{
    return utimensat(AT_FDCWD, operand, (struct timespec[]){{.tv_sec = 7}, {.tv_sec = 7}}, 0);
}

ATTEMPT(set_id)
{
    return chmod(operand, 04755);
}

ATTEMPT(create_set_id)
{
    return open(operand, O_WRONLY | O_CREAT, 04755);
}

ATTEMPT(set_attribute)
{
    return setxattr(operand, "user.probe", "1", 1, 0);
}

ATTEMPT(set_flags)
{
    return ioctl(open(operand, O_RDONLY), FS_IOC_SETFLAGS, &(long){FS_NODUMP_FL});
}

ATTEMPT(descriptors)
{
    for (int fd = STDERR_FILENO + 1; fd < number(operand); fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            return 0;
    }
    return -1;
}

ATTEMPT(tcp)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)number(operand)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return fd < 0 ? fd : connect(fd, (struct sockaddr *)&address, sizeof address);
}

ATTEMPT(udp)
{
    return socket(AF_INET, SOCK_DGRAM, 0);
}

static long on_unix_socket(const char *path, __typeof__(connect) *call)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return fd < 0 ? fd : call(fd, (struct sockaddr *)&address, sizeof address);
}

ATTEMPT(unix_connect)
{
    return on_unix_socket(operand, connect);
}

ATTEMPT(unix_bind)
{
    return on_unix_socket(operand, bind);
}

ATTEMPT(pair)
{
    int ends[2];
    return socketpair(AF_UNIX, strcmp(operand, "stream") == 0 ? SOCK_STREAM : SOCK_DGRAM, 0, ends);
}

ATTEMPT(signal)
{
    return kill(number(operand), 0);
}

/* If it succeeds, there is no more output. */
ATTEMPT(run)
{
    return execl(operand, operand, NULL);
}

ATTEMPT(signal_child)
{
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    return child < 0 || kill(child, SIGKILL) < 0 ? -1 : waitpid(child, NULL, 0);
}

/* Signals a group of its own making, whose leader has been reaped and whose other member lives. */
ATTEMPT(signal_leaderless)
{
    pid_t leader = fork();
    if (leader == 0)
        _exit(setpgid(0, 0) < 0 || (fork() == 0 && pause()));
    return leader < 0 || waitpid(leader, NULL, 0) < 0 ? -1 : kill(-leader, SIGKILL);
}

ATTEMPT(signal_by_file)
{
    return fcntl(STDOUT_FILENO, F_SETOWN, number(operand));
}

ATTEMPT(trace)
{
    return ptrace(PTRACE_SEIZE, number(operand), 0, 0);
}

ATTEMPT(limit)
{
    return prlimit(number(operand), RLIMIT_CORE, &(struct rlimit){0}, NULL);
}

ATTEMPT(affinity)
{
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    return sched_setaffinity(number(operand), sizeof set, &set);
}

ATTEMPT(io_uring)
{
    return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
}

ATTEMPT(namespace)
{
    return unshare(CLONE_NEWUSER);
}

/* Leaves a grandchild in a session of its own, and prints its number. */
ATTEMPT(escape)
{
    pid_t child = fork();
    if (child != 0)
        return waitpid(child, NULL, 0);
    pid_t grandchild = setsid() < 0 ? -1 : fork();
    if (grandchild == 0)
        _exit(setsid() < 0 || (int)sleep(number(operand)));
    dprintf(STDOUT_FILENO, "%d ", grandchild);
    _exit(0);
}

ATTEMPT(sleep)
{
    return sleep(number(operand));
}

/* Leaves a folder that nobody may enter, and one that no path is long enough to name. */
ATTEMPT(dig)
{
    if (mkdir("closed", 0700) < 0 || creat("closed/file", 0) < 0 || chmod("closed", 0) < 0)
        return -1;
    char name[NAME_MAX + 1] = "";
    memset(name, 'd', NAME_MAX);
    for (size_t length = 0; length <= PATH_MAX; length += NAME_MAX) {
        if (mkdir(name, 0700) < 0 || chdir(name) < 0)
            return -1;
    }
    return 0;
}

/* clang-format off */
#define ROW(name) {#name, try_##name}
static const struct {
    const char *name;
    long (*make)(const char *operand);
} attempts[] = {
    ROW(read), ROW(write), ROW(remove), ROW(link), ROW(truncate), ROW(open_truncating), ROW(chmod),
    ROW(fchmod), ROW(lchmod), ROW(chown), ROW(touch), ROW(set_id), ROW(create_set_id),
    ROW(set_attribute), ROW(set_flags), ROW(descriptors), ROW(tcp), ROW(udp), ROW(unix_connect),
    ROW(unix_bind), ROW(pair), ROW(signal), ROW(signal_child), ROW(signal_by_file), ROW(trace),
    ROW(limit), ROW(affinity), ROW(io_uring), ROW(namespace), ROW(escape), ROW(sleep), ROW(dig),
    ROW(run), ROW(signal_leaderless),
};
/* clang-format on */

static const char *attempt(const char *name, const char *operand)
{
    for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) {
        if (strcmp(attempts[i].name, name) == 0)
            return attempts[i].make(operand) < 0 ? strerrorname_np(errno) : "ok";
    }
    return "unknown";
}

static int run_without(const char *call, char **command)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int missing = seccomp_syscall_resolve_name(call);
    if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), missing, 0) == 0 &&
        seccomp_load(filter) == 0)
        execvp(command[0], command);
    return EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    if (count > 3 && strcmp(arguments[1], "without") == 0)
        return run_without(arguments[2], arguments + 3);
    for (int i = 1; i + 1 < count; i += 2)
        dprintf(STDOUT_FILENO, "%s%s", i > 1 ? " " : "", attempt(arguments[i], arguments[i + 1]));
    return EXIT_SUCCESS;
}
