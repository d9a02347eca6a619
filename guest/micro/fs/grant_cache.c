/* The cache of granted files' pages, and the reads that fill it. */
#include "guest/micro/fs/grant.h"
#include "guest/micro/memory/frames.h"

/* Using a frame again is cheaper than touching a new one, and the host has a cache of its own. */
#define CACHE_PAGES 2048

/* The nodes that have clean pages, each held, in the order of their last fetch. */
static struct list cached;
static size_t fetched_since_trim;
/* The last file to be opened was not in the cache, and was then read. So will the next be. */
static bool reading_early_pays;

size_t grant_cache_drop_unmapped(struct pages *pages, size_t wanted)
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

static size_t reclaim_file(struct grant_node *file, size_t wanted)
{
    size_t freed = grant_cache_drop_unmapped(&file->clean, wanted);

    if (file->clean.count == 0) {
        list_remove(&cached, &file->cache_link);
        node_drop(&file->node);
    }
    return freed;
}

void grant_cache_reclaim(size_t wanted)
{
    list_for_each (file, &cached, struct grant_node, cache_link) {
        if (wanted == 0)
            return;
        wanted -= reclaim_file(file, wanted);
    }
}

void grant_cache_reclaim_file(struct grant_node *file)
{
    if (list_holds(&cached, &file->cache_link))
        reclaim_file(file, SIZE_MAX);
}

void grant_cache_reclaim_from(const struct grant *grant)
{
    list_for_each (file, &cached, struct grant_node, cache_link) {
        if (file->grant == grant)
            reclaim_file(file, SIZE_MAX);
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
        grant_cache_drop_unmapped(&file->clean, SIZE_MAX);
    if (attributes->size < node->size)
        cut(&file->shared, attributes->size);
}

physical_address grant_cache_find(const struct grant_node *file, uint64_t index)
{
    physical_address frame = pages_find(&file->clean, index);
    return frame ? frame : pages_find(&file->shared, index);
}

static void ask_read(struct ninep *session, enum ninep_type type, uint32_t fid, uint64_t position,
                     size_t length)
{
    ninep_ask(session, type, "484", fid, position, (unsigned)min_of(length, session->max_payload));
}

/* Takes a read's reply into `frames`, from their byte `done` up to `end`: the count or an error. */
static long take_read(struct ninep *session, const physical_address *frames, size_t done,
                      size_t end)
{
    uint32_t count;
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

static void trim_if_full(void)
{
    if (fetched_since_trim >= CACHE_PAGES) {
        grant_cache_reclaim(CACHE_PAGES);
        fetched_since_trim = 0;
    }
}

/* Takes frames for a run of missing pages from `index` on, and returns how many. */
static size_t take_frames(struct handle *handle, uint64_t index, size_t wanted,
                          physical_address *frames)
{
    struct grant_node *file = grant_node_of(handle->node);
    size_t run = index == handle->grant.next_page ? 2 * handle->grant.run : 0;
    size_t count = 0;

    trim_if_full();
    handle->grant.run = min_of(max_of(max_of(run, GRANT_FIRST_RUN), wanted), GRANT_LONGEST_RUN);
    wanted = min_of(handle->grant.run, pages_in(file->node.size) - index);
    while (count < wanted && !grant_cache_find(file, index + count) &&
           (frames[count] = frame_new()))
        count++;
    handle->grant.next_page = index + count;
    return count;
}

/* Of `done` bytes that were read towards `end`, which may be the file's. */
static size_t whole_pages(size_t done, size_t end)
{
    return done == end ? pages_in(done) : done / PAGE_BYTES;
}

/* Caches the first `filled` frames as the pages from `index` on, and drops the rest. */
static void keep(struct grant_node *file, uint64_t index, const physical_address *frames,
                 size_t count, size_t filled)
{
    for (size_t i = 0; i < count; i++) {
        if (i < filled)
            pages_add(&file->clean, index + i, frames[i]);
        else
            frame_drop(frames[i]);
    }
    fetched_since_trim += max_of(filled, 1);
    if (list_holds(&cached, &file->cache_link))
        list_remove(&cached, &file->cache_link);
    else
        node_hold(&file->node);
    list_append(&cached, &file->cache_link);
}

int grant_cache_fetch(struct handle *handle, uint64_t index, size_t wanted)
{
    struct grant_node *file = grant_node_of(handle->node);
    physical_address frames[GRANT_LONGEST_RUN];
    size_t count = take_frames(handle, index, wanted, frames);
    uint64_t start = index * PAGE_BYTES;
    size_t end = min_of(count * PAGE_BYTES, file->node.size - start);
    size_t done = 0;
    long got = count > 0 ? 0 : -ENOMEM;

    /* A read is short at the end of the file, but also at the end of a quota. */
    while (got >= 0 && done < min_of(end, PAGE_BYTES)) {
        ask_read(session_of(handle->node), NINEP_TREAD, handle->grant.fid, start + done,
                 end - done);
        got = take_read(session_of(handle->node), frames, done, end);
        if (got == 0)
            file->node.size = start + (end = done);
        done += got > 0 ? (size_t)got : 0;
    }
    keep(file, index, frames, count, whole_pages(done, end));
    reading_early_pays &= got >= 0;
    return got < 0 ? (int)got : 0;
}

void grant_early_prepare(struct early_read *read, int flags)
{
    *read = (struct early_read){0};
    if (!reading_early_pays || (flags & O_DIRECTORY))
        return;
    trim_if_full();
    while (read->count < GRANT_FIRST_RUN && (read->frames[read->count] = frame_new()))
        read->count++;
}

void grant_early_ask(struct early_read *read, struct ninep *session, uint32_t fid)
{
    if (read->count > 0)
        ask_read(session, NINEP_TREAD_EARLY, fid, 0, read->count * PAGE_BYTES);
}

void grant_early_take(struct early_read *read, struct ninep *session)
{
    if (read->count > 0)
        read->length = take_read(session, read->frames, 0, read->count * PAGE_BYTES);
}

void grant_early_keep(struct early_read *read, struct handle *handle)
{
    struct grant_node *file = grant_node_of(handle->node);
    size_t end = min_of(read->count * PAGE_BYTES, file->node.size);

    if (!S_ISREG(file->node.mode) || file->node.size == 0)
        return;
    reading_early_pays = false;
    handle->grant.was_uncached = file->clean.count == 0 && file->shared.count == 0;
    /* More than `end` means that the file has grown since it was described. */
    if (!handle->grant.was_uncached || read->length <= 0 || (size_t)read->length > end)
        return;
    handle->grant.next_page = handle->grant.run = whole_pages((size_t)read->length, end);
    keep(file, 0, read->frames, read->count, handle->grant.run);
    read->count = 0;
}

void grant_early_release(struct early_read *read)
{
    while (read->count > 0)
        frame_drop(read->frames[--read->count]);
}

void grant_early_note_read(struct handle *handle, uint64_t position)
{
    reading_early_pays |= handle->grant.was_uncached && position == 0;
    handle->grant.was_uncached = false;
}
