#include "broker/process/keeper/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/files/pins.h"
#include "policy/path.h"
#include "support/descriptor.h"
#include "support/listing.h"

/* These are newer than the headers that we build with. */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_DEVICE_IOCTL (UINT64_C(1) << 15)
#define SCOPE_SOCKETS_AND_SIGNALS 3
#define ABI_REFER 2
#define ABI_DEVICE_IOCTL 5

#define FIRST_RIGHTS (LANDLOCK_ACCESS_FS_REFER - 1)
#define READING \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING \
    (~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | ACCESS_DEVICE_IOCTL))
#define FOR_FILES                                                                                \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
     ACCESS_TRUNCATE)

/* What programs need in order to run. Most of /etc and /proc is not: they hold others' secrets. */
static const char system_paths[] =
    "/usr /bin /sbin /lib /lib32 /lib64 /nix/store "
    "/etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/alternatives /etc/os-release "
    "/etc/passwd /etc/group /etc/nsswitch.conf /etc/localtime /etc/timezone /etc/locale.alias "
    "/etc/gitconfig /etc/gitattributes /etc/mime.types /etc/magic /etc/terminfo /etc/fonts "
    "/etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols "
    "/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/ca-trust "
    "/etc/pki/tls/openssl.cnf /etc/ca-certificates /etc/crypto-policies "
    "/proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version "
    "/proc/filesystems /sys/devices/system/cpu /sys/kernel/mm/transparent_hugepage "
    "/dev/random /dev/urandom";
static const char writable_devices[] = "/dev/null /dev/zero /dev/full";

struct builder {
    int ruleset;
    uint64_t handled;
    const struct string_list *hidden_paths;
    struct pins hidden;
};

static void builder_release(struct builder *builder)
{
    fd_release(&builder->ruleset);
    pins_release(&builder->hidden);
}

static bool add_rule(int ruleset, int fd, uint64_t rights)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(status.st_mode) ? rights : rights & FOR_FILES,
        .parent_fd = fd,
    };
    /* EBADFD is for a pipe or a memfd, which Landlock does not govern. */
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           errno == EBADFD;
}

/*
 * Landlock has no rule that takes a right away. So a folder on the way to a hidden path may only be
 * listed, and each thing in it gets a rule of its own. It recurses as deep as those paths are.
 */
static bool allow_reading(const struct builder *builder, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    struct identity identity = identity_of(&status);
    if (S_ISLNK(status.st_mode) ||
        pins_protect_object(&builder->hidden, identity) == PROTECTION_SEALED)
        return true;
    if (!pins_lie_in(&builder->hidden, identity))
        return add_rule(builder->ruleset, fd, READING);

    struct error unlisted; /* then the program gets nothing in it */
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, fd, ".", "a folder", &unlisted))
        return true;
    for (size_t i = 0; i < listing.count; i++) {
        AUTO_FD int entry = openat(fd, listing.entries[i]->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (entry >= 0 && !allow_reading(builder, entry))
            return false;
    }
    return add_rule(builder->ruleset, fd, LANDLOCK_ACCESS_FS_READ_DIR);
}

static bool lies_in_hidden_folder(const struct builder *builder, int fd)
{
    AUTO_FREE char *path = realpath(descriptor_path(fd).text, NULL);
    for (size_t i = 0; path && i < builder->hidden_paths->count; i++) {
        if (path_is_within(span_of_string(path), span_of_string(builder->hidden_paths->items[i])))
            return true;
    }
    return false;
}

static bool allow_system(const struct builder *builder, const char *paths, bool writable)
{
    struct reader rest = reader_of(span_of_string(paths));
    while (!reader_done(&rest)) {
        AUTO_FREE char *path = span_to_string(reader_until(&rest, ' '));
        AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (writable ? !add_rule(builder->ruleset, fd, builder->handled & WRITING)
                     : !allow_reading(builder, fd))
            return false;
        /* A rule is on an inode, and procfs makes a new one for a file that nobody holds open. */
        if (is_procfs(fd))
            fd_take(&fd);
    }
    return true;
}

static bool allow_order(const struct builder *builder, const struct keeper_order_head *head)
{
    for (const struct jail_reach *each = head->reach; each < head->reach + head->reach_count;
         each++) {
        if (each->writable
                ? !add_rule(builder->ruleset, each->fd, builder->handled & WRITING)
                : !lies_in_hidden_folder(builder, each->fd) && !allow_reading(builder, each->fd))
            return false;
    }
    int handed = head->slots[SLOT_HANDED];
    return add_rule(builder->ruleset, head->slots[SLOT_PROGRAM], READING) &&
           (handed < 0 || add_rule(builder->ruleset, handed, LANDLOCK_ACCESS_FS_READ_FILE));
}

static bool hide(struct builder *builder, const char *path, struct error *error)
{
    return pins_add_root(&builder->hidden, &(struct trust_root){.path = path}, error);
}

/* Whoever may read "/" is not thereby meant to read other processes, or their terminals. */
static bool hide_all(struct builder *builder, struct error *error)
{
    bool ok = hide(builder, "/proc", error) && hide(builder, "/dev", error);
    for (size_t i = 0; ok && i < builder->hidden_paths->count; i++)
        ok = hide(builder, builder->hidden_paths->items[i], error);
    return ok;
}

int landlock_build(const struct keeper_order *order, struct error *error)
{
    int abi = order->head.landlock_abi;
    struct {
        uint64_t files;
        uint64_t network;
        uint64_t scopes;
    } handled = {
        .files = FIRST_RIGHTS | (abi >= ABI_REFER ? LANDLOCK_ACCESS_FS_REFER : 0) |
                 (abi >= LANDLOCK_ABI_TRUNCATE ? ACCESS_TRUNCATE : 0) |
                 (abi >= ABI_DEVICE_IOCTL ? ACCESS_DEVICE_IOCTL : 0),
        .scopes = abi >= LANDLOCK_ABI_SIGNALS ? SCOPE_SOCKETS_AND_SIGNALS : 0,
    };
    AUTO(builder_release)
    struct builder builder = {
        .ruleset = -1, .handled = handled.files, .hidden_paths = &order->hidden};
    if (!hide_all(&builder, error))
        return -1;
    builder.ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (builder.ruleset >= 0 && allow_system(&builder, system_paths, false) &&
        allow_system(&builder, writable_devices, true) && allow_order(&builder, &order->head))
        return fd_take(&builder.ruleset);
    error_set_errno(error, "cannot make its Landlock rules");
    return -1;
}

bool landlock_enter(int ruleset, struct error *error)
{
    /* It stays open, like those above, among the descriptors that the caller shares. */
    int own = open("/proc/self", O_PATH | O_CLOEXEC);
    return (own >= 0 &&
            add_rule(ruleset, own, LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR) &&
            syscall(SYS_landlock_restrict_self, ruleset, 0) == 0) ||
           fail_errno(error, "cannot confine it with Landlock");
}
