/* Finding files, which needs no decision. */
#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "broker/files/place.h"

static bool is_unused(struct call *call, uint32_t number)
{
    return number != NINEP_NO_FID && !fid_find(call->mount, number);
}

static int give_fid(struct call *call, uint32_t number, const struct place *place)
{
    int status = fid_check_room(call->mount, place->path);
    if (!status)
        fid_point(call->mount, number, place);
    return status;
}

int serve_attach(struct call *call)
{
    uint32_t number = reader_u32(&call->fields);
    reader_u32(&call->fields); /* afid */
    call_take_string(call);    /* uname */
    call_take_string(call);    /* aname */
    reader_u32(&call->fields); /* uid */
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    if (!is_unused(call, number))
        return EBADF;

    AUTO_PLACE struct place root = PLACE_EMPTY;
    int status = place_of_root(call, &root);
    if (!status)
        status = qid_put(call->reply, &call->files->qids, &root.status);
    return status ? status : give_fid(call, number, &root);
}

static int step(struct call *call, struct place *place, struct span name)
{
    int status = place_descend(call, place, name);
    return status ? status : qid_put(call->reply, &call->files->qids, &place->status);
}

static int walk(struct call *call, uint32_t number, const struct span *names, uint16_t count)
{
    AUTO_PLACE struct place place = PLACE_EMPTY;
    int status = place_of_fid(call, call->fid, &place);
    size_t count_at = call->reply->length;
    buffer_put_u16(call->reply, count);
    for (uint16_t walked = 0; !status && walked < count; walked++) {
        status = step(call, &place, names[walked]);
        /* A short walk cannot say why it stopped, so it is kept for what the guest can work out. */
        if (walked > 0 && (status == ENOENT || status == ENOTDIR)) {
            buffer_patch(call->reply, count_at, span_of(&walked, sizeof walked));
            return 0;
        }
    }
    return status ? status : give_fid(call, number, &place);
}

int serve_walk(struct call *call)
{
    uint32_t number = reader_u32(&call->fields);
    uint16_t count = reader_u16(&call->fields);
    struct span names[NINEP_MAX_WALK];
    if (count > NINEP_MAX_WALK)
        return CALL_MALFORMED;
    for (size_t i = 0; i < count; i++)
        names[i] = call_take_string(call);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    bool moves_itself = number == call->fid->number && !call->fid->handle;
    return moves_itself || is_unused(call, number) ? walk(call, number, names, count) : EBADF;
}

int serve_readlink(struct call *call)
{
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_PLACE struct place place = PLACE_EMPTY;
    int status = place_of_fid(call, call->fid, &place);
    if (status)
        return status;
    if (!S_ISLNK(place.status.st_mode))
        return EINVAL;

    char target[NINEP_MAX_PATH + 1];
    ssize_t length = readlinkat(place.fd, "", target, sizeof target);
    if (length < 0)
        return errno;
    if ((size_t)length > size_min(NINEP_MAX_PATH, call_io_unit(call)))
        return ENAMETOOLONG;
    call_put_string(call, span_of(target, (size_t)length));
    return 0;
}

int serve_statfs(struct call *call)
{
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_PLACE struct place place = PLACE_EMPTY;
    int status = place_of_fid(call, call->fid, &place);
    if (status)
        return status;
    struct statfs filesystem;
    if (fstatfs(place.fd, &filesystem) < 0)
        return errno;

    buffer_put_u32(call->reply, V9FS_MAGIC);
    buffer_put_u32(call->reply, (uint32_t)filesystem.f_frsize); /* the unit of the next three */
    buffer_put_u64(call->reply, filesystem.f_blocks);
    buffer_put_u64(call->reply, filesystem.f_bfree);
    buffer_put_u64(call->reply, filesystem.f_bavail);
    buffer_put_u64(call->reply, filesystem.f_files);
    buffer_put_u64(call->reply, filesystem.f_ffree);
    buffer_put_u64(call->reply, 0); /* fsid */
    buffer_put_u32(call->reply, NINEP_MAX_NAME);
    return 0;
}
