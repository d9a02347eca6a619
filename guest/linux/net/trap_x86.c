#include "guest/linux/net/trap.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

/* Neither call has a sixth argument. Init passes this as one. */
#define FROM_INIT 0x74696e69L
#define PIDFD_FOR_THREAD O_EXCL

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
/* How many statements to skip if the word that was loaded is `value`, and if it is not. */
#define COMPARE(value, equal, other) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, equal, other)

static struct sock_filter filter[] = {
    LOAD(arch),
    COMPARE(AUDIT_ARCH_X86_64, 0, 10),
    LOAD(nr),
    COMPARE(SYS_connect, 5, 0),
    COMPARE(SYS_getsockopt, 0, 7),
    LOAD(args[1]),
    COMPARE(SOL_SOCKET, 0, 5),
    LOAD(args[2]),
    COMPARE(SO_ERROR, 0, 3),
    LOAD(args[5]),
    COMPARE(FROM_INIT, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static struct watch listener;
static void (*handler)(const struct trapped_call *call);

static void on_notification(struct watch *watch, uint32_t events)
{
    (void)events;
    struct seccomp_notif notification = {0};
    if (syscall(SYS_ioctl, watch->fd, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
        return;
    struct trapped_call call = {
        notification.id, (pid_t)notification.pid, notification.data.nr, {0}};
    memcpy(call.arguments, notification.data.args, sizeof call.arguments);
    handler(&call);
}

void trap_install(void (*on_call)(const struct trapped_call *call))
{
    struct sock_fprog program = {COUNT_OF(filter), filter};
    handler = on_call;
    listener.ready = on_notification;
    listener.fd = MUST(
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
    watch_for(&listener, EPOLLIN);
}

static bool respond(struct seccomp_notif_resp response)
{
    return syscall(SYS_ioctl, listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
}

bool call_continue(const struct trapped_call *call)
{
    return respond(
        (struct seccomp_notif_resp){.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

bool call_return(const struct trapped_call *call, int error)
{
    return respond((struct seccomp_notif_resp){.id = call->id, .error = -error});
}

bool call_read(const struct trapped_call *call, uint64_t address, void *bytes, size_t length)
{
    struct iovec ours = {bytes, length};
    struct iovec theirs = {(void *)address, length};
    return process_vm_readv(call->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)length;
}

bool call_write(const struct trapped_call *call, uint64_t address, struct span bytes)
{
    struct iovec ours = {(void *)bytes.data, bytes.length};
    struct iovec theirs = {(void *)address, bytes.length};
    return process_vm_writev(call->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)bytes.length;
}

int call_open_socket(const struct trapped_call *call)
{
    AUTO_FD int thread = (int)syscall(SYS_pidfd_open, call->thread, PIDFD_FOR_THREAD);
    return (int)syscall(SYS_pidfd_getfd, thread, (int)call->arguments[0], 0);
}

int untrapped_connect(int socket, const void *address, socklen_t length)
{
    return (int)syscall(SYS_connect, socket, address, length, 0, 0, FROM_INIT);
}

void untrapped_clear_error(int socket)
{
    int error;
    socklen_t size = sizeof error;
    syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_ERROR, &error, &size, FROM_INIT);
}
