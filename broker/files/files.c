#include "broker/files/files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "broker/files/fid.h"
#include "support/descriptor.h"

/* Open files leave this many descriptors to the connections, and to the rest of the supervisor. */
#define RESERVED_DESCRIPTORS (BROKER_MAX_CONNECTIONS + GRANT_MAX_COUNT + FILES_MAX_RENAME_DEPTH * 3)

static size_t open_limit(void)
{
    struct rlimit limit;
    INVARIANT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    size_t reserved = size_min(RESERVED_DESCRIPTORS, limit.rlim_cur / 2);
    return size_min(FILES_MAX_OPEN, limit.rlim_cur - reserved);
}

static bool add_roots(struct pins *pins, const struct broker_options *options, struct error *error)
{
    for (size_t i = 0; i < options->root_count; i++) {
        if (!pins_add_root(pins, &options->roots[i], error))
            return false;
    }
    if (!options->witness) /* see rehearsal.h */
        return true;
    struct descriptor_path evidence = descriptor_path(witness_folder(options->witness));
    return pins_add_root(pins, &(struct trust_root){.path = evidence.text}, error);
}

static const struct capability *find_capability(const struct gate *gate, struct span guest_path)
{
    const struct capability *folder = gate_find(gate, CLASS_FILESYSTEM, guest_path);
    struct reader name = reader_of(guest_path);
    if (folder || !reader_accept(&name, GRANT_STATE_PLACE))
        return folder;
    return gate_find(gate, CLASS_STATE, name.rest);
}

bool files_add_folder(struct files *files, const struct granted_folder *granted,
                      struct error *error)
{
    struct stat status;
    if (fstat(granted->fd, &status) < 0)
        return fail_errno(error, "cannot examine the folder granted as %s", granted->guest_path);
    struct folder *folder = &files->folders[files->folder_count++];
    *folder = (struct folder){
        .granted = *granted,
        .capability = find_capability(files->broker->gate, span_of_string(granted->guest_path)),
        .identity = identity_of(&status),
    };
    INVARIANT(folder->capability);
    return true;
}

void files_displace(struct files *files, size_t index, struct granted_folder *granted)
{
    struct folder *folder = &files->folders[index];
    INVARIANT(folder->granted.fd == granted->fd && capability_has_ended(folder->capability));
    fd_release(&granted->fd);
    granted->is_displaced = true;
    granted->was = folder->identity;
    folder->granted = *granted;
}

static bool check_folder(const struct files *files, const struct granted_folder *granted,
                         struct error *error)
{
    return granted->keeper || pins_check_grant(&files->pins, granted, error);
}

struct files *files_open(struct broker *broker, const struct broker_options *options,
                         struct error *error)
{
    AUTO(files_release) struct files *files = memory_new(1, sizeof *files);
    files->broker = broker;
    files->folders = memory_resize(NULL, GRANT_MAX_TOTAL, sizeof *files->folders);
    files->open_limit = open_limit();
    files->digest_credit = HANDLE_FIRST_CREDIT;
    if (!add_roots(&files->pins, options, error))
        return NULL;
    for (size_t i = 0; i < options->folder_count; i++) {
        if (!check_folder(files, &options->folders[i], error) ||
            !files_add_folder(files, &options->folders[i], error))
            return NULL;
    }
    return TAKE(files);
}

bool files_guard(struct broker *broker, const struct broker_options *options, struct error *error)
{
    if (!broker->files)
        broker->files = files_open(broker, &(struct broker_options){0}, error);
    struct files *files = broker->files;
    if (!files || !add_roots(&files->pins, options, error))
        return false;
    pins_compact(&files->pins);
    return files->folder_count == options->folder_count ||
           check_folder(files, &options->folders[files->folder_count], error);
}

bool files_are_writing(const struct files *files, const char *host_path)
{
    struct stat status;
    if (!files || stat(host_path, &status) < 0)
        return false;
    for (const struct mount *mount = files->mounts; mount; mount = mount->next) {
        if (!capability_has_ended(mount->capability) && fid_is_writing(mount, identity_of(&status)))
            return true;
    }
    return false;
}

void files_release(struct files **files)
{
    struct files *self = TAKE(*files);
    if (!self)
        return;
    INVARIANT(!self->mounts && self->fid_count == 0 && self->path_bytes == 0 &&
              self->open_count == 0);
    pins_release(&self->pins);
    qid_map_release(&self->qids);
    free(self->folders);
    free(self);
}

static void mount_close(struct connection *connection)
{
    struct mount *mount = connection->state;
    fid_end_all(mount);
    struct mount **place = &mount->files->mounts;
    while (*place != mount)
        place = &(*place)->next;
    *place = mount->next;
    mount->files->mount_count -= !connection->delegated;
    free(mount);
}

static const struct service mount_service = {
    .input_limit = CONNECTION_MAX_MESSAGE,
    .serve = mount_serve,
    .close = mount_close,
};

bool files_is_mount(const struct connection *connection)
{
    return connection->service == &mount_service;
}

int files_accept(struct connection *connection, struct span body)
{
    struct files *files = connection->broker->files;
    const struct capability *capability = connection->delegated;
    if (!capability)
        capability = find_capability(connection->broker->gate, body);
    if (!capability || (connection->delegated && !span_is(body, capability->scope))) {
        struct request request = {.action = ACTION_FS_LIST, .file = {body, FILE_KIND_FOLDER}};
        return judge_refuse(connection->broker, "attach", &request);
    }
    const struct folder *folder = NULL;
    for (size_t i = 0; files && i < files->folder_count; i++) {
        if (files->folders[i].capability->grant == capability->grant)
            folder = &files->folders[i];
    }
    if (!folder)
        return ENOENT;
    if (!connection->delegated && files->mount_count == files->folder_count + FILES_SPARE_MOUNTS)
        return EMFILE;

    struct mount *mount = memory_new(1, sizeof *mount);
    mount->files = files;
    mount->folder = folder;
    mount->capability = capability;
    mount->next = files->mounts;
    files->mounts = mount;
    files->mount_count += !connection->delegated;
    connection->opened_under = capability;
    connection->service = &mount_service;
    connection->state = mount;
    return 0;
}
