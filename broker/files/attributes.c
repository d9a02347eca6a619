/* A file's attributes. The guest sees every file as root's. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "broker/files/place.h"
#include "support/clock.h"
#include "support/descriptor.h"

#define TIME_CHANGES (NINEP_SETATTR_ATIME | NINEP_SETATTR_MTIME)
#define REAL_CHANGES (NINEP_SETATTR_MODE | NINEP_SETATTR_SIZE | TIME_CHANGES)

static void put_time(struct buffer *out, struct timespec time)
{
    buffer_put_u64(out, (uint64_t)time.tv_sec);
    buffer_put_u64(out, (uint64_t)time.tv_nsec);
}

static int examine_fid(struct call *call, struct stat *status)
{
    if (call->fid->handle)
        return fstat(call->fid->handle->fd, status) < 0 ? errno : 0;
    AUTO_PLACE struct place place = PLACE_EMPTY;
    int result = place_of_fid(call, call->fid, &place);
    *status = place.status;
    return result;
}

int serve_getattr(struct call *call)
{
    reader_u64(&call->fields); /* the mask */
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    struct buffer *reply = call->reply;
    struct stat status;
    buffer_put_u64(reply, NINEP_GETATTR_BASIC);
    int result = examine_fid(call, &status);
    if (!result)
        result = qid_put(reply, &call->files->qids, &status);
    if (result)
        return result;

    buffer_put_u32(reply, status.st_mode);
    buffer_put_u32(reply, 0); /* uid */
    buffer_put_u32(reply, 0); /* gid */
    buffer_put_u64(reply, status.st_nlink);
    buffer_put_u64(reply, 0); /* rdev */
    buffer_put_u64(reply, (uint64_t)status.st_size);
    buffer_put_u64(reply, call_io_unit(call));
    buffer_put_u64(reply, (uint64_t)status.st_blocks);
    put_time(reply, status.st_atim);
    put_time(reply, status.st_mtim);
    put_time(reply, status.st_ctim);
    put_time(reply, (struct timespec){0}); /* btime */
    buffer_put_u64(reply, 0);              /* gen */
    buffer_put_u64(reply, 0);              /* data_version */
    return 0;
}

struct change {
    uint32_t valid;
    mode_t mode;
    uid_t owner;
    gid_t group;
    uint64_t size;
    struct timespec times[2]; /* as utimensat takes them */
    bool is_out_of_range;
};

static struct timespec take_time(struct reader *fields, struct change *change, uint32_t wanted,
                                 uint32_t given)
{
    uint64_t seconds = reader_u64(fields);
    uint64_t nanoseconds = reader_u64(fields);
    if (!(change->valid & wanted))
        return (struct timespec){.tv_nsec = UTIME_OMIT};
    if (!(change->valid & given))
        return (struct timespec){.tv_nsec = UTIME_NOW};
    change->is_out_of_range |= nanoseconds >= SECOND;
    return (struct timespec){(time_t)seconds, (long)nanoseconds};
}

static struct change take_change(struct reader *fields)
{
    struct change change = {0};
    change.valid = reader_u32(fields);
    change.mode = reader_u32(fields);
    change.owner = reader_u32(fields);
    change.group = reader_u32(fields);
    change.size = reader_u64(fields);
    change.is_out_of_range = (change.valid & NINEP_SETATTR_SIZE) && change.size > INT64_MAX;
    change.times[0] = take_time(fields, &change, NINEP_SETATTR_ATIME, NINEP_SETATTR_ATIME_GIVEN);
    change.times[1] = take_time(fields, &change, NINEP_SETATTR_MTIME, NINEP_SETATTR_MTIME_GIVEN);
    return change;
}

static int check_possible(const struct change *change, mode_t mode)
{
    if (S_ISLNK(mode))
        return change->valid & (NINEP_SETATTR_MODE | NINEP_SETATTR_SIZE) ? EOPNOTSUPP : 0;
    if (S_ISDIR(mode))
        return change->valid & NINEP_SETATTR_SIZE ? EISDIR : 0;
    return S_ISREG(mode) ? 0 : EPERM;
}

/* No set-id bit is ever given, though a folder may keep the one that shares its group. */
static mode_t safe_mode(mode_t asked, mode_t present)
{
    return asked & (ACCESSPERMS | S_ISVTX | (S_ISDIR(present) ? present & S_ISGID : 0));
}

static bool resize(struct handle *handle, const struct place *place, off_t size)
{
    if (!handle_drop_set_id(place->fd))
        return false;
    if (!handle || !handle->writable) {
        /* Not truncate, which would wait for a lease. */
        AUTO_FD int fd = open(descriptor_path(place->fd).text, O_WRONLY | HANDLE_OPEN_FLAGS);
        return fd >= 0 && ftruncate(fd, size) == 0;
    }
    /* What is open for writing stays so, whatever its mode has become. */
    handle->changed = true;
    return ftruncate(handle->fd, size) == 0;
}

static bool apply(struct call *call, const struct place *place, const struct change *change)
{
    struct descriptor_path path = descriptor_path(place->fd);
    if ((change->valid & NINEP_SETATTR_SIZE) &&
        !resize(call->fid->handle, place, (off_t)change->size))
        return false;
    if ((change->valid & NINEP_SETATTR_MODE) && chmod(path.text, change->mode) < 0)
        return false;
    return !(change->valid & TIME_CHANGES) || utimensat(AT_FDCWD, path.text, change->times, 0) == 0;
}

/* The times themselves are left out: they differ whenever an agent asks again. */
static cJSON *describe_change(const struct change *change)
{
    cJSON *json = json_new_object();
    if (change->valid & NINEP_SETATTR_MODE)
        json_add_format(json, "mode", "%04o", change->mode);
    if (change->valid & NINEP_SETATTR_SIZE)
        json_add_u64(json, "size", change->size);
    json_add_bool(json, "times", change->valid & (NINEP_SETATTR_ATIME | NINEP_SETATTR_MTIME));
    return json;
}

int serve_setattr(struct call *call)
{
    struct change change = take_change(&call->fields);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    if (change.is_out_of_range)
        return EINVAL;
    if (((change.valid & NINEP_SETATTR_UID) && change.owner != 0) ||
        ((change.valid & NINEP_SETATTR_GID) && change.group != 0))
        return EPERM;
    if (!(change.valid & REAL_CHANGES))
        return 0;

    AUTO_PLACE struct place place = PLACE_EMPTY;
    int status = place_of_fid(call, call->fid, &place);
    if (!status)
        status = check_possible(&change, place.status.st_mode);
    if (status)
        return status;
    change.mode = safe_mode(change.mode, place.status.st_mode);

    struct request request = place_request(call, &place, ACTION_FS_WRITE);
    if ((change.valid & NINEP_SETATTR_MODE) && change.mode != (place.status.st_mode & ALLPERMS))
        request.file.reserved = place.protection != PROTECTION_NONE;
    const char *name = change.valid & NINEP_SETATTR_SIZE ? "truncate" : call->name;
    AUTO_JSON cJSON *particulars = describe_change(&change);
    struct operation operation = {
        .name = name,
        .requests = &request,
        .count = 1,
        .particulars = particulars,
    };
    uint64_t seq;
    status = call_judge(call, &operation, &seq);
    if (status)
        return status;
    return apply(call, &place, &change) ? 0 : judge_failure(call->files->broker, seq);
}
