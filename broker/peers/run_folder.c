#include "broker/peers/run_folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "broker/descriptor.h"
#include "policy/scope.h"
#include "support/file.h"
#include "support/home.h"
#include "support/listing.h"

#define SOCKET_SUFFIX ".socket"
#define NAME_SUFFIX ".name"
#define LOCK_SUFFIX ".lock"
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define BACKLOG 256

struct entry_name {
    char text[SCOPE_MAX_NAME + sizeof SOCKET_SUFFIX];
};

static struct entry_name entry_name(const char *stem, const char *suffix)
{
    struct entry_name name;
    snprintf(name.text, sizeof name.text, "%s%s", stem, suffix);
    return name;
}

/* Through the folder's descriptor, since its path may be longer than a socket's can be. */
static struct sockaddr_un address_of(int folder, struct entry_name name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    _Static_assert(sizeof(struct descriptor_path) + sizeof name <= sizeof address.sun_path,
                   "every entry has an address");
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", descriptor_path(folder).text,
             name.text);
    return address;
}

static int open_private(const char *path, struct error *error)
{
    AUTO_FD int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0) {
        error_set_errno(error, "cannot open %s", path);
        return -1;
    }
    if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO))) {
        error_set(error, ERROR_CONFIG, "%s is not private; make it your own, with mode 0700", path);
        return -1;
    }
    return fd_take(&folder);
}

/* An owner that leaves removes the file, so a lock counts only on one that still has its name. */
static int lock_name(int folder, const char *name, struct error *error)
{
    for (;;) {
        AUTO_FD int lock = openat(folder, entry_name(name, LOCK_SUFFIX).text,
                                  O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
        struct stat status;
        if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0 || fstat(lock, &status) < 0) {
            if (errno == EWOULDBLOCK)
                error_set(error, ERROR_USAGE,
                          "a partition named %s is running; end it, or choose another --name",
                          name);
            else
                error_set_errno(error, "cannot reserve the name %s", name);
            return -1;
        }
        if (status.st_nlink > 0)
            return fd_take(&lock);
    }
}

/* Removes the name's link and the socket behind it. The caller has the name's lock. */
static void remove_link(const struct run_entry *entry)
{
    struct entry_name link = entry_name(entry->name, NAME_SUFFIX);
    struct entry_name target = {""};
    if (readlinkat(entry->folder, link.text, target.text, sizeof target.text - 1) > 0 &&
        scope_is_name(span_of_string(target.text)))
        unlinkat(entry->folder, target.text, 0);
    unlinkat(entry->folder, link.text, 0);
}

static int listen_as(const struct run_entry *entry, struct error *error)
{
    struct entry_name name = entry_name(entry->id, SOCKET_SUFFIX);
    struct sockaddr_un address = address_of(entry->folder, name);
    AUTO_FD int listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    /* The link comes first, so that whatever a death leaves behind can be found by the name. */
    if (listener < 0 ||
        (entry->name &&
         symlinkat(name.text, entry->folder, entry_name(entry->name, NAME_SUFFIX).text) < 0) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, BACKLOG) < 0) {
        error_set_errno(error, "cannot make the partition's control socket");
        return -1;
    }
    return fd_take(&listener);
}

int run_folder_enter(struct run_entry *entry, const char *name, const char *id, struct error *error)
{
    AUTO_FREE char *path = home_prepare(RUN_FOLDER, error);
    if (!path || !file_make_folders(path, S_IRWXU, error))
        return -1;
    AUTO_FD int folder = open_private(path, error);
    int lock = folder >= 0 && name ? lock_name(folder, name, error) : -1;
    if (folder < 0 || (name && lock < 0))
        return -1;
    *entry = (struct run_entry){id, name, fd_take(&folder), lock};
    if (name)
        remove_link(entry);
    return listen_as(entry, error);
}

void run_folder_leave(struct run_entry *entry)
{
    if (!entry->id)
        return;
    if (entry->name) {
        remove_link(entry);
        unlinkat(entry->folder, entry_name(entry->name, LOCK_SUFFIX).text, 0);
    } else {
        unlinkat(entry->folder, entry_name(entry->id, SOCKET_SUFFIX).text, 0);
    }
    fd_release(&entry->lock);
    fd_release(&entry->folder);
    entry->id = NULL;
}

bool run_folder_is_owner(int socket)
{
    struct ucred other;
    socklen_t size = sizeof other;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 &&
           other.uid == geteuid();
}

static int connect_to(struct entry_name name, struct error *error)
{
    AUTO_FREE char *path = home_path(RUN_FOLDER, error);
    AUTO_FD int folder = path ? open_private(path, error) : -1;
    if (folder < 0)
        return -1;
    struct sockaddr_un address = address_of(folder, name);
    AUTO_FD int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        error_set_errno(error, "cannot reach the partition's supervisor");
        return -1;
    }
    if (run_folder_is_owner(fd))
        return fd_take(&fd);
    error_set(error, ERROR_CONFIG, "%s/%s is another user's socket; remove it", path, name.text);
    return -1;
}

int run_folder_connect(enum run_key key, const char *text, struct error *error)
{
    bool is_name = scope_is_name(span_of_string(text));
    const char *suffix = key == RUN_BY_ID ? SOCKET_SUFFIX : NAME_SUFFIX;
    int fd = is_name ? connect_to(entry_name(text, suffix), error) : -1;
    if (fd < 0 &&
        (!is_name || error->system_code == ENOENT || error->system_code == ECONNREFUSED)) {
        error_set(error, ERROR_NOT_FOUND, "the partition %s is not running", text);
        error->system_code = ESRCH;
    }
    return fd;
}

/* True if the entry `file` is an id with `suffix`. */
static bool id_of_entry(const char *file, const char *suffix, struct partition_id *id)
{
    struct reader reader = reader_of(span_of_string(file));
    struct span stem = reader_take_while(&reader, isxdigit);
    if (stem.length != sizeof id->text - 1 || !span_is(reader.rest, suffix))
        return false;
    snprintf(id->text, sizeof id->text, "%s", file);
    return true;
}

static bool find_exactly(int folder, const char *who, struct partition_id *id)
{
    struct entry_name socket = entry_name(who, SOCKET_SUFFIX);
    if (faccessat(folder, socket.text, F_OK, 0) == 0 && id_of_entry(socket.text, SOCKET_SUFFIX, id))
        return true;
    struct entry_name target = {""};
    return readlinkat(folder, entry_name(who, NAME_SUFFIX).text, target.text,
                      sizeof target.text - 1) > 0 &&
           id_of_entry(target.text, SOCKET_SUFFIX, id);
}

static bool fail_unknown(const char *who, struct error *error)
{
    error_set(error, ERROR_NOT_FOUND, "the partition %s is not running; see 'rvm ps -a'", who);
    error->system_code = ESRCH;
    return false;
}

bool run_folder_find(const char *who, struct partition_id *id, struct error *error)
{
    AUTO_FREE char *path = home_path(RUN_FOLDER, error);
    AUTO_FD int folder = path ? open_private(path, error) : -1;
    if (folder < 0)
        return error->system_code == ENOENT && fail_unknown(who, error);
    if (!scope_is_name(span_of_string(who)))
        return fail_unknown(who, error);
    if (find_exactly(folder, who, id))
        return true;

    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, folder, ".", path, error))
        return false;
    size_t matches = 0;
    for (size_t i = 0; i < listing.count; i++) {
        const char *file = listing.entries[i]->d_name;
        matches +=
            span_starts_with(span_of_string(file), who) && id_of_entry(file, SOCKET_SUFFIX, id);
    }
    if (matches > 1)
        return fail(error, ERROR_USAGE, "the ids of %zu partitions begin with %s; give more of it",
                    matches, who);
    return matches == 1 || fail_unknown(who, error);
}
