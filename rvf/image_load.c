/*
 * The hottest part of a launch. The kernel copies the file into a memfd a piece at a time, and we
 * hash each piece through a read-only mapping, so no writable mapping of the image ever exists.
 */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "rvf/image_parts.h"
#include "rvf/loan.h"
#include "support/pages.h"
#include "support/thread.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

#define PIECE HUGE_PAGE
#define WORTH_HUGE (512 * KIB) /* a piece with less of the file than this keeps small pages */
#define WORTH_THREAD (2 * PIECE)
#define KEPT_CLEAR (4 * PIECE) /* ahead of the hashing: the copier may be at work there */
#define COMPARED_AT_ONCE (64 * KIB)

struct copy {
    struct image *image;
    int source;
    const char *path;
    bool (*take_piece)(struct copy *copy, size_t offset);
    sem_t pieces_done;
    atomic_bool failed; /* set, after `error`, before the last post */
    struct error error;
};

static size_t memory_size_for(size_t length)
{
    return align_up(length, length % PIECE >= WORTH_HUGE ? PIECE : SMALL_PAGE);
}

/*
 * A huge page is several times cheaper to fill, map and free, and spares the guest most of its
 * faults. Collapsing gives one even where shared memory's huge pages are switched off, but only to
 * a range that already has a page. If it fails, small pages serve.
 */
static void ask_for_huge_page(const struct image *image, size_t offset)
{
    if (image->size - offset >= PIECE && fallocate(image->fd, 0, (off_t)offset, 1) == 0)
        madvise((void *)&image->bytes.data[offset], PIECE, MADV_COLLAPSE);
}

static struct span piece_at(const struct image *image, size_t offset)
{
    return span_of(&image->bytes.data[offset], size_min(PIECE, image->bytes.length - offset));
}

static bool copy_piece(struct copy *copy, size_t offset)
{
    ask_for_huge_page(copy->image, offset);
    for (size_t left = piece_at(copy->image, offset).length; left > 0;) {
        ssize_t sent = TEMP_FAILURE_RETRY(sendfile(copy->image->fd, copy->source, NULL, left));
        if (sent < 0)
            return fail_errno(&copy->error, "cannot read %s", copy->path);
        if (sent == 0)
            return fail(&copy->error, ERROR_IO, "%s shrank while it was read; try again",
                        copy->path);
        left -= (size_t)sent;
    }
    return true;
}

/* In place of copying, for memory that is borrowed. It sets no error. */
static bool compare_piece(struct copy *copy, size_t offset)
{
    AUTO_FREE uint8_t *room = memory_resize(NULL, COMPARED_AT_ONCE, 1);
    for (struct reader rest = reader_of(piece_at(copy->image, offset)); !reader_done(&rest);) {
        struct span part = reader_take(&rest, size_min(rest.rest.length, COMPARED_AT_ONCE));
        if (pread(copy->source, room, part.length, (off_t)offset) != (ssize_t)part.length ||
            !span_equal(part, span_of(room, part.length)))
            return false;
        offset += part.length;
    }
    return true;
}

static void *copy_pieces(void *argument)
{
    struct copy *copy = argument;
    for (size_t offset = 0; offset < copy->image->bytes.length && !copy->failed; offset += PIECE) {
        copy->failed = !copy->take_piece(copy, offset);
        sem_post(&copy->pieces_done);
    }
    return NULL;
}

/*
 * Where the host is slow to supply memory, copying falls behind hashing. So until the piece at
 * `offset` is there, this gets pages ready from the far end, down from `*prepared`.
 */
static void await_piece(struct copy *copy, size_t offset, size_t *prepared)
{
    while (copy->take_piece == copy_piece && *prepared > offset + KEPT_CLEAR) {
        if (sem_trywait(&copy->pieces_done) == 0)
            return;
        *prepared -= PIECE;
        ask_for_huge_page(copy->image, *prepared);
    }
    INVARIANT(TEMP_FAILURE_RETRY(sem_wait(&copy->pieces_done)) == 0);
}

static void hash_pieces(struct copy *copy)
{
    struct image *image = copy->image;
    struct hasher hasher;
    hasher_start(&hasher);
    size_t prepared = image->size - image->size % PIECE;
    for (size_t offset = 0; offset < image->bytes.length; offset += PIECE) {
        await_piece(copy, offset, &prepared);
        if (copy->failed)
            return;
        struct reader piece = reader_of(piece_at(image, offset));
        if (image->body_length / PIECE == offset / PIECE) {
            hasher_add(&hasher, reader_take(&piece, image->body_length - offset));
            image->body_digest = hasher_digest(&hasher);
        }
        hasher_add(&hasher, piece.rest);
    }
    image->identity = hasher_digest(&hasher);
}

static bool take_and_hash(struct copy *copy)
{
    INVARIANT(sem_init(&copy->pieces_done, 0, 0) == 0);
    pthread_t copier;
    bool overlapped =
        copy->image->bytes.length >= WORTH_THREAD && thread_start(&copier, copy_pieces, copy);
    if (!overlapped)
        copy_pieces(copy);
    hash_pieces(copy);
    if (overlapped)
        pthread_join(copier, NULL);
    sem_destroy(&copy->pieces_done);
    return !copy->failed;
}

static bool fill(struct image *image, int source, const char *path, struct error *error)
{
    struct copy copy = {.image = image, .source = source, .path = path, .take_piece = copy_piece};
    if (take_and_hash(&copy))
        return image_finish(image, path, error);
    *error = copy.error;
    return false;
}

/* The image is what a copy would have been, to the last byte of its padding, or there is none. */
static bool borrow(struct image *image, int source, size_t length, uint64_t body_length,
                   struct span root_page)
{
    struct error ignored;
    AUTO_FD int lent = loan_find(root_page, length);
    if (lent < 0 || !image_take_sealed(image, &lent, memory_size_for(length), length, &ignored))
        return false;
    image->body_length = body_length;
    struct copy copy = {.image = image, .source = source, .take_piece = compare_piece};
    if (span_is_zero(span_of(&image->bytes.data[length], image->size - length)) &&
        take_and_hash(&copy))
        return true;
    image_release(image);
    return false;
}

bool image_load(struct image *image, const char *path, struct error *error)
{
    size_t length;
    AUTO_FD int source = image_open_file(path, &length, error);
    if (source < 0)
        return false;
    uint8_t tail[PAGE_LENGTH];
    uint64_t body_length = image_guess_body_length(source, length, tail);
    if (body_length && borrow(image, source, length, body_length, span_of(tail, sizeof tail)))
        return true;
    if (!image_begin(image, length, memory_size_for(length), path, error))
        return false;
    image->body_length = body_length;
    if (fill(image, source, path, error))
        return true;
    image_release(image);
    return false;
}
