/* Reading a container where it lies, for the verbs that run nothing. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rvf/image_parts.h"
#include "support/progress.h"

#define PIECE (2 * MIB)

/* What Linux sends for a page of a mapped file that has since been cut off, or cannot be read. */
static void on_lost_page(int number)
{
    static const char complaint[] =
        "rvm: a container shrank, or its disk failed, while it was read; try again\n";
    (void)number;
    (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
    _exit(ERROR_IO);
}

/* The mapping is private and never written, so its pages come back as they were. */
static void drop_pages(const struct image *image, struct span piece)
{
    size_t start = (size_t)(piece.data - image->bytes.data);
    size_t first = start - start % PIECE;
    if (image->is_mapped_file)
        madvise((void *)&image->bytes.data[first], start + piece.length - first, MADV_DONTNEED);
}

bool image_pour(const struct image *image, struct span range, struct sink sink, struct error *error)
{
    AUTO_PROGRESS struct progress progress = progress_start("reading", range.length);
    for (struct reader rest = reader_of(range); !reader_done(&rest);) {
        struct span piece = reader_take(&rest, size_min(rest.rest.length, PIECE));
        if (!sink_put(sink, piece, error))
            return false;
        drop_pages(image, piece);
        progress_add(&progress, piece.length);
    }
    return true;
}

struct digest image_digest(const struct image *image, struct span range)
{
    struct hasher hasher;
    struct error never;
    hasher_start(&hasher);
    INVARIANT(image_pour(image, range, hasher_sink(&hasher), &never));
    return hasher_digest(&hasher);
}

bool image_map(struct image *image, const char *path, struct error *error)
{
    size_t length;
    AUTO_FD int file = image_open_file(path, &length, error);
    if (file < 0)
        return false;
    const uint8_t *data = mmap(NULL, length, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
        return fail_errno(error, "cannot read %s", path);
    signal(SIGBUS, on_lost_page);
    uint8_t tail[PAGE_LENGTH];
    *image = (struct image){.size = length,
                            .bytes = span_of(data, length),
                            .is_mapped_file = true,
                            .body_length = image_guess_body_length(file, length, tail)};
    image->fd = fd_take(&file);

    struct hasher hasher;
    struct reader rest = reader_of(image->bytes);
    hasher_start(&hasher);
    INVARIANT(
        image_pour(image, reader_take(&rest, image->body_length), hasher_sink(&hasher), error));
    image->body_digest = hasher_digest(&hasher);
    INVARIANT(image_pour(image, rest.rest, hasher_sink(&hasher), error));
    image->identity = hasher_digest(&hasher);
    return true;
}
