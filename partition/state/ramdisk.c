#include "partition/state/ramdisk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE (4 * KIB)
#define CHILD_STACK_SIZE (64 * KIB)
#define NUMBER_SIZE 48

/* All is formatted beforehand, since the child shares its memory with threads that go on. */
struct order {
    char size[NUMBER_SIZE];
    char names[NUMBER_SIZE];
    char user_map[NUMBER_SIZE];
    char group_map[NUMBER_SIZE];
    int root;
    int code; /* why `root` is -1 */
};

static void make(struct order *order)
{
    AUTO_FD int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    bool is_made = context >= 0 &&
                   fsconfig(context, FSCONFIG_SET_STRING, "size", order->size, 0) == 0 &&
                   fsconfig(context, FSCONFIG_SET_STRING, "nr_inodes", order->names, 0) == 0 &&
                   fsconfig(context, FSCONFIG_SET_STRING, "mode", "0755", 0) == 0;
    /* Linux has this from 6.4 on, and only for the host's root. */
    if (is_made)
        fsconfig(context, FSCONFIG_SET_FLAG, "noswap", NULL, 0);
    if (is_made && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        order->root = fsmount(context, FSMOUNT_CLOEXEC,
                              MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    order->code = errno;
}

static bool tell_kernel(const char *path, const char *text)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static int make_in_namespace(void *argument)
{
    struct order *order = argument;
    if (tell_kernel("/proc/self/setgroups", "deny") &&
        tell_kernel("/proc/self/uid_map", order->user_map) &&
        tell_kernel("/proc/self/gid_map", order->group_map))
        make(order);
    else
        order->code = errno;
    return 0;
}

/* The child shares this process's descriptors, so the one that it makes stays when it ends. */
static void make_by_child(struct order *order)
{
    snprintf(order->user_map, NUMBER_SIZE, "%u %u 1", geteuid(), geteuid());
    snprintf(order->group_map, NUMBER_SIZE, "%u %u 1", getegid(), getegid());
    AUTO_FREE char *stack = memory_new(CHILD_STACK_SIZE, 1);
    pid_t child = clone(make_in_namespace, &stack[CHILD_STACK_SIZE],
                        CLONE_NEWUSER | CLONE_NEWNS | CLONE_VM | CLONE_VFORK | CLONE_FILES, order);
    if (child < 0)
        order->code = errno;
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
}

int ramdisk_open(uint64_t size, struct error *error)
{
    struct order order = {.root = -1};
    uint64_t names = size / PAGE > RAMDISK_MIN_NAMES ? size / PAGE : RAMDISK_MIN_NAMES;
    snprintf(order.size, NUMBER_SIZE, "%" PRIu64, size);
    snprintf(order.names, NUMBER_SIZE, "%" PRIu64, names + 1);
    make(&order);
    if (order.root < 0)
        make_by_child(&order);
    if (order.root >= 0)
        return order.root;
    errno = order.code;
    error_set_errno(error, "cannot make a private filesystem in memory");
    error_advise(error, "that needs user namespaces, so allow rvm those, or CAP_SYS_ADMIN");
    return -1;
}
