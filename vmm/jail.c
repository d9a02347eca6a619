#include "vmm/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* struct landlock_ruleset_attr as of ABI 6, which is newer than the headers that we build with. */
struct ruleset {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

#define FIRST_BITS(count) ((UINT64_C(1) << (count)) - 1)

/* All that each version of Landlock can deny, newest first. */
static const struct {
    long abi;
    struct ruleset denied;
} landlock_versions[] = {
    {6, {FIRST_BITS(16), FIRST_BITS(2), FIRST_BITS(2)}}, /* abstract sockets and signals */
    {5, {FIRST_BITS(16), FIRST_BITS(2), 0}},             /* ioctls on newly opened devices */
    {4, {FIRST_BITS(15), FIRST_BITS(2), 0}},             /* TCP */
    {3, {FIRST_BITS(15), 0, 0}},                         /* truncating */
    {2, {FIRST_BITS(14), 0, 0}},                         /* moving between folders */
    {1, {FIRST_BITS(13), 0, 0}},
};

void jail_settle_in(const char *name)
{
    closefrom(STDERR_FILENO + 1);
    /* Run from a descriptor, the process would be named for its number. */
    prctl(PR_SET_NAME, name);
    /* One heap, grown by brk alone, needs the fewest system calls in the jail. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
}

/* Call this with errno still that of the failure. */
static bool do_without(const struct jail *jail, enum jail_layer layer, struct error *error)
{
    if (jail->waived & layer)
        return true;
    const char *name = jail_layer_name(layer);
    error_set_errno(error, "this host cannot confine the VMM with %s", name);
    return fail_advising(error, "enable it in the kernel, or run without it: --waive %s", name);
}

bool jail_die_with(pid_t supervisor, struct error *error)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return fail_errno(error, "cannot tie the VMM's life to its supervisor's");
    /* A supervisor that died before that call has left us to another parent. */
    return getppid() == supervisor || fail(error, ERROR_IO, "the supervisor has gone");
}

static bool drop_privileges(struct jail *jail, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
        return fail_errno(error, "cannot drop the VMM's privileges");
    jail->in_force |= JAIL_NO_NEW_PRIVILEGES | JAIL_NO_CAPABILITIES;
    return true;
}

static bool allow_paths(const struct jail *jail, int ruleset, uint64_t handled)
{
    for (size_t i = 0; i < jail->path_count; i++) {
        AUTO_FD int fd = open(jail->paths[i].path, O_PATH | O_CLOEXEC);
        struct landlock_path_beneath_attr rule = {jail->paths[i].access & handled, fd};
        if (fd >= 0 &&
            syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
            return false;
    }
    return true;
}

static long landlock_abi(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool jail_has_landlock(void)
{
    return landlock_abi() > 0;
}

static bool enter_landlock(struct jail *jail, struct error *error)
{
    long abi = landlock_abi();
    if (abi < 1)
        return do_without(jail, JAIL_LANDLOCK, error);
    size_t version = 0;
    while (landlock_versions[version].abi > abi)
        version++;

    struct ruleset denied = landlock_versions[version].denied;
    if (jail->keeps_network)
        denied.network = 0;
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &denied, sizeof denied, 0);
    if (ruleset < 0 || !allow_paths(jail, ruleset, denied.files) ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return do_without(jail, JAIL_LANDLOCK, error);
    jail->in_force |= JAIL_LANDLOCK;
    if (denied.network)
        jail->in_force |= JAIL_LANDLOCK_NETWORK;
    if (denied.scopes)
        jail->in_force |= JAIL_LANDLOCK_SCOPE;
    return true;
}

bool jail_enter(struct jail *jail, pid_t supervisor, struct error *error)
{
    /* In this order, because a change of credentials can clear the parent-death signal. */
    return drop_privileges(jail, error) && enter_landlock(jail, error) &&
           jail_die_with(supervisor, error);
}

bool jail_has_seccomp(void)
{
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0 && errno == EFAULT;
}

bool jail_seal(struct jail *jail, struct error *error)
{
    return jail_seal_with(jail, &jail_filter, error);
}

bool jail_seal_with(struct jail *jail, const struct sock_fprog *filter, struct error *error)
{
    for (size_t i = 0; i < filter->len; i++) {
        if (filter->filter[i].k == JAIL_OWN_PID)
            filter->filter[i].k = (uint32_t)getpid();
    }
    unsigned flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter) != 0)
        return do_without(jail, JAIL_SECCOMP, error);
    jail->in_force |= JAIL_SECCOMP;
    return true;
}
