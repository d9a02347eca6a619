#include "broker/peers/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/descriptor.h"
#include "support/file.h"
#include "support/home.h"

#define LOCK_SUFFIX ".lock"
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define BACKLOG 256

struct run_file run_file(const char *stem, const char *suffix)
{
    struct run_file name;
    snprintf(name.text, sizeof name.text, "%s%s", stem, suffix);
    return name;
}

/* Through the folder's descriptor, since its path may be longer than a socket's can be. */
static struct sockaddr_un address_of(int folder, struct run_file name)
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

int run_folder_open(struct error *error)
{
    AUTO_FREE char *path = home_path(RUN_FOLDER, error);
    return path ? open_private(path, error) : -1;
}

int run_folder_make(struct error *error)
{
    int folder = run_folder_open(error);
    if (folder >= 0 || error->system_code != ENOENT)
        return folder;
    AUTO_FREE char *path = home_prepare(RUN_FOLDER, error);
    return path && file_make_folders(path, S_IRWXU, error) ? open_private(path, error) : -1;
}

/* An owner that leaves removes the file. */
static int lock_name(int folder, const char *name, struct error *error)
{
    int lock =
        file_lock_current(folder, run_file(name, LOCK_SUFFIX).text, O_RDWR | O_CREAT | O_NOFOLLOW,
                          S_IRUSR | S_IWUSR, LOCK_EX | LOCK_NB);
    if (lock < 0 && errno == EWOULDBLOCK)
        error_set(error, ERROR_USAGE,
                  "a partition named %s is running; end it, or choose another --name", name);
    else if (lock < 0)
        error_set_errno(error, "cannot reserve the name %s", name);
    return lock;
}

/* The caller has the name's lock, so whoever had the name is not live. */
static bool clear_name(int folder, const char *name, struct error *error)
{
    struct partition_id last;
    if (run_folder_follow(folder, name, &last)) {
        if (faccessat(folder, run_file(last.text, RUN_OUTPUT_SUFFIX).text, F_OK, 0) == 0)
            return fail(error, ERROR_USAGE,
                        "a partition named %s has ended, and its output is kept; run 'rvm rm %s', "
                        "or choose another --name",
                        name, name);
        unlinkat(folder, run_file(last.text, RUN_SOCKET_SUFFIX).text, 0);
    }
    unlinkat(folder, run_file(name, RUN_NAME_SUFFIX).text, 0);
    return true;
}

/* The caller has the name's lock, which counts no longer. */
static void give_up_name(int folder, const char *id, const char *name, bool keeps_link)
{
    struct partition_id owner;
    if (!keeps_link && run_folder_follow(folder, name, &owner) && strcmp(owner.text, id) == 0)
        unlinkat(folder, run_file(name, RUN_NAME_SUFFIX).text, 0);
    unlinkat(folder, run_file(name, LOCK_SUFFIX).text, 0);
}

static int listen_as(const struct run_entry *entry, struct error *error)
{
    struct run_file name = run_file(entry->id, RUN_SOCKET_SUFFIX);
    struct sockaddr_un address = address_of(entry->folder, name);
    AUTO_FD int listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    /* The link comes first, so that whatever a death leaves behind can be found by the name. */
    if (listener < 0 ||
        (entry->name &&
         symlinkat(name.text, entry->folder, run_file(entry->name, RUN_NAME_SUFFIX).text) < 0) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, BACKLOG) < 0) {
        error_set_errno(error, "cannot make the partition's control socket");
        return -1;
    }
    return fd_take(&listener);
}

int run_folder_enter(struct run_entry *entry, const char *name, const char *id, struct error *error)
{
    AUTO_FD int folder = run_folder_make(error);
    int lock = folder >= 0 && name ? lock_name(folder, name, error) : -1;
    if (folder < 0 || (name && lock < 0))
        return -1;
    *entry = (struct run_entry){.id = id, .name = name, .folder = fd_take(&folder), .lock = lock};
    return !name || clear_name(entry->folder, name, error) ? listen_as(entry, error) : -1;
}

void run_folder_leave(struct run_entry *entry)
{
    if (!entry->id)
        return;
    unlinkat(entry->folder, run_file(entry->id, RUN_SOCKET_SUFFIX).text, 0);
    if (entry->name)
        give_up_name(entry->folder, entry->id, entry->name, entry->keeps_name);
    fd_release(&entry->lock);
    fd_release(&entry->folder);
    entry->id = NULL;
}

void run_folder_forget(int folder, const char *id, const char *name)
{
    unlinkat(folder, run_file(id, RUN_SOCKET_SUFFIX).text, 0);
    struct error taken;
    AUTO_FD int lock =
        name && scope_is_name(span_of_string(name)) ? lock_name(folder, name, &taken) : -1;
    if (lock >= 0)
        give_up_name(folder, id, name, false);
}

bool run_folder_is_owner(int socket)
{
    struct ucred other;
    socklen_t size = sizeof other;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 &&
           other.uid == geteuid();
}

static int connect_to(struct run_file name, struct error *error)
{
    AUTO_FD int folder = run_folder_open(error);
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
    error_set(error, ERROR_CONFIG,
              RUN_FOLDER "/%s in rvm's state is another user's socket; remove it", name.text);
    return -1;
}

int run_folder_connect(enum run_key key, const char *text, struct error *error)
{
    bool is_name = scope_is_name(span_of_string(text));
    const char *suffix = key == RUN_BY_ID ? RUN_SOCKET_SUFFIX : RUN_NAME_SUFFIX;
    int fd = is_name ? connect_to(run_file(text, suffix), error) : -1;
    if (fd < 0 &&
        (!is_name || error->system_code == ENOENT || error->system_code == ECONNREFUSED)) {
        error_set(error, ERROR_NOT_FOUND, "the partition %s is not running", text);
        error->system_code = ESRCH;
    }
    return fd;
}
