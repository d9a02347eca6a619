/* Opening, creating and closing. */
#include <errno.h>
#include <fcntl.h>

#include "broker/files/place.h"
#include "support/descriptor.h"

_Static_assert(NINEP_OPEN_READ == O_RDONLY && NINEP_OPEN_WRITE == O_WRONLY &&
                   NINEP_OPEN_READ_WRITE == O_RDWR,
               "the access modes pass through");

static int host_flags(uint32_t flags)
{
    return (int)(flags & NINEP_OPEN_ACCESS_MASK) | (flags & NINEP_OPEN_TRUNCATE ? O_TRUNC : 0) |
           (flags & NINEP_OPEN_APPEND ? O_APPEND : 0) | (flags & NINEP_OPEN_SYNC ? O_SYNC : 0) |
           (flags & NINEP_OPEN_FOLDER ? O_DIRECTORY : 0);
}

static bool writes(int flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || (flags & (O_TRUNC | O_CREAT));
}

static int check_openable(const struct call *call, mode_t mode, int flags)
{
    if (call->fid->handle)
        return EBADF;
    if ((flags & O_ACCMODE) == O_ACCMODE)
        return EINVAL;
    if (call->files->open_count >= mount_share(call->mount, call->files->open_limit))
        return EMFILE;
    if (S_ISLNK(mode))
        return ELOOP;
    if (S_ISDIR(mode))
        return writes(flags) ? EISDIR : 0;
    if (flags & O_DIRECTORY)
        return ENOTDIR;
    /* A FIFO, a socket or a device would be a way out of the folder. */
    return S_ISREG(mode) ? 0 : EPERM;
}

static int judge_open(struct call *call, const struct place *place, int flags, uint64_t *seq)
{
    struct request requests[2];
    AUTO_JSON cJSON *particulars = writes(flags) ? json_new_object() : NULL;
    if (particulars)
        json_add_bool(particulars, "truncate", flags & O_TRUNC);
    struct operation operation = {
        .name = flags & O_CREAT ? "create" : "open",
        .requests = requests,
        .particulars = particulars,
    };
    if (flags & O_DIRECTORY)
        requests[operation.count++] = place_request(call, place, ACTION_FS_LIST);
    else if ((flags & O_ACCMODE) != O_WRONLY)
        requests[operation.count++] = place_request(call, place, ACTION_FS_READ);
    if (writes(flags))
        requests[operation.count++] = place_request(call, place, ACTION_FS_WRITE);
    return call_judge(call, &operation, seq);
}

/* Makes the call's fid the file that was just opened as `fd`, or records that it was not. */
static int finish_open(struct call *call, struct place *place, int fd, int flags, uint64_t seq)
{
    AUTO_FD int opened = fd;
    if (opened < 0 || fstat(opened, &place->status) < 0)
        return judge_failure(call->files->broker, seq);
    errno = qid_put(call->reply, &call->files->qids, &place->status);
    if (errno)
        return judge_failure(call->files->broker, seq);
    buffer_put_u32(call->reply, call_io_unit(call));
    struct fid *fid = fid_point(call->mount, call->fid->number, place);
    fid->handle = handle_open(call->files, fd_take(&opened), flags, seq);
    /* A digest would give away whatever is short enough to guess. */
    if (call->mount->folder->granted.keeper)
        fid->handle->digest_omitted = "private";
    return 0;
}

static int open_existing(struct call *call, struct place *place, int flags)
{
    if (S_ISDIR(place->status.st_mode))
        flags |= O_DIRECTORY;
    uint64_t seq;
    int status = check_openable(call, place->status.st_mode, flags);
    if (!status)
        status = judge_open(call, place, flags, &seq);
    if (status)
        return status;
    if (writes(flags) && !handle_drop_set_id(place->fd))
        return judge_failure(call->files->broker, seq);
    int fd = open(descriptor_path(place->fd).text, flags | HANDLE_OPEN_FLAGS);
    return finish_open(call, place, fd, flags, seq);
}

static int open_new(struct call *call, struct entry *entry, int flags, mode_t mode)
{
    entry->place.status.st_mode = S_IFREG;
    uint64_t seq;
    int status = check_openable(call, S_IFREG, flags);
    if (!status)
        status = judge_open(call, &entry->place, flags, &seq);
    if (status)
        return status;
    /* O_EXCL, because whatever has taken the name since was not judged. */
    int fd = openat(entry->folder.fd, entry_name(entry), flags | O_EXCL | HANDLE_OPEN_FLAGS,
                    mode & ACCESSPERMS);
    return finish_open(call, &entry->place, fd, flags, seq);
}

int serve_open(struct call *call)
{
    uint32_t flags = reader_u32(&call->fields);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_PLACE struct place place = PLACE_EMPTY;
    int status = place_of_fid(call, call->fid, &place);
    return status ? status : open_existing(call, &place, host_flags(flags));
}

int serve_create(struct call *call)
{
    struct span name = call_take_string(call);
    uint32_t flags = reader_u32(&call->fields);
    mode_t mode = reader_u32(&call->fields);
    reader_u32(&call->fields); /* gid */
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;

    AUTO_ENTRY struct entry entry = ENTRY_EMPTY;
    int status = entry_in_fid(call, call->fid, name, &entry);
    if (!status)
        status = fid_check_room(call->mount, entry.place.path);
    if (status)
        return status;
    if (entry.place.fd < 0)
        return open_new(call, &entry, host_flags(flags) | O_CREAT, mode);
    if (flags & NINEP_OPEN_EXCLUSIVE)
        return EEXIST;
    if (S_ISDIR(entry.place.status.st_mode))
        return EISDIR;
    return open_existing(call, &entry.place, host_flags(flags));
}

int serve_clunk(struct call *call)
{
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    if (call->fid->handle && !handle_prepare_close(call->files, call->fid->handle))
        return CALL_UNFINISHED;
    fid_end(call->mount, call->fid);
    return 0;
}
