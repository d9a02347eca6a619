/*
 * A program can change a path in its memory after we have read it, so no call with a path is ever
 * let through. The keeper opens the file, checks where that very file lies, and changes it itself,
 * with the program's own user and no capabilities.
 */
#include "broker/process/keeper/mediate.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "broker/process/keeper/family.h"
#include "policy/path.h"
#include "support/descriptor.h"
#include "support/text.h"

#define LET_THROUGH (-1)
#define ABSENT (-1)

enum change {
    CHANGE_MODE,
    CHANGE_OWNER,
    CHANGE_TIMES,
};

/* Which argument holds what. The new values begin at `values`. */
static const struct form {
    int call;
    enum change change;
    int descriptor;
    int path;
    int values;
    int flags;
} forms[] = {
    {SYS_chmod, CHANGE_MODE, ABSENT, 0, 1, ABSENT},
    {SYS_fchmod, CHANGE_MODE, 0, ABSENT, 1, ABSENT},
    {SYS_fchmodat, CHANGE_MODE, 0, 1, 2, ABSENT},
    {SYS_chown, CHANGE_OWNER, ABSENT, 0, 1, ABSENT},
    {SYS_lchown, CHANGE_OWNER, ABSENT, 0, 1, ABSENT},
    {SYS_fchown, CHANGE_OWNER, 0, ABSENT, 1, ABSENT},
    {SYS_fchownat, CHANGE_OWNER, 0, 1, 2, 4},
    {SYS_utimensat, CHANGE_TIMES, 0, 1, 2, 3},
};

/* How many bytes could be read, which is fewer where the caller's memory ends. */
static size_t read_memory(const struct seccomp_notif *call, uint64_t address, void *out,
                          size_t size)
{
    struct iovec ours = {out, size};
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0);
    return count > 0 ? (size_t)count : 0;
}

static int open_descriptor(const struct seccomp_notif *call, int descriptor)
{
    AUTO_FREE char *path = descriptor == AT_FDCWD
                               ? string_format("/proc/%u/cwd", call->pid)
                               : string_format("/proc/%u/fd/%d", call->pid, descriptor);
    return open(path, O_PATH | O_CLOEXEC);
}

static int open_path(const struct seccomp_notif *call, int descriptor, const char *path, int flags)
{
    /* This is how the C library changes the mode of a file without following a link. */
    struct reader own = reader_of(span_of_string(path));
    uint64_t number = 0;
    if (reader_accept(&own, "/proc/self/fd/") && text_parse_u64(own.rest, &number) &&
        number <= INT_MAX)
        return open_descriptor(call, (int)number);

    AUTO_FD int start = open_descriptor(call, path[0] == '/' ? AT_FDCWD : descriptor);
    if (start < 0 || (!path[0] && (flags & AT_EMPTY_PATH)))
        return fd_take(&start);
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0),
        .resolve = RESOLVE_NO_MAGICLINKS,
    };
    return (int)syscall(SYS_openat2, start, path, &how, sizeof how);
}

static int open_target(const struct seccomp_notif *call, const struct form *form)
{
    const __u64 *arguments = call->data.args;
    int descriptor = form->descriptor == ABSENT ? AT_FDCWD : (int)arguments[form->descriptor];
    if (form->path == ABSENT || (form->change == CHANGE_TIMES && !arguments[form->path]))
        return open_descriptor(call, descriptor == AT_FDCWD ? -1 : descriptor);
    char path[PATH_MAX];
    if (!memchr(path, 0, read_memory(call, arguments[form->path], path, sizeof path))) {
        errno = EFAULT;
        return -1;
    }
    int flags = form->flags == ABSENT ? 0 : (int)arguments[form->flags];
    return open_path(call, descriptor, path,
                     form->call == SYS_lchown ? AT_SYMLINK_NOFOLLOW : flags);
}

/* Where the kernel says that an open file lies; empty if it cannot say. */
static struct span locate(int fd, char path[PATH_MAX])
{
    ssize_t length = readlink(descriptor_path(fd).text, path, PATH_MAX);
    return span_of(path, length > 0 && length < PATH_MAX ? (size_t)length : 0);
}

static bool is_writable(int target, const struct keeper_order_head *order)
{
    char target_path[PATH_MAX];
    char folder_path[PATH_MAX];
    struct span path = locate(target, target_path);
    for (const struct jail_reach *each = order->reach; each < order->reach + order->reach_count;
         each++) {
        struct span folder = each->writable ? locate(each->fd, folder_path) : span_of("", 0);
        if (path_is_normal(path) && path_is_normal(folder) && path_is_within(path, folder))
            return true;
    }
    return false;
}

/* On a folder, the set-id bits only choose the group of what is made in it. */
static int change_mode(int target, mode_t mode)
{
    struct stat status;
    if (fstat(target, &status) < 0)
        return errno;
    if ((mode & (S_ISUID | S_ISGID)) && !S_ISDIR(status.st_mode))
        return EPERM;
    if (S_ISLNK(status.st_mode))
        return EOPNOTSUPP;
    return chmod(descriptor_path(target).text, mode) == 0 ? 0 : errno;
}

static int change_file(int listener, const struct seccomp_notif *call, const struct form *form,
                       const struct keeper_order_head *order)
{
    const __u64 *values = &call->data.args[form->values];
    struct timespec times[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
    if (form->change == CHANGE_TIMES && values[0] &&
        read_memory(call, values[0], times, sizeof times) != sizeof times)
        return EFAULT;
    AUTO_FD int target = open_target(call, form);
    /* The caller must still be waiting, or all that was read may have been another process's. */
    if (target < 0 || ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
        return errno;
    if (!is_writable(target, order))
        return EPERM;
    if (form->change == CHANGE_MODE)
        return change_mode(target, (mode_t)values[0]);
    if (form->change == CHANGE_TIMES)
        return utimensat(AT_FDCWD, descriptor_path(target).text, times, 0) == 0 ? 0 : errno;
    return fchownat(target, "", (uid_t)values[0], (gid_t)values[1], AT_EMPTY_PATH) == 0 ? 0 : errno;
}

/* The null signal only asks whether the group exists. */
static int check_group(pid_t group)
{
    if (family_has_group(group))
        return LET_THROUGH;
    return killpg(group, 0) < 0 && errno == ESRCH ? ESRCH : EPERM;
}

/* The first argument names a process, a thread, or for `kill` a group. 0 is the caller's own. */
static int check_target(const struct seccomp_notif *call)
{
    pid_t target = (pid_t)call->data.args[0];
    if (call->data.nr == SYS_kill && target < -1 && target != INT_MIN)
        return check_group(-target);
    if (target == 0 || (target > 0 && family_has(target)))
        return LET_THROUGH;
    return target > 0 && getpgid(target) < 0 ? ESRCH : EPERM;
}

/* Returns 0, an errno, or LET_THROUGH. */
static int decide(int listener, const struct seccomp_notif *call,
                  const struct keeper_order_head *order)
{
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (form->call == call->data.nr)
            return change_file(listener, call, form, order);
    }
    /* These come here only so that they stop working when the keeper stops answering. */
    if (call->data.nr == SYS_setsid || call->data.nr == SYS_setpgid)
        return LET_THROUGH;
    return check_target(call);
}

void mediate_call(int listener, const struct keeper_order_head *order)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    int verdict = decide(listener, &call, order);
    struct seccomp_notif_resp answer = {.id = call.id};
    if (verdict == LET_THROUGH)
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        answer.error = -verdict;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer); /* fails if the caller has been killed */
}
