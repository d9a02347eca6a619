/* From a 9P request's bytes to its handler, and from the handler's result to the reply. */
#include <errno.h>

#include "broker/files/call.h"

_Static_assert(NINEP_MAX_MSIZE <= CONNECTION_MAX_MESSAGE, "a message fits a connection's input");

/* What stands between a request and the host's files. */
enum guard {
    GUARD_NONE,     /* it touches no file, or only lets go of one */
    GUARD_LIVE,     /* it looks something up, or uses what is open: the capability must be live */
    GUARD_BYTES,    /* the handler checks revocation and a byte quota */
    GUARD_DECISION, /* the handler gets a decision, with its receipt, before it acts */
};

struct handler {
    const char *name;
    int (*serve)(struct call *call);
    enum guard guard;
    enum action action;
    enum {
        NO_FID,
        ANY_FID,
        OPEN_FID
    } first_field;
};

static int serve_version(struct call *call)
{
    uint32_t msize = reader_u32(&call->fields);
    bool is_ours = span_is(call_take_string(call), NINEP_VERSION_STRING);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    if (msize < NINEP_MIN_MSIZE)
        return EINVAL;
    msize = (uint32_t)size_min(msize, NINEP_MAX_MSIZE);
    fid_end_all(call->mount);
    call->mount->msize = is_ours ? msize : 0;
    buffer_put_u32(call->reply, msize);
    call_put_string(call, span_of_string(is_ours ? NINEP_VERSION_STRING : "unknown"));
    return 0;
}

/* Requests are answered in order, so the one to be flushed has had its answer. */
static int serve_flush(struct call *call)
{
    reader_u16(&call->fields);
    return reader_done(&call->fields) ? 0 : CALL_MALFORMED;
}

static int serve_mknod(struct call *call)
{
    (void)call;
    return EPERM;
}

/* Any other request, those for authentication and extended attributes among them, is EOPNOTSUPP. */
static const struct handler handlers[] = {
    [NINEP_TVERSION] = {"version", serve_version, GUARD_NONE},
    [NINEP_TFLUSH] = {"flush", serve_flush, GUARD_NONE},
    [NINEP_TMKNOD] = {"mknod", serve_mknod, GUARD_NONE},
    [NINEP_TCLUNK] = {"close", serve_clunk, GUARD_NONE, .first_field = ANY_FID},

    [NINEP_TATTACH] = {"attach", serve_attach, GUARD_LIVE, ACTION_FS_LIST, NO_FID},
    [NINEP_TWALK] = {"lookup", serve_walk, GUARD_LIVE, ACTION_FS_READ, ANY_FID},
    [NINEP_TGETATTR] = {"getattr", serve_getattr, GUARD_LIVE, ACTION_FS_READ, ANY_FID},
    [NINEP_TREADLINK] = {"readlink", serve_readlink, GUARD_LIVE, ACTION_FS_READ, ANY_FID},
    [NINEP_TSTATFS] = {"statfs", serve_statfs, GUARD_LIVE, ACTION_FS_READ, ANY_FID},
    [NINEP_TREADDIR] = {"list", serve_readdir, GUARD_LIVE, ACTION_FS_LIST, OPEN_FID},
    [NINEP_TFSYNC] = {"fsync", serve_fsync, GUARD_LIVE, ACTION_FS_READ, OPEN_FID},
    [NINEP_TLOCK] = {"lock", serve_lock, GUARD_LIVE, ACTION_FS_READ, OPEN_FID},
    [NINEP_TGETLOCK] = {"lock", serve_getlock, GUARD_LIVE, ACTION_FS_READ, OPEN_FID},

    [NINEP_TREAD] = {"read", serve_read, GUARD_BYTES, ACTION_FS_READ, OPEN_FID},
    [NINEP_TREAD_EARLY] = {"read", serve_read_early, GUARD_BYTES, ACTION_FS_READ, OPEN_FID},
    [NINEP_TWRITE] = {"write", serve_write, GUARD_BYTES, ACTION_FS_WRITE, OPEN_FID},

    [NINEP_TLOPEN] = {"open", serve_open, GUARD_DECISION, ACTION_FS_READ, ANY_FID},
    [NINEP_TLCREATE] = {"create", serve_create, GUARD_DECISION, ACTION_FS_WRITE, ANY_FID},
    [NINEP_TSETATTR] = {"setattr", serve_setattr, GUARD_DECISION, ACTION_FS_WRITE, ANY_FID},
    [NINEP_TMKDIR] = {"mkdir", serve_mkdir, GUARD_DECISION, ACTION_FS_WRITE, ANY_FID},
    [NINEP_TSYMLINK] = {"symlink", serve_symlink, GUARD_DECISION, ACTION_FS_WRITE, ANY_FID},
    [NINEP_TLINK] = {"link", serve_link, GUARD_DECISION, ACTION_FS_WRITE, ANY_FID},
    [NINEP_TRENAME] = {"rename", serve_rename, GUARD_DECISION, ACTION_FS_WRITE, ANY_FID},
    [NINEP_TRENAMEAT] = {"rename", serve_renameat, GUARD_DECISION, ACTION_FS_WRITE, ANY_FID},
    [NINEP_TUNLINKAT] = {"delete", serve_unlinkat, GUARD_DECISION, ACTION_FS_DELETE, ANY_FID},
    [NINEP_TREMOVE] = {"delete", serve_remove, GUARD_DECISION, ACTION_FS_DELETE, ANY_FID},
};

struct request call_request(const struct call *call, enum action action, struct span path)
{
    const struct capability *capability = call->mount->capability;
    if (capability->class != CLASS_STATE)
        return (struct request){capability, action, .file.path = path};
    bool writes = action_traits(action)->rights & RIGHT_WRITE;
    return (struct request){capability, writes ? ACTION_STATE_WRITE : ACTION_STATE_READ,
                            .state.name = span_of_string(capability->scope)};
}

void call_note_change(const struct call *call)
{
    struct folder_keeper *keeper = call->mount->folder->granted.keeper;
    if (keeper)
        keeper->changed(keeper);
}

int call_judge(struct call *call, struct operation *operation, uint64_t *seq)
{
    operation->asker = call->connection;
    if (call->mount->folder->granted.keeper)
        operation->source = operation->target = (struct span){0};
    int status = judge(call->files->broker, operation, seq);
    if (status == 0 && operation->requests[operation->count - 1].action == ACTION_STATE_WRITE)
        call_note_change(call);
    return status == JUDGE_HELD ? CALL_HELD : status;
}

static int require_live(const struct call *call)
{
    const struct capability *capability = call->mount->capability;
    if (capability_is_live(capability))
        return 0;
    struct request request = call_request(
        call, call->action, span_of_string(call->fid ? call->fid->path : capability->scope));
    return judge_refuse(call->files->broker, call->name, &request);
}

static int dispatch(struct call *call, uint8_t type)
{
    if (call->mount->msize == 0 && type != NINEP_TVERSION)
        return CALL_MALFORMED;
    if (type >= COUNT_OF(handlers) || !handlers[type].serve)
        return EOPNOTSUPP;
    const struct handler *handler = &handlers[type];
    call->name = handler->name;
    call->action = handler->action;
    if (handler->first_field != NO_FID) {
        call->fid = fid_find(call->mount, reader_u32(&call->fields));
        if (call->fields.failed)
            return CALL_MALFORMED;
        if (!call->fid || (handler->first_field == OPEN_FID && !call->fid->handle))
            return EBADF;
    }
    /* A displaced folder has no descriptor through which to find what the decision is about. */
    bool is_beyond_reach =
        handler->guard == GUARD_DECISION && call->mount->folder->granted.is_displaced;
    int status = handler->guard == GUARD_LIVE || is_beyond_reach ? require_live(call) : 0;
    return status ? status : handler->serve(call);
}

static void put_header(struct buffer *out, uint8_t type, uint16_t tag)
{
    buffer_put_u32(out, 0);
    buffer_put_u8(out, type);
    buffer_put_u16(out, tag);
}

static int answer(struct call *call, uint8_t type, uint16_t tag)
{
    struct buffer *reply = call->reply;
    size_t start = reply->length;
    put_header(reply, (uint8_t)(type + 1), tag);
    int status = dispatch(call, type);
    if (status != 0)
        buffer_truncate(reply, start);
    if (status > 0) {
        put_header(reply, NINEP_RLERROR, tag);
        buffer_put_u32(reply, (uint32_t)status);
    }
    if (status >= 0)
        buffer_patch_u32(reply, start, (uint32_t)(reply->length - start));
    return status;
}

size_t mount_serve(struct connection *connection, struct span input)
{
    struct mount *mount = connection->state;
    struct reader message = reader_of(input);
    uint32_t size = reader_u32(&message);
    uint8_t type = reader_u8(&message);
    uint16_t tag = reader_u16(&message);
    if (message.failed)
        return 0;
    if (size < NINEP_HEADER_SIZE || size > (mount->msize ? mount->msize : NINEP_MIN_MSIZE)) {
        broker_violation(connection->broker, "a 9P message of %u bytes", size);
        return 0;
    }
    struct span fields = reader_take(&message, size - NINEP_HEADER_SIZE);
    if (message.failed)
        return 0;

    struct call call = {
        .connection = connection,
        .files = mount->files,
        .mount = mount,
        .fields = reader_of(fields),
        .reply = connection_output(connection),
    };
    int status = answer(&call, type, tag);
    if (status == CALL_MALFORMED)
        broker_violation(connection->broker, "a 9P message of type %u, malformed or too early",
                         type);
    connection->unfinished = status == CALL_UNFINISHED;
    return status < 0 ? 0 : size;
}
