#include "rvf/image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "rvf/image_parts.h"
#include "support/file.h"
#include "support/pages.h"

void image_release(struct image *image)
{
    if (image->bytes.data) {
        munmap((void *)image->bytes.data, image->size);
        close(image->fd);
    }
    *image = (struct image){0};
}

bool image_begin(struct image *image, size_t length, size_t size, const char *path,
                 struct error *error)
{
    struct sysinfo host;
    if (sysinfo(&host) == 0 && length / host.mem_unit >= host.totalram)
        return fail(error, ERROR_IO, "%s is larger than this host's memory, which must hold it",
                    path);
    AUTO_FD int fd = memfd_create(IMAGE_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const uint8_t *data = fd < 0 || ftruncate(fd, (off_t)size) < 0 ? NULL : pages_map(fd, size);
    if (!data)
        return fail_errno(error, "cannot get memory to hold %s", path);
    *image = (struct image){.fd = fd_take(&fd), .size = size, .bytes = span_of(data, length)};
    return true;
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

bool image_finish(const struct image *image, const char *path, struct error *error)
{
    if (!pages_seal(image->fd))
        return fail_errno(error, "cannot seal the memory that holds %s", path);
    return true;
}

bool image_take_sealed(struct image *image, int *fd, uint64_t size, uint64_t length,
                       struct error *error)
{
    struct stat status;
    if (!pages_are_sealed(*fd) || fstat(*fd, &status) < 0 || (uint64_t)status.st_size != size ||
        size % SMALL_PAGE != 0 || length == 0 || length > size)
        return fail(error, ERROR_VERIFICATION,
                    "the memory is not sealed at the size that it claims");
    const uint8_t *data = pages_map(*fd, size);
    if (!data)
        return fail_errno(error, "cannot map sealed memory");
    *image = (struct image){.fd = fd_take(fd), .size = size, .bytes = span_of(data, length)};
    return true;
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

bool image_copy(struct image *image, struct span bytes, struct error *error)
{
    const char *name = "a copy";
    if (!image_begin(image, bytes.length, align_up(bytes.length, SMALL_PAGE), name, error))
        return false;
    if (!file_write_fd(image->fd, name, bytes, error) || !image_finish(image, name, error)) {
        image_release(image);
        return false;
    }
    image->identity = digest_of(image->bytes);
    return true;
}

bool image_seal(struct image *image, int fd, uint64_t size, struct error *error)
{
    AUTO_FD int file = fd;
    if (ftruncate(file, (off_t)size) < 0 || !pages_seal(file))
        return fail_errno(error, "cannot seal memory of %ju bytes", (uintmax_t)size);
    if (!image_take_sealed(image, &file, size, size, error))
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
    if (!image_take_sealed(image, &file, size, length, error))
        return false;
    reader_copy(summary, &image->identity, sizeof image->identity);
    image->body_length = reader_u64(summary);
    reader_copy(summary, &image->body_digest, sizeof image->body_digest);
    return !summary->failed || fail(error, ERROR_VERIFICATION, "the memory's digests are missing");
}
