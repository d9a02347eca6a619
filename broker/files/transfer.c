/* Moving bytes to and from what is open. */
#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "broker/files/call.h"
#include "support/clock.h"

#define LISTING_BATCH (16 * KIB)
#define ENTRY_FIXED_SIZE (NINEP_QID_SIZE + sizeof(uint64_t) + sizeof(uint8_t) + sizeof(uint16_t))

static struct decision ask(const struct call *call, enum quota quota, uint64_t wanted)
{
    return gate_decide_bytes(call->files->broker->gate, call->mount->capability, quota, wanted,
                             clock_monotonic());
}

static int refuse(const struct call *call, const struct decision *decision)
{
    struct request request = call_request(call, call->action, span_of_string(call->fid->path));
    struct operation operation = {.name = call->name, .requests = &request, .count = 1};
    return judge_settle(call->files->broker, &operation, decision, NULL);
}

static void consume(const struct call *call, struct decision *decision, uint64_t moved)
{
    decision->amount = moved;
    gate_commit(call->files->broker->gate, decision, clock_monotonic());
}

static bool is_at_end(const struct handle *handle, uint64_t offset)
{
    struct stat status;
    return fstat(handle->fd, &status) == 0 && offset >= (uint64_t)status.st_size;
}

int serve_read(struct call *call)
{
    uint64_t offset = reader_u64(&call->fields);
    size_t wanted = size_min(reader_u32(&call->fields), call_io_unit(call));
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    struct handle *handle = call->fid->handle;
    if (handle->is_folder || !handle->readable)
        return handle->is_folder ? EISDIR : EBADF;

    size_t count_at = call->reply->length;
    buffer_put_u32(call->reply, 0);
    struct decision decision = ask(call, QUOTA_READ_BYTES, wanted);
    /* A file that just fits the quota can be read to its end. */
    if (decision.reason == REASON_READ_QUOTA && is_at_end(handle, offset))
        return 0;
    if (decision.verdict != VERDICT_ALLOW)
        return refuse(call, &decision);

    ssize_t count = pread(handle->fd, buffer_reserve(call->reply, decision.amount), decision.amount,
                          (off_t)offset);
    if (count < 0)
        return errno;
    consume(call, &decision, (size_t)count);
    handle->bytes_read += (size_t)count;
    buffer_commit(call->reply, (size_t)count);
    buffer_patch_u32(call->reply, count_at, (uint32_t)count);
    return 0;
}

/* A guest's wrong guess must not spend what the operator has rationed, or earn a refusal. */
int serve_read_early(struct call *call)
{
    uint64_t room =
        quotas_room(&call->files->broker->gate->quotas, QUOTA_READ_BYTES, clock_monotonic());
    return room == QUOTA_UNLIMITED ? serve_read(call) : EAGAIN;
}

/* The keeper charges what a commit writes, which it knows only afterwards. */
static int sync_state(struct call *call)
{
    const struct granted_folder *folder = &call->mount->folder->granted;
    struct decision decision = ask(call, QUOTA_WRITE_BYTES, folder->writable);
    call->action = ACTION_FS_WRITE;
    return decision.verdict == VERDICT_ALLOW ? folder->keeper->sync(folder->keeper)
                                             : refuse(call, &decision);
}

int serve_write(struct call *call)
{
    uint64_t offset = reader_u64(&call->fields);
    struct span bytes = reader_take_counted(&call->fields);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    struct handle *handle = call->fid->handle;
    if (!handle->writable)
        return EBADF;

    struct decision decision = ask(call, QUOTA_WRITE_BYTES, bytes.length);
    if (decision.verdict != VERDICT_ALLOW)
        return refuse(call, &decision);
    if (!handle_drop_set_id(handle->fd))
        return errno;
    ssize_t count =
        pwrite(handle->fd, bytes.data, size_min(bytes.length, decision.amount), (off_t)offset);
    if (count < 0)
        return errno;
    consume(call, &decision, (size_t)count);
    handle->bytes_written += (size_t)count;
    handle->changed |= count > 0;
    call_note_change(call);
    buffer_put_u32(call->reply, (uint32_t)count);
    /* Persistent state lies in memory, where the descriptor's own O_SYNC does nothing. */
    return handle->syncs_writes && call->mount->folder->granted.keeper ? sync_state(call) : 0;
}

/* Takes one of the kernel's linux_dirent64 records. EMSGSIZE if the reply would pass `limit`. */
static int put_entry(struct call *call, struct reader *batch, size_t limit)
{
    struct stat status = {.st_dev = call->fid->identity.device};
    status.st_ino = reader_u64(batch);
    uint64_t next_offset = reader_u64(batch);
    uint16_t record_size = reader_u16(batch);
    uint8_t type = reader_u8(batch);
    struct reader rest =
        reader_of(reader_take(batch, record_size - offsetof(struct dirent64, d_name)));
    struct span name = reader_until(&rest, '\0');
    INVARIANT(!batch->failed);
    if (call->reply->length + ENTRY_FIXED_SIZE + name.length > limit)
        return EMSGSIZE;

    status.st_mode = DTTOIF((mode_t)type);
    int result = qid_put(call->reply, &call->files->qids, &status);
    buffer_put_u64(call->reply, next_offset);
    buffer_put_u8(call->reply, type);
    call_put_string(call, name);
    return result;
}

/*
 * Takes no more from the folder than the reply will hold, so that the next request needs no seek.
 * Where a position is only a count, as on tmpfs before Linux 6.6, seeking after a removal would
 * skip names. An entry of ours is at most 7/6 the size of the kernel's record.
 */
static int put_entries(struct call *call, size_t limit)
{
    _Alignas(struct dirent64) uint8_t records[LISTING_BATCH];
    for (;;) {
        size_t room = size_min((limit - call->reply->length) * 6 / 7, sizeof records);
        ssize_t length = getdents64(call->fid->handle->fd, records, room);
        if (length < 0 && errno == EINVAL)
            return EMSGSIZE;
        if (length <= 0)
            return length < 0 ? errno : 0;
        struct reader batch = reader_of(span_of(records, (size_t)length));
        while (batch.rest.length > 0) {
            int status = put_entry(call, &batch, limit);
            if (status)
                return status;
        }
    }
}

int serve_readdir(struct call *call)
{
    uint64_t offset = reader_u64(&call->fields);
    size_t wanted = size_min(reader_u32(&call->fields), call_io_unit(call));
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    if (!call->fid->handle->is_folder)
        return ENOTDIR;
    if (lseek(call->fid->handle->fd, (off_t)offset, SEEK_SET) < 0)
        return errno;

    size_t count_at = call->reply->length;
    buffer_put_u32(call->reply, 0);
    size_t start = call->reply->length;
    int status = put_entries(call, start + wanted);
    size_t count = call->reply->length - start;
    buffer_patch_u32(call->reply, count_at, (uint32_t)count);
    /* An empty reply would say that the folder has ended. */
    if (status == EMSGSIZE)
        return count > 0 ? 0 : EINVAL;
    return status;
}

int serve_fsync(struct call *call)
{
    bool data_only = reader_u32(&call->fields);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    if (call->mount->folder->granted.keeper)
        return sync_state(call);
    int fd = call->fid->handle->fd;
    return (data_only ? fdatasync(fd) : fsync(fd)) < 0 ? errno : 0;
}
