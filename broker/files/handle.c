#include "broker/files/handle.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/descriptor.h"
#include "support/json.h"

#define HASH_BLOCK (32 * KIB)
#define HASH_BYTES_PER_TURN MIB

struct handle *handle_open(struct files *files, int fd, int flags, uint64_t decision_seq)
{
    struct handle *handle = memory_new(1, sizeof *handle);
    *handle = (struct handle){
        .fd = fd,
        .decision_seq = decision_seq,
        .readable = (flags & O_ACCMODE) != O_WRONLY,
        .writable = (flags & O_ACCMODE) != O_RDONLY,
        .is_folder = flags & O_DIRECTORY,
        .syncs_writes = flags & O_DSYNC,
        .changed = flags & (O_CREAT | O_TRUNC),
    };
    files->open_count++;
    return handle;
}

bool handle_drop_set_id(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    return !(status.st_mode & (S_ISUID | S_ISGID)) ||
           chmod(descriptor_path(fd).text, status.st_mode & ACCESSPERMS) == 0;
}

void handle_forget_locks(struct files *files, struct handle *handle)
{
    files->lock_edge_count -= TAKE(handle->lock_edge_count);
    memory_release(&handle->lock_edges);
}

static bool make_readable(struct handle *handle)
{
    if (handle->readable)
        return true;
    int fd = open(descriptor_path(handle->fd).text, O_RDONLY | HANDLE_OPEN_FLAGS);
    fd_release(&handle->fd);
    handle->fd = fd;
    return fd >= 0;
}

static void begin_digest(struct files *files, struct handle *handle)
{
    /* The fid is never read or written again, so its descriptor may be exchanged. */
    handle->closing = true;
    hasher_start(&handle->hasher);
    files->digest_credit += HANDLE_CREDIT_PER_FILE;
    struct stat status;
    if (fstat(handle->fd, &status) == 0)
        handle->size = (uint64_t)status.st_size;
    else
        handle->digest_omitted = "unreadable";
    if (handle->size > 0 && !make_readable(handle))
        handle->digest_omitted = "unreadable";
}

static bool has_more_to_hash(struct files *files, struct handle *handle)
{
    if (!handle->digest_omitted && handle->size - handle->hashed > files->digest_credit)
        handle->digest_omitted = "too_costly";
    return !handle->digest_omitted && handle->hashed < handle->size;
}

static void hash_block(struct files *files, struct handle *handle)
{
    uint8_t block[HASH_BLOCK];
    size_t wanted = size_min(sizeof block, handle->size - handle->hashed);
    ssize_t count = pread(handle->fd, block, wanted, (off_t)handle->hashed);
    if (count <= 0) {
        handle->digest_omitted = "unreadable";
        return;
    }
    hasher_add(&handle->hasher, span_of(block, (size_t)count));
    handle->hashed += (size_t)count;
    files->digest_credit -= (size_t)count;
}

bool handle_prepare_close(struct files *files, struct handle *handle)
{
    if (!handle->changed)
        return true;
    if (!handle->closing) {
        files->digest_credit += HANDLE_CREDIT_PER_BYTE * handle->bytes_written;
        begin_digest(files, handle);
    }
    uint64_t pause_at = handle->hashed + HASH_BYTES_PER_TURN;
    while (has_more_to_hash(files, handle) && handle->hashed < pause_at)
        hash_block(files, handle);
    return !has_more_to_hash(files, handle);
}

static void finish_digest(struct files *files, struct handle *handle)
{
    if (!handle->closing)
        begin_digest(files, handle);
    /* The loop is held up from here on, so bytes written earn nothing and the credit is capped. */
    if (has_more_to_hash(files, handle))
        files->digest_credit = size_min(files->digest_credit, HANDLE_FIRST_CREDIT);
    while (has_more_to_hash(files, handle))
        hash_block(files, handle);
}

static void write_outcome(struct files *files, struct handle *handle)
{
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "bytes_read", handle->bytes_read);
    json_add_u64(details, "bytes_written", handle->bytes_written);
    if (handle->changed) {
        finish_digest(files, handle);
        json_add_u64(details, "size", handle->size);
        struct digest digest = hasher_digest(&handle->hasher);
        if (handle->digest_omitted)
            json_add_string(details, "sha256_omitted", handle->digest_omitted);
        else
            json_add_string(details, "sha256", digest_hex(&digest).text);
    }
    judge_outcome(files->broker, handle->decision_seq, details);
}

void handle_close(struct files *files, struct handle *handle)
{
    if (!handle->is_folder)
        write_outcome(files, handle);
    fd_release(&handle->fd);
    handle_forget_locks(files, handle);
    files->open_count--;
    free(handle);
}
