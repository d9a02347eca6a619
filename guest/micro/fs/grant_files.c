/* Open files in a granted folder. Reads come from the cache, and writes go through it. */
#include "guest/micro/fs/grant.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"

/* Closing what was only read goes out with the next request, or else after this long. */
#define LONGEST_CLOSE_DELAY (10 * MILLISECOND)

static struct list open_handles;

uint32_t grant_open_flags(int flags)
{
    return (uint32_t)flags & (NINEP_OPEN_ACCESS_MASK | NINEP_OPEN_EXCLUSIVE | NINEP_OPEN_TRUNCATE |
                              NINEP_OPEN_APPEND | NINEP_OPEN_FOLDER);
}

void grant_note_open(struct handle *handle, uint32_t fid, int flags)
{
    if (!list_holds(&open_handles, &handle->grant.link))
        list_append(&open_handles, &handle->grant.link);
    handle->grant.fid = fid;
    handle->grant.appends = flags & O_APPEND;
    handle->grant.may_have_changed = flags & (O_ACCMODE | O_CREAT | O_TRUNC);
}

static int open_on_host(struct handle *handle, int flags)
{
    struct ninep *session = session_of(handle->node);
    struct ninep_attributes attributes;
    uint32_t fid;
    int error = grant_ask_walk(handle->entry, &fid);
    if (error)
        return error;

    ninep_ask(session, NINEP_TLOPEN, "44", fid, grant_open_flags(flags));
    grant_ask_attributes(session, fid);
    error = ninep_reply(session, NULL, 0);
    error = ninep_reply_after(session, error, NULL, 0);
    error = ninep_reply_after(session, error, &attributes, sizeof attributes);
    if (error) {
        ninep_forget(session, fid);
        return error;
    }

    /* The host may have put another file there since the lookup. */
    if (!grant_recognises(handle->entry, &attributes)) {
        ninep_forget(session, fid);
        return -ESTALE;
    }
    if (handle->grant.fid)
        ninep_forget(session, handle->grant.fid);
    grant_note_open(handle, fid, flags);
    grant_update(handle->node, &attributes);
    return 0;
}

int grant_open(struct handle *handle)
{
    return open_on_host(handle, handle->file.flags);
}

void grant_reopen_all(void)
{
    list_for_each (handle, &open_handles, struct handle, grant.link) {
        int flags = (handle->file.flags & O_ACCMODE) | (handle->grant.appends ? O_APPEND : 0) |
                    (S_ISDIR(handle->node->mode) ? O_DIRECTORY : 0);
        handle->grant.fid = 0;
        int error = open_on_host(handle, flags);
        handle->grant.lost = error == -ENOENT ? -ESTALE : error;
    }
}

static void flush_closes(struct timer *timer)
{
    (void)timer;
    grants_flush();
}

static struct timer close_delay = {.expired = flush_closes};

void grant_close(struct handle *handle)
{
    if (list_holds(&open_handles, &handle->grant.link))
        list_remove(&open_handles, &handle->grant.link);
    if (!handle->grant.fid)
        return;
    if (handle->grant.mapped)
        grant_write_back(handle);
    ninep_forget(session_of(handle->node), handle->grant.fid);
    /* The host writes a receipt at the close, and for a change it hashes the file as it is then. */
    if (handle->grant.may_have_changed)
        ninep_flush(session_of(handle->node));
    else if (!timer_is_armed(&close_delay))
        timer_arm(&close_delay, time_after(LONGEST_CLOSE_DELAY));
}

static int refresh_if_old(struct handle *handle)
{
    if (grant_trusts(grant_node_of(handle->node)->checked))
        return 0;
    return grant_operations.refresh(handle->entry, handle);
}

long grant_read(struct handle *handle, struct io *io, uint64_t position)
{
    struct grant_node *file = grant_node_of(handle->node);
    uint64_t at = position;
    long count = handle->grant.lost ?: refresh_if_old(handle);

    grant_early_note_read(handle, position);
    while (count >= 0 && io->left > 0 && at < file->node.size) {
        size_t offset = at % PAGE_BYTES;
        physical_address frame = grant_cache_find(file, at / PAGE_BYTES);
        if (!frame) {
            count = grant_cache_fetch(handle, at / PAGE_BYTES, pages_in(offset + io->left));
            continue;
        }
        /* Held, as the copy may fault, and the fault may reclaim. */
        frame_hold(frame);
        count = io_put(io, (uint8_t *)frame_pointer(frame) + offset,
                       min_of(PAGE_BYTES - offset, file->node.size - at));
        frame_drop(frame);
        at += count > 0 ? (uint64_t)count : 0;
    }
    return at > position || count >= 0 ? (long)(at - position) : count;
}

/* Writes at most max_payload bytes. A fid that appends moves `*position` to where they went. */
static long send(struct handle *handle, const void *bytes, size_t length, uint64_t *position)
{
    struct grant_node *file = grant_node_of(handle->node);
    struct ninep *session = session_of(handle->node);
    struct ninep_attributes attributes;
    uint32_t count = 0;

    ninep_ask(session, NINEP_TWRITE, "48b", handle->grant.fid, *position, bytes, (unsigned)length);
    if (handle->grant.appends)
        grant_ask_attributes(session, handle->grant.fid);
    int error = ninep_reply(session, &count, sizeof count);
    file->written = true;
    if (handle->grant.appends &&
        !ninep_reply_after(session, error, &attributes, sizeof attributes)) {
        file->node.size += count;
        grant_update(&file->node, &attributes);
        *position = file->node.size - min_of(count, file->node.size);
    }
    if (error || count == 0 || count > length)
        return error ? error : -EIO;
    file->node.size = max_of(file->node.size, *position + count);
    return count;
}

static void update_cache(struct grant_node *file, const uint8_t *bytes, size_t length, uint64_t at)
{
    for (size_t done = 0, step; done < length; done += step, at += step) {
        physical_address frame = grant_cache_find(file, at / PAGE_BYTES);
        step = min_of(PAGE_BYTES - at % PAGE_BYTES, length - done);
        if (frame)
            memcpy((uint8_t *)frame_pointer(frame) + at % PAGE_BYTES, bytes + done, step);
    }
}

/* F_SETFL does not reach the host, so a fid that appends when it should not is opened anew. */
static int stop_appending(struct handle *handle)
{
    return handle->grant.appends ? open_on_host(handle, handle->file.flags & O_ACCMODE) : 0;
}

/* Where the bytes of one write are gathered. */
static uint8_t *staging_buffer(void)
{
    static uint8_t *buffer;

    if (!buffer)
        buffer = heap_new(NINEP_MAX_PAYLOAD);
    return buffer;
}

long grant_write(struct handle *handle, struct io *io, uint64_t *position)
{
    if (handle->grant.lost)
        return handle->grant.lost;
    uint8_t *staging = staging_buffer();
    size_t chunk = session_of(handle->node)->max_payload;
    uint64_t at = *position;
    size_t total = 0;
    long count = handle->file.flags & O_APPEND ? 0 : stop_appending(handle);

    while (count >= 0 && io->left > 0) {
        long taken = io_get(io, staging, chunk);
        count = taken < 0 ? taken : send(handle, staging, (size_t)taken, &at);
        if (count < 0)
            break;
        update_cache(grant_node_of(handle->node), staging, (size_t)count, at);
        at += (uint64_t)count;
        total += (size_t)count;
        if (count < taken)
            break;
    }
    *position = at - total;
    if (total > 0 && (handle->file.flags & O_DSYNC) && (count = grant_sync(handle)))
        return count;
    return total > 0 ? (long)total : count;
}

long grant_get_pages(struct handle *handle, uint64_t index, size_t count, bool for_writing,
                     physical_address *frames)
{
    struct grant_node *file = grant_node_of(handle->node);
    int error = handle->grant.lost
                    ?: index < pages_in(file->node.size) ? 0
                                                         : refresh_if_old(handle);
    size_t given = 0;

    if (!error && index < pages_in(file->node.size) && !grant_cache_find(file, index))
        error = grant_cache_fetch(handle, index, count);
    if (error)
        return error == -ENOMEM ? error : -EIO;
    handle->grant.mapped |= for_writing;
    for (; given < count && index < pages_in(file->node.size); given++, index++) {
        physical_address frame = frames[given] = grant_cache_find(file, index);
        if (!frame)
            break;
        frame_hold(frame);
        if (for_writing && !pages_find(&file->shared, index))
            pages_add(&file->shared, index, pages_take(&file->clean, index));
    }
    return given > 0 ? (long)given : -ENXIO;
}

/* Writes a run of adjoining shared pages, and moves `*index` past it. */
static int write_run(struct handle *handle, const struct pages *shared, uint64_t *index)
{
    uint8_t *staging = staging_buffer();
    uint64_t first = *index;
    physical_address frame;

    for (; *index - first < GRANT_LONGEST_RUN && (frame = pages_find(shared, *index)); ++*index)
        memcpy(staging + (*index - first) * PAGE_BYTES, frame_pointer(frame), PAGE_BYTES);
    uint64_t start = first * PAGE_BYTES;
    uint64_t end = min_of(*index * PAGE_BYTES, handle->node->size);
    for (uint64_t at = start; at < end;) {
        long count = send(handle, staging + (at - start),
                          min_of(end - at, session_of(handle->node)->max_payload), &at);
        if (count < 0)
            return (int)count;
        at += (uint64_t)count;
    }
    return 0;
}

int grant_write_back(struct handle *handle)
{
    struct pages *shared = &grant_node_of(handle->node)->shared;

    if (shared->count == 0 || !file_is_writable(&handle->file))
        return 0;
    int error = handle->grant.lost ?: stop_appending(handle);
    for (uint64_t index = 0; !error && (index = pages_next(shared, index)) != NO_PAGE;)
        error = write_run(handle, shared, &index);
    if (!error)
        grant_cache_drop_unmapped(shared, SIZE_MAX);
    return error;
}

int grant_sync(struct handle *handle)
{
    struct ninep *session = session_of(handle->node);

    if (handle->grant.lost)
        return handle->grant.lost;
    int error = grant_write_back(handle);
    ninep_ask(session, NINEP_TFSYNC, "44", handle->grant.fid, 0);
    return ninep_reply_after(session, error, NULL, 0);
}
