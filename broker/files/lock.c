/*
 * Record locks. Each is an open file description's lock on the host, so it holds against other
 * fids, other partitions and the host's own programs, and ends with its fid.
 */
#include <errno.h>
#include <fcntl.h>

#include "broker/files/call.h"

_Static_assert(NINEP_LOCK_READ == F_RDLCK && NINEP_LOCK_WRITE == F_WRLCK &&
                   NINEP_LOCK_UNLOCK == F_UNLCK,
               "the types pass through");

/* Takes the fields that lock and getlock both end with. */
static int take_range(struct call *call, uint8_t type, struct flock *lock)
{
    uint64_t start = reader_u64(&call->fields);
    uint64_t length = reader_u64(&call->fields);
    reader_u32(&call->fields); /* process */
    call_take_string(call);    /* client */
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    *lock = (struct flock){
        .l_type = type,
        .l_whence = SEEK_SET,
        .l_start = (off_t)start,
        .l_len = (off_t)length,
    };
    return start > INT64_MAX || length > INT64_MAX - start ? EINVAL : 0;
}

/* The host's kernel keeps a record for each range, and there are no more ranges than edges. */
static bool admit_edge(const struct mount *mount, struct handle *handle, off_t edge)
{
    struct files *files = mount->files;
    for (size_t i = 0; i < handle->lock_edge_count; i++) {
        if (handle->lock_edges[i] == edge)
            return true;
    }
    if (files->lock_edge_count >= mount_share(mount, FILES_MAX_LOCK_EDGES))
        return false;
    handle->lock_edges =
        memory_resize(handle->lock_edges, handle->lock_edge_count + 1, sizeof edge);
    handle->lock_edges[handle->lock_edge_count++] = edge;
    files->lock_edge_count++;
    return true;
}

int serve_lock(struct call *call)
{
    uint8_t type = reader_u8(&call->fields);
    reader_u32(&call->fields); /* flags */
    struct flock lock;
    int status = take_range(call, type, &lock);
    if (status)
        return status;
    struct handle *handle = call->fid->handle;
    if (type == NINEP_LOCK_UNLOCK && lock.l_start == 0 && lock.l_len == 0)
        handle_forget_locks(call->files, handle);
    else if (!admit_edge(call->mount, handle, lock.l_start) ||
             !admit_edge(call->mount, handle, lock.l_start + lock.l_len))
        return ENOLCK;
    bool taken = fcntl(handle->fd, F_OFD_SETLK, &lock) == 0;
    if (!taken && errno != EAGAIN && errno != EACCES)
        return errno;
    buffer_put_u8(call->reply, taken ? NINEP_LOCK_TAKEN : NINEP_LOCK_BLOCKED);
    return 0;
}

int serve_getlock(struct call *call)
{
    uint8_t type = reader_u8(&call->fields);
    struct flock lock;
    /* Linux's client asks with its own test's result, "unlocked", in place of the type. */
    int status = take_range(call, type == NINEP_LOCK_UNLOCK ? NINEP_LOCK_WRITE : type, &lock);
    if (status)
        return status;
    if (fcntl(call->fid->handle->fd, F_OFD_GETLK, &lock) < 0)
        return errno;
    buffer_put_u8(call->reply, (uint8_t)lock.l_type);
    buffer_put_u64(call->reply, (uint64_t)lock.l_start);
    buffer_put_u64(call->reply, (uint64_t)lock.l_len);
    buffer_put_u32(call->reply, 0); /* the holder is no process that the guest knows */
    call_put_string(call, span_of_string(""));
    return 0;
}
