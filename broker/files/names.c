/* Making and removing names. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "broker/files/place.h"
#include "support/descriptor.h"

static int find_vacancy(struct call *call, struct span name, struct entry *entry)
{
    int status = entry_in_fid(call, call->fid, name, entry);
    return !status && entry->place.fd >= 0 ? EEXIST : status;
}

static int put_new_qid(struct call *call, const struct entry *entry)
{
    struct stat status;
    if (fstatat(entry->folder.fd, entry_name(entry), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno;
    return qid_put(call->reply, &call->files->qids, &status);
}

/* Makes a symbolic link to `target`, or a folder if that is NULL. */
static int make(struct call *call, struct span name, const char *target, mode_t mode)
{
    AUTO_ENTRY struct entry entry = ENTRY_EMPTY;
    int status = find_vacancy(call, name, &entry);
    if (status)
        return status;
    struct request request = place_request_new(call, &entry.place, target ? S_IFLNK : S_IFDIR);
    struct operation operation = {
        .name = call->name,
        .requests = &request,
        .count = 1,
        .target = span_of_string(target ? target : ""),
    };
    uint64_t seq;
    status = call_judge(call, &operation, &seq);
    if (status)
        return status;
    int result = target ? symlinkat(target, entry.folder.fd, entry_name(&entry))
                        : mkdirat(entry.folder.fd, entry_name(&entry), mode);
    return result < 0 ? judge_failure(call->files->broker, seq) : put_new_qid(call, &entry);
}

int serve_mkdir(struct call *call)
{
    struct span name = call_take_string(call);
    mode_t mode = reader_u32(&call->fields);
    reader_u32(&call->fields); /* gid */
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    return make(call, name, NULL, mode & (ACCESSPERMS | S_ISVTX));
}

int serve_symlink(struct call *call)
{
    struct span name = call_take_string(call);
    struct span target = call_take_string(call);
    reader_u32(&call->fields); /* gid */
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    if (target.length > NINEP_MAX_PATH)
        return ENAMETOOLONG;
    AUTO_FREE char *text = span_to_string(target);
    return text ? make(call, name, text, 0) : EINVAL;
}

static int link_to(struct call *call, const struct place *source, const struct entry *entry)
{
    if (!S_ISREG(source->status.st_mode) && !S_ISLNK(source->status.st_mode))
        return EPERM;
    /* Whatever is read or written by the new name is read or written by the old one too. */
    struct request requests[] = {
        place_request(call, source, ACTION_FS_READ),
        place_request(call, source, ACTION_FS_WRITE),
        place_request_new(call, &entry->place, source->status.st_mode),
    };
    /* A second name would lie outside the folder that protects the first. */
    requests[0].file.reserved = source->protection != PROTECTION_NONE;
    struct operation operation = {
        .name = call->name,
        .requests = requests,
        .count = COUNT_OF(requests),
        .source = span_of_string(source->path),
        .target = span_of_string(entry->place.path),
    };
    uint64_t seq;
    int status = call_judge(call, &operation, &seq);
    if (status)
        return status;
    if (linkat(AT_FDCWD, descriptor_path(source->fd).text, entry->folder.fd, entry_name(entry),
               AT_SYMLINK_FOLLOW) < 0)
        return judge_failure(call->files->broker, seq);
    return 0;
}

int serve_link(struct call *call)
{
    const struct fid *fid = fid_find(call->mount, reader_u32(&call->fields));
    struct span name = call_take_string(call);
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_PLACE struct place source = PLACE_EMPTY;
    AUTO_ENTRY struct entry entry = ENTRY_EMPTY;
    int status = fid ? place_of_fid(call, fid, &source) : EBADF;
    if (!status)
        status = find_vacancy(call, name, &entry);
    return status ? status : link_to(call, &source, &entry);
}

static int delete_entry(struct call *call, const struct entry *entry)
{
    if (place_is_granted(call, &entry->place))
        return EBUSY;
    struct request request = place_request(call, &entry->place, ACTION_FS_DELETE);
    struct operation operation = {.name = call->name, .requests = &request, .count = 1};
    uint64_t seq;
    int status = call_judge(call, &operation, &seq);
    if (status)
        return status;
    int flags = S_ISDIR(entry->place.status.st_mode) ? AT_REMOVEDIR : 0;
    if (!entry_is_unchanged(entry) || unlinkat(entry->folder.fd, entry_name(entry), flags) < 0)
        return judge_failure(call->files->broker, seq);
    return 0;
}

int serve_unlinkat(struct call *call)
{
    struct span name = call_take_string(call);
    bool means_folder = reader_u32(&call->fields) & NINEP_REMOVE_FOLDER;
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_ENTRY struct entry entry = ENTRY_EMPTY;
    int status = entry_in_fid(call, call->fid, name, &entry);
    if (status)
        return status;
    if (entry.place.fd < 0)
        return ENOENT;
    if (means_folder != S_ISDIR(entry.place.status.st_mode))
        return means_folder ? ENOTDIR : EISDIR;
    return delete_entry(call, &entry);
}

int serve_remove(struct call *call)
{
    if (!reader_done(&call->fields))
        return CALL_MALFORMED;
    AUTO_ENTRY struct entry entry = ENTRY_EMPTY;
    int status = entry_of_fid(call, call->fid, &entry);
    if (!status)
        status = delete_entry(call, &entry);
    if (status != CALL_HELD)
        fid_end(call->mount, call->fid);
    return status;
}
