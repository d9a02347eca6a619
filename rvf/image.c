/*
 * The hottest part of a launch. The kernel copies the file into a memfd a piece at a time, and we
 * hash each piece through a read-only mapping, so no writable mapping of the image ever exists.
 */
#include "rvf/image.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "rvf/loan.h"
#include "rvf/page.h"
#include "support/file.h"
#include "support/thread.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

#define SMALL_PAGE (4 * KIB)
#define PIECE (2 * MIB)        /* a huge page */
#define WORTH_HUGE (512 * KIB) /* a piece with less of the file than this keeps small pages */
#define WORTH_THREAD (2 * PIECE)
#define KEPT_CLEAR (4 * PIECE) /* ahead of the hashing: the copier may be at work there */
#define COMPARED_AT_ONCE (64 * KIB)
#define SEALS (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)

struct copy {
    struct image *image;
    int source;
    const char *path;
    bool (*take_piece)(struct copy *copy, size_t offset);
    sem_t pieces_done;
    atomic_bool failed; /* set, after `error`, before the last post */
    struct error error;
};

void image_release(struct image *image)
{
    if (image->bytes.data) {
        munmap((void *)image->bytes.data, image->size);
        close(image->fd);
    }
    *image = (struct image){0};
}

static size_t memory_size_for(size_t length)
{
    return align_up(length, length % PIECE >= WORTH_HUGE ? PIECE : SMALL_PAGE);
}

/* On a huge page's boundary, which collapsing needs. NULL on failure. */
static const uint8_t *map_aligned(int fd, size_t size)
{
    uint8_t *room = mmap(NULL, size + PIECE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = align_up((uintptr_t)room, PIECE) - (uintptr_t)room;
    if (mmap(&room[before], size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(room, size + PIECE);
        return NULL;
    }
    if (before)
        munmap(room, before);
    munmap(&room[before + size], PIECE - before);
    return &room[before];
}

static bool make_memory(struct image *image, size_t length, size_t size, const char *path,
                        struct error *error)
{
    struct sysinfo host;
    if (sysinfo(&host) == 0 && length / host.mem_unit >= host.totalram)
        return fail(error, ERROR_IO, "%s is larger than this host's memory, which must hold it",
                    path);
    AUTO_FD int fd = memfd_create(IMAGE_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const uint8_t *data = fd < 0 || ftruncate(fd, (off_t)size) < 0 ? NULL : map_aligned(fd, size);
    if (!data)
        return fail_errno(error, "cannot get memory to hold %s", path);
    *image = (struct image){.fd = fd_take(&fd), .size = size, .bytes = span_of(data, length)};
    return true;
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

/*
 * Where to take the body's digest must be known before the pass, so it comes from the unsealed
 * file. It is only a hint: verification compares it with what the sealed bytes say.
 */
uint64_t image_guess_body_length(int source, size_t length, uint8_t tail[PAGE_LENGTH])
{
    struct page page;
    struct error ignored;
    bool found = length > PAGE_LENGTH &&
                 pread(source, tail, PAGE_LENGTH, (off_t)(length - PAGE_LENGTH)) == PAGE_LENGTH &&
                 page_parse(span_of(tail, PAGE_LENGTH), &page, &ignored);
    return found && page.manifest_offset < length ? page.manifest_offset : 0;
}

static bool seal(const struct image *image, const char *path, struct error *error)
{
    if (fcntl(image->fd, F_ADD_SEALS, SEALS | F_SEAL_SEAL) < 0)
        return fail_errno(error, "cannot seal the memory that holds %s", path);
    return true;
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
        return seal(image, path, error);
    *error = copy.error;
    return false;
}

/* Takes the descriptor only if it succeeds. */
static bool map_sealed(struct image *image, int *fd, uint64_t size, uint64_t length,
                       struct error *error)
{
    struct stat status;
    int seals = fcntl(*fd, F_GET_SEALS);
    if (seals < 0 || (seals & SEALS) != SEALS || fstat(*fd, &status) < 0 ||
        (uint64_t)status.st_size != size || size % SMALL_PAGE != 0 || length == 0 || length > size)
        return fail(error, ERROR_VERIFICATION,
                    "the memory is not sealed at the size that it claims");
    const uint8_t *data = map_aligned(*fd, size);
    if (!data)
        return fail_errno(error, "cannot map sealed memory");
    *image = (struct image){.fd = fd_take(fd), .size = size, .bytes = span_of(data, length)};
    return true;
}

/* The image is what a copy would have been, to the last byte of its padding, or there is none. */
static bool borrow(struct image *image, int source, size_t length, uint64_t body_length,
                   struct span root_page)
{
    struct error ignored;
    AUTO_FD int lent = loan_find(root_page, length);
    if (lent < 0 || !map_sealed(image, &lent, memory_size_for(length), length, &ignored))
        return false;
    image->body_length = body_length;
    struct copy copy = {.image = image, .source = source, .take_piece = compare_piece};
    if (span_is_zero(span_of(&image->bytes.data[length], image->size - length)) &&
        take_and_hash(&copy))
        return true;
    image_release(image);
    return false;
}

int image_open_file(const char *path, size_t *length, struct error *error)
{
    struct stat status;
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    AUTO_FD int source = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (source < 0 || fstat(source, &status) < 0) {
        error_set_errno(error, "cannot open %s", path);
        error_advise(error, "name a container that you can read");
        return -1;
    }
    if (!S_ISREG(status.st_mode) || status.st_size == 0) {
        error_set(error, ERROR_INVALID_RVF, "%s is %s; name a file that 'rvm create' made", path,
                  S_ISREG(status.st_mode) ? "empty" : "not a regular file");
        return -1;
    }
    *length = (size_t)status.st_size;
    return fd_take(&source);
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
    if (!make_memory(image, length, memory_size_for(length), path, error))
        return false;
    image->body_length = body_length;
    if (fill(image, source, path, error))
        return true;
    image_release(image);
    return false;
}

bool image_copy(struct image *image, struct span bytes, struct error *error)
{
    const char *name = "a copy";
    if (!make_memory(image, bytes.length, align_up(bytes.length, SMALL_PAGE), name, error))
        return false;
    if (!file_write_fd(image->fd, name, bytes, error) || !seal(image, name, error)) {
        image_release(image);
        return false;
    }
    image->identity = digest_of(image->bytes);
    return true;
}

bool image_seal(struct image *image, int fd, uint64_t size, struct error *error)
{
    AUTO_FD int file = fd;
    if (ftruncate(file, (off_t)size) < 0 || fcntl(file, F_ADD_SEALS, SEALS | F_SEAL_SEAL) < 0)
        return fail_errno(error, "cannot seal memory of %ju bytes", (uintmax_t)size);
    if (!map_sealed(image, &file, size, size, error))
        return false;
    image->identity = digest_of(image->bytes);
    return true;
}

void image_put_summary(struct buffer *out, const struct image *image)
{
    buffer_put_u64(out, image->size);
    buffer_put_u64(out, image->bytes.length);
    buffer_put(out, span_of(&image->identity, sizeof image->identity));
    buffer_put_u64(out, image->body_length);
    buffer_put(out, span_of(&image->body_digest, sizeof image->body_digest));
}

bool image_adopt(struct image *image, int fd, struct reader *summary, struct error *error)
{
    AUTO_FD int file = fd;
    uint64_t size = reader_u64(summary);
    uint64_t length = reader_u64(summary);
    if (!map_sealed(image, &file, size, length, error))
        return false;
    reader_copy(summary, &image->identity, sizeof image->identity);
    image->body_length = reader_u64(summary);
    reader_copy(summary, &image->body_digest, sizeof image->body_digest);
    return !summary->failed || fail(error, ERROR_VERIFICATION, "the memory's digests are missing");
}
