#include "guest/linux/fs/fids.h"

#include <stdlib.h>

#define REPLAY_TAG 0
#define REPLAY_ROOT (NINEP_NO_FID - 1)
#define REOPEN_FLAGS \
    (NINEP_OPEN_ACCESS_MASK | NINEP_OPEN_APPEND | NINEP_OPEN_SYNC | NINEP_OPEN_FOLDER)

void fids_release(struct fids *fids)
{
    for (size_t i = 0; i < fids->count; i++)
        free(fids->items[i].path);
    free(fids->items);
}

/* The pointer is good until the next call. */
static struct fid *slot(struct fids *fids, uint32_t number)
{
    for (; fids->count <= number; fids->count++) {
        fids->items = memory_grow(fids->items, fids->count, sizeof *fids->items);
        fids->items[fids->count] = (struct fid){0};
    }
    return &fids->items[number];
}

static void set_fid(struct fids *fids, uint32_t number, struct fid value)
{
    struct fid *fid = slot(fids, number);
    free(fid->path);
    *fid = value;
}

int fids_check(const struct fids *fids, const struct buffer *request)
{
    uint8_t type = message_type(request);
    if (type == NINEP_TVERSION || type == NINEP_TFLUSH)
        return 0;
    struct reader fields = message_fields(request);
    uint32_t number = reader_u32(&fields);
    return number < fids->count ? fids->items[number].error : 0;
}

/* The path of the fid `number`, and then of the `count` names that come next. */
static char *take_path(struct fids *fids, uint32_t number, struct reader *fields, unsigned count)
{
    const char *start = slot(fids, number)->path;
    AUTO_BUFFER struct buffer path = {0};
    buffer_put_string(&path, start ?: "");
    while (count--) {
        buffer_put_u8(&path, '/');
        buffer_put(&path, message_take_string(fields));
    }
    return start ? string_copy(buffer_string(&path)) : NULL;
}

static char *take_entry(struct fids *fids, struct reader *fields)
{
    uint32_t folder = reader_u32(fields);
    return take_path(fids, folder, fields, 1);
}

/* All that is at or beneath `from` goes to `to`, or loses its name if that is NULL. */
static void move_paths(struct fids *fids, const char *from, const char *to)
{
    for (size_t i = 0; from && i < fids->count; i++) {
        char **path = &fids->items[i].path;
        if (!*path || !span_starts_with(span_of_string(*path), from))
            continue;
        const char *rest = *path + strlen(from);
        if (*rest && *rest != '/')
            continue;
        AUTO_FREE char *old = *path;
        *path = to ? string_format("%s%s", to, rest) : NULL;
    }
}

static void follow_rename(struct fids *fids, uint32_t number, struct reader *fields, unsigned names)
{
    AUTO_FREE char *from = take_path(fids, number, fields, names);
    AUTO_FREE char *to = take_entry(fids, fields);
    if (from && to && strcmp(from, to) == 0)
        return;
    move_paths(fids, to, NULL);
    move_paths(fids, from, to);
}

static void follow_removal(struct fids *fids, uint32_t number, struct reader *fields,
                           unsigned names)
{
    AUTO_FREE char *path = take_path(fids, number, fields, names);
    move_paths(fids, path, NULL);
}

static void follow_walk(struct fids *fids, uint32_t number, struct reader *fields,
                        const struct buffer *reply)
{
    uint32_t made = reader_u32(fields);
    uint16_t count = reader_u16(fields);
    struct reader results = message_fields(reply);
    if (reader_u16(&results) == count)
        set_fid(fids, made, (struct fid){true, .path = take_path(fids, number, fields, count)});
}

static void follow_open(struct fids *fids, uint32_t number, struct reader *fields, unsigned names)
{
    char *path = take_path(fids, number, fields, names);
    set_fid(fids, number, (struct fid){true, path, .is_open = true, .flags = reader_u32(fields)});
}

void fids_follow(struct fids *fids, const struct buffer *request, const struct buffer *reply)
{
    struct reader fields = message_fields(request);
    uint32_t number = reader_u32(&fields);
    uint8_t type = message_type(request);
    if (reply) {
        struct reader results = message_fields(reply);
        if (type == NINEP_TVERSION)
            fids->msize = reader_u32(&results);
        else if (type == NINEP_TATTACH)
            set_fid(fids, number, (struct fid){true, .path = string_copy("")});
        else if (type == NINEP_TWALK)
            follow_walk(fids, number, &fields, reply);
        else if (type == NINEP_TLOPEN || type == NINEP_TLCREATE)
            follow_open(fids, number, &fields, type == NINEP_TLCREATE);
        else if (type == NINEP_TRENAME || type == NINEP_TRENAMEAT)
            follow_rename(fids, number, &fields, type == NINEP_TRENAMEAT);
        else if (type == NINEP_TREMOVE || type == NINEP_TUNLINKAT)
            follow_removal(fids, number, &fields, type == NINEP_TUNLINKAT);
    }
    if (type == NINEP_TCLUNK || type == NINEP_TREMOVE)
        set_fid(fids, number, (struct fid){0});
}

struct replay {
    int host;
    struct buffer request;
    struct buffer reply;
};

static void replay_release(struct replay *replay)
{
    buffer_release(&replay->request);
    buffer_release(&replay->reply);
}

/* Most requests start with a fid. */
static struct buffer *begin(struct replay *replay, uint8_t type, uint32_t first)
{
    message_start(&replay->request, type, REPLAY_TAG);
    buffer_put_u32(&replay->request, first);
    return &replay->request;
}

static int ask(struct replay *replay)
{
    return message_exchange(replay->host, &replay->request, &replay->reply);
}

static int attach(struct replay *replay, uint32_t msize)
{
    message_put_string(begin(replay, NINEP_TVERSION, msize), span_of_string(NINEP_VERSION_STRING));
    int error = ask(replay);
    struct buffer *request = begin(replay, NINEP_TATTACH, REPLAY_ROOT);
    buffer_put_u32(request, NINEP_NO_FID);
    message_put_string(request, (struct span){0});
    message_put_string(request, (struct span){0});
    buffer_put_u32(request, 0);
    return error ?: ask(replay);
}

/* With no name, it copies the fid. One name at a time, since only then does a failure say why. */
static int walk(struct replay *replay, uint32_t from, uint32_t to, struct span name)
{
    struct buffer *request = begin(replay, NINEP_TWALK, from);
    buffer_put_u32(request, to);
    buffer_put_u16(request, name.length > 0);
    if (name.length)
        message_put_string(request, name);
    return ask(replay);
}

static void clunk(struct replay *replay, uint32_t number)
{
    begin(replay, NINEP_TCLUNK, number);
    ask(replay);
}

static int remake(struct replay *replay, uint32_t number, const struct fid *fid)
{
    if (!fid->path)
        return ESTALE;
    struct reader names = reader_of(span_of_string(fid->path));
    int error = walk(replay, REPLAY_ROOT, number, reader_until(&names, '/'));
    while (!error && !reader_done(&names))
        error = walk(replay, number, number, reader_until(&names, '/'));
    if (!error && fid->is_open) {
        buffer_put_u32(begin(replay, NINEP_TLOPEN, number), fid->flags & REOPEN_FLAGS);
        error = ask(replay);
    }
    if (error)
        clunk(replay, number);
    return error == ENOENT ? ESTALE : error;
}

bool fids_replay(struct fids *fids, int host)
{
    AUTO(replay_release) struct replay replay = {.host = host};
    if (attach(&replay, fids->msize))
        return false;
    for (uint32_t number = 0; number < fids->count; number++) {
        struct fid *fid = &fids->items[number];
        if (fid->exists && !fid->error)
            fid->error = remake(&replay, number, fid);
    }
    clunk(&replay, REPLAY_ROOT);
    return true;
}
