#include "partition/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/peers/run_folder.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/listing.h"
#include "support/text.h"

#define WHAT "the partition's stored output"
#define KEPT_FILES 2
#define CHUNK_HEAD 16
#define MAX_CHUNK (64 * KIB)

struct file_name {
    char text[sizeof "18446744073709551615"];
};

static struct file_name file_name(uint64_t number)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, number);
    return name;
}

void transcript_release(struct transcript *transcript)
{
    fd_release(&transcript->folder);
    fd_release(&transcript->file);
    buffer_release(&transcript->unread);
}

bool transcript_open(struct transcript *transcript, int run_folder, const char *id,
                     struct error *error)
{
    *transcript = TRANSCRIPT_EMPTY;
    transcript->folder = openat(run_folder, run_file(id, RUN_OUTPUT_SUFFIX).text,
                                O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return transcript->folder >= 0 || fail_errno(error, "cannot open " WHAT);
}

static bool write_bytes(struct transcript *transcript, struct span bytes, struct error *error)
{
    transcript->size += bytes.length;
    return file_write_fd(transcript->file, WHAT, bytes, error);
}

static bool begin_file(struct transcript *transcript, struct error *error)
{
    transcript->number += transcript->file >= 0;
    fd_release(&transcript->file);
    if (transcript->number >= KEPT_FILES)
        unlinkat(transcript->folder, file_name(transcript->number - KEPT_FILES).text, 0);
    transcript->size = 0;
    transcript->file = openat(transcript->folder, file_name(transcript->number).text,
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (transcript->file < 0)
        return fail_errno(error, "cannot make a file for " WHAT);
    return write_bytes(transcript, span_of(&(uint32_t){TRANSCRIPT_VERSION}, sizeof(uint32_t)),
                       error);
}

bool transcript_create(struct transcript *transcript, int run_folder, const char *id,
                       uint64_t limit, struct error *error)
{
    INVARIANT(limit >= TRANSCRIPT_MIN_LIMIT);
    if (mkdirat(run_folder, run_file(id, RUN_OUTPUT_SUFFIX).text, S_IRWXU) < 0)
        return fail_errno(error, "cannot make a folder for " WHAT);
    bool opened = transcript_open(transcript, run_folder, id, error);
    transcript->limit = limit;
    /* A follower that has the file open loses nothing when the folder is removed. */
    return opened && begin_file(transcript, error);
}

bool transcript_add(struct transcript *transcript, enum transcript_stream stream, struct span bytes,
                    struct error *error)
{
    uint64_t full = transcript->limit / KEPT_FILES;
    for (struct reader rest = reader_of(bytes); !reader_done(&rest);) {
        if (transcript->size + CHUNK_HEAD >= full && !begin_file(transcript, error))
            return false;
        size_t room = size_min(full - transcript->size - CHUNK_HEAD, MAX_CHUNK);
        struct span part = reader_take(&rest, size_min(rest.rest.length, room));
        AUTO_BUFFER struct buffer chunk = {0};
        buffer_put_u32(&chunk, stream);
        buffer_put_u32(&chunk, (uint32_t)part.length);
        buffer_put_u64(&chunk, clock_wall());
        buffer_put(&chunk, part);
        if (!write_bytes(transcript, buffer_span(&chunk), error)) {
            /* Nothing may follow a chunk that is torn. */
            transcript->size = full;
            return false;
        }
    }
    return true;
}

/* The lowest number of a file from `from` on, or UINT64_MAX. */
static uint64_t first_file(const struct transcript *transcript, uint64_t from)
{
    AUTO_LISTING struct listing listing = {0};
    struct error removed;
    uint64_t first = UINT64_MAX;
    if (!listing_read(&listing, transcript->folder, ".", WHAT, &removed))
        return first;
    for (size_t i = 0; i < listing.count; i++) {
        uint64_t number;
        if (text_parse_u64(span_of_string(listing.entries[i]->d_name), &number) && number >= from)
            first = size_min(first, number);
    }
    return first;
}

static bool visit_chunks(struct transcript *transcript, struct transcript_visitor *visitor,
                         struct error *error)
{
    struct reader rest = reader_of(buffer_span(&transcript->unread));
    for (;;) {
        size_t left = rest.rest.length;
        uint32_t stream = reader_u32(&rest);
        uint32_t length = reader_u32(&rest);
        uint64_t time = reader_u64(&rest);
        if (!rest.failed &&
            (length > MAX_CHUNK || (stream != TRANSCRIPT_STDOUT && stream != TRANSCRIPT_STDERR)))
            return fail(error, ERROR_IO, WHAT " is damaged, as a power cut may leave it");
        struct transcript_chunk chunk = {stream, time, reader_take(&rest, length)};
        if (rest.failed) {
            buffer_drop_front(&transcript->unread, transcript->unread.length - left);
            return true;
        }
        if (!visitor->chunk(visitor, &chunk, error))
            return false;
    }
}

/* Reads the open file as far as it goes now. */
static bool read_file(struct transcript *transcript, struct transcript_visitor *visitor,
                      struct error *error)
{
    uint32_t version;
    if (pread(transcript->file, &version, sizeof version, 0) != sizeof version)
        return true;
    if (version != TRANSCRIPT_VERSION)
        return fail(error, ERROR_CONFIG,
                    WHAT " is of version %" PRIu32 "; use the rvm that wrote it", version);
    for (;;) {
        ssize_t count =
            read(transcript->file, buffer_reserve(&transcript->unread, MAX_CHUNK), MAX_CHUNK);
        if (count <= 0)
            return count == 0 || fail_errno(error, "cannot read " WHAT);
        buffer_commit(&transcript->unread, (size_t)count);
        if (!visit_chunks(transcript, visitor, error))
            return false;
    }
}

bool transcript_read(struct transcript *transcript, struct transcript_visitor *visitor,
                     struct error *error)
{
    for (;;) {
        /* Asked before the reading: only a file that has a successor is complete. */
        uint64_t wanted = transcript->number + (transcript->file >= 0);
        uint64_t next = first_file(transcript, wanted);
        if (transcript->file >= 0 && !read_file(transcript, visitor, error))
            return false;
        if (next == UINT64_MAX)
            return true;
        int file = openat(transcript->folder, file_name(next).text, O_RDONLY | O_CLOEXEC);
        if (file < 0 && errno == ENOENT)
            continue;
        fd_release(&transcript->file);
        transcript->file = file;
        if (file < 0 || lseek(file, sizeof(uint32_t), SEEK_SET) < 0)
            return fail_errno(error, "cannot read " WHAT);
        transcript->number = next;
        visitor->missed |= next > wanted;
        buffer_truncate(&transcript->unread, 0);
    }
}

bool transcript_remove(int run_folder, const char *id, struct error *error)
{
    AUTO_TRANSCRIPT struct transcript transcript;
    AUTO_LISTING struct listing listing = {0};
    if (!transcript_open(&transcript, run_folder, id, error) ||
        !listing_read(&listing, transcript.folder, ".", WHAT, error))
        return error->system_code == ENOENT;
    for (size_t i = 0; i < listing.count; i++)
        unlinkat(transcript.folder, listing.entries[i]->d_name, 0);
    return unlinkat(run_folder, run_file(id, RUN_OUTPUT_SUFFIX).text, AT_REMOVEDIR) == 0 ||
           errno == ENOENT || fail_errno(error, "cannot remove " WHAT);
}
