#include "rvf/loan.h"

#include <fcntl.h>
#include <unistd.h>

#include "rvf/page.h"
#include "support/home.h"

/* An offset is a container's key, and beneath that a descriptor's number. */
#define DESCRIPTOR_BITS 20
#define KEY_BITS 42
#define DESCRIPTORS ((off_t)1 << DESCRIPTOR_BITS)

#define IMAGE_LINK "/memfd:" IMAGE_MEMORY_NAME " (deleted)"

static bool is_enabled;
/* Never closed: closing any descriptor of the file would drop this process's locks. */
static int lock_file = -1;

void loans_enable(void)
{
    is_enabled = true;
}

/* On a host's first run, the state folder is made only after the container is read. */
static bool open_lock_file(void)
{
    if (is_enabled && lock_file < 0) {
        struct error ignored;
        AUTO_FREE char *path = home_path(LOAN_FILE, &ignored);
        if (path)
            lock_file = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    }
    return lock_file >= 0;
}

/* The root page is signed, and holds the digest of the manifest, which holds the body's. */
static off_t first_offset(struct span root_page, uint64_t length)
{
    struct digest digest = digest_of(root_page);
    struct reader reader = reader_of(span_of(digest.bytes, DIGEST_SIZE));
    uint64_t key = (reader_u64(&reader) ^ length) & ((UINT64_C(1) << KEY_BITS) - 1);
    return (off_t)(key << DESCRIPTOR_BITS);
}

/* Opening anything else might wait, or have an effect. */
static bool leads_to_an_image(const char *link)
{
    char target[sizeof IMAGE_LINK];
    ssize_t length = readlink(link, target, sizeof target);
    return length > 0 && span_is(span_of(target, (size_t)length), IMAGE_LINK);
}

int loan_find(struct span root_page, uint64_t length)
{
    if (!open_lock_file())
        return -1;
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = first_offset(root_page, length), .l_len = DESCRIPTORS};
    if (fcntl(lock_file, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK || lock.l_pid <= 0)
        return -1;
    AUTO_FREE char *link =
        string_format("/proc/%d/fd/%d", lock.l_pid, (int)(lock.l_start % DESCRIPTORS));
    return leads_to_an_image(link) ? open(link, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
}

void loan_offer(const struct image *image)
{
    struct span page;
    uint64_t length = image->bytes.length;
    if (length <= PAGE_LENGTH || image->fd >= DESCRIPTORS || !open_lock_file() ||
        !span_slice(image->bytes, length - PAGE_LENGTH, PAGE_LENGTH, &page))
        return;
    struct flock lock = {
        .l_type = F_RDLCK, .l_start = first_offset(page, length) + image->fd, .l_len = 1};
    fcntl(lock_file, F_SETLK, &lock);
}
