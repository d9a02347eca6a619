/* Open files in a granted folder. Reads fill a cache of pages, and writes go through it. */
#include "guest/micro/fs/grant.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"

/* In pages. A run doubles while the reading is sequential. */
#define FIRST_RUN 4
#define LONGEST_RUN (NINEP_MAX_PAYLOAD / PAGE_BYTES)
/* Using a frame again is cheaper than touching a new one, and the host has a cache of its own. */
#define CACHE_PAGES 2048
/* Closing what was only read goes out with the next request, or else after this long. */
#define LONGEST_CLOSE_DELAY (10 * MILLISECOND)

/* The nodes that have clean pages, each held, in the order of their last fetch. */
static struct list cached;
static size_t fetched_since_trim;
static struct list open_handles;

/* Returns how many frames it freed. */
static size_t drop_unmapped(struct pages *pages, size_t wanted)
{
    size_t freed = 0;

    for (uint64_t index = pages_next(pages, 0); index != NO_PAGE && freed < wanted;
         index = pages_next(pages, index + 1)) {
        if (frame_is_exclusive(pages_find(pages, index))) {
            pages_remove(pages, index, index + 1);
            freed++;
        }
    }
    return freed;
}

void grant_cache_reclaim(size_t wanted)
{
    list_for_each (file, &cached, struct grant_node, cache_link) {
        if (wanted == 0)
            return;
        wanted -= drop_unmapped(&file->clean, wanted);
        if (file->clean.count == 0) {
            list_remove(&cached, &file->cache_link);
            node_drop(&file->node);
        }
    }
}

void grant_cache_drop(void)
{
    list_for_each (file, &cached, struct grant_node, cache_link)
        pages_remove(&file->clean, 0, NO_PAGE);
    grant_cache_reclaim(SIZE_MAX);
}

static bool is_same_time(struct timespec known, struct ninep_time told)
{
    return known.tv_sec == told.seconds && known.tv_nsec == told.nanoseconds;
}

static void cut(struct pages *pages, uint64_t size)
{
    pages_remove(pages, pages_in(size), NO_PAGE);
    pages_zero(pages, size, align_up(size, PAGE_BYTES));
}

void grant_cache_check(struct grant_node *file, const struct ninep_attributes *attributes)
{
    const struct node *node = &file->node;
    bool modified = attributes->size != node->size ||
                    (!file->written && !is_same_time(node->modified, attributes->modified));

    /* On a mere doubt, mapped pages stay: taking them back is slow. */
    if (modified)
        pages_remove(&file->clean, 0, NO_PAGE);
    else if (!file->settled || !is_same_time(node->changed, attributes->changed))
        drop_unmapped(&file->clean, SIZE_MAX);
    if (attributes->size < node->size)
        cut(&file->shared, attributes->size);
}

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

static physical_address find_page(const struct grant_node *file, uint64_t index)
{
    physical_address frame = pages_find(&file->clean, index);
    return frame ? frame : pages_find(&file->shared, index);
}

/* One read into `frames`, from byte `done` of them up to byte `end`. The count, or an error. */
static long read_into(struct handle *handle, uint64_t start, const physical_address *frames,
                      size_t done, size_t end)
{
    struct ninep *session = session_of(handle->node);
    uint32_t count;

    ninep_ask(session, NINEP_TREAD, "484", handle->grant.fid, start + done,
              (unsigned)min_of(end - done, session->max_payload));
    int error = ninep_reply(session, &count, sizeof count);
    if (error || count > end - done)
        return error ? error : -EIO;
    for (size_t at = done; at < done + count && !error;) {
        size_t step = min_of(PAGE_BYTES - at % PAGE_BYTES, done + count - at);
        error = ninep_reply_more(
            session, (uint8_t *)frame_pointer(frames[at / PAGE_BYTES]) + at % PAGE_BYTES, step);
        at += step;
    }
    return error ? error : (long)count;
}

/* Takes frames for a run of missing pages from `index` on, and returns how many. */
static size_t take_frames(struct handle *handle, uint64_t index, size_t wanted,
                          physical_address *frames)
{
    struct grant_node *file = grant_node_of(handle->node);
    size_t run = index == handle->grant.next_page ? 2 * handle->grant.run : 0;
    size_t count = 0;

    if (fetched_since_trim >= CACHE_PAGES) {
        grant_cache_reclaim(CACHE_PAGES);
        fetched_since_trim = 0;
    }
    handle->grant.run = min_of(max_of(max_of(run, FIRST_RUN), wanted), LONGEST_RUN);
    wanted = min_of(handle->grant.run, pages_in(file->node.size) - index);
    while (count < wanted && !find_page(file, index + count) && (frames[count] = frame_new()))
        count++;
    handle->grant.next_page = index + count;
    fetched_since_trim += count;
    return count;
}

/* Caches a missing page and perhaps more, unless the file turns out to end before it. */
static int fetch(struct handle *handle, uint64_t index, size_t wanted)
{
    struct grant_node *file = grant_node_of(handle->node);
    physical_address frames[LONGEST_RUN];
    size_t count = take_frames(handle, index, wanted, frames);
    uint64_t start = index * PAGE_BYTES;
    size_t end = min_of(count * PAGE_BYTES, file->node.size - start);
    size_t done = 0;
    long got = count > 0 ? 0 : -ENOMEM;

    /* A read is short at the end of the file, but also at the end of a quota. */
    while (got >= 0 && done < min_of(end, PAGE_BYTES)) {
        got = read_into(handle, start, frames, done, end);
        if (got == 0)
            file->node.size = start + (end = done);
        done += got > 0 ? (size_t)got : 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (i < (done == end ? pages_in(done) : done / PAGE_BYTES))
            pages_add(&file->clean, index + i, frames[i]);
        else
            frame_drop(frames[i]);
    }
    if (list_holds(&cached, &file->cache_link))
        list_remove(&cached, &file->cache_link);
    else
        node_hold(&file->node);
    list_append(&cached, &file->cache_link);
    return got < 0 ? (int)got : 0;
}

long grant_read(struct handle *handle, struct io *io, uint64_t position)
{
    struct grant_node *file = grant_node_of(handle->node);
    uint64_t at = position;
    long count = handle->grant.lost ?: refresh_if_old(handle);

    while (count >= 0 && io->left > 0 && at < file->node.size) {
        size_t offset = at % PAGE_BYTES;
        physical_address frame = find_page(file, at / PAGE_BYTES);
        if (!frame) {
            count = fetch(handle, at / PAGE_BYTES, pages_in(offset + io->left));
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
        physical_address frame = find_page(file, at / PAGE_BYTES);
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

    if (!error && index < pages_in(file->node.size) && !find_page(file, index))
        error = fetch(handle, index, count);
    if (error)
        return error == -ENOMEM ? error : -EIO;
    handle->grant.mapped |= for_writing;
    for (; given < count && index < pages_in(file->node.size); given++, index++) {
        physical_address frame = frames[given] = find_page(file, index);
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

    for (; *index - first < LONGEST_RUN && (frame = pages_find(shared, *index)); ++*index)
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
        drop_unmapped(shared, SIZE_MAX);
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
