#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rvf/archive.h"
#include "support/clock.h"
#include "support/file.h"

struct record {
    struct span path;
    mode_t mode;
    struct timespec times[2]; /* as utimensat takes them */
};

struct unpacker {
    struct reader reader;
    int folder;
    struct record *folders; /* they get their permissions and times once they are full */
    size_t folder_count;
};

/* A last name, and the folder that holds it. */
struct spot {
    char *text;
    const char *name;
    int folder;
};

static void unpacker_release(struct unpacker *unpacker)
{
    free(unpacker->folders);
}

static void spot_release(struct spot *spot)
{
    free(spot->text);
    fd_release(&spot->folder);
}

static bool fail_malformed(struct error *error)
{
    return fail(error, ERROR_VERIFICATION, "its archive of files is malformed");
}

static struct span take_text(struct reader *reader)
{
    return reader_take(reader, reader_u16(reader));
}

static bool find_spot(const struct unpacker *unpacker, struct span path, struct spot *spot,
                      struct error *error)
{
    spot->text = span_to_string(path);
    if (!spot->text)
        return fail_malformed(error);
    char *slash = strrchr(spot->text, '/');
    spot->name = slash ? &slash[1] : spot->text;
    if (slash)
        *slash = '\0';
    if (!spot->name[0] || strcmp(spot->name, ".") == 0 || strcmp(spot->name, "..") == 0)
        return fail_malformed(error);
    struct open_how how = {
        .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    spot->folder =
        (int)syscall(SYS_openat2, unpacker->folder, slash ? spot->text : ".", &how, sizeof how);
    return spot->folder >= 0 || fail_malformed(error);
}

static bool set_attributes(const struct spot *spot, const struct record *record,
                           struct error *error)
{
    return (utimensat(spot->folder, spot->name, record->times, AT_SYMLINK_NOFOLLOW) == 0 &&
            (S_ISLNK(record->mode) ||
             fchmodat(spot->folder, spot->name, record->mode & ARCHIVE_PERMISSIONS, 0) == 0)) ||
           fail_errno(error, "cannot set a file's attributes");
}

static bool make_file(struct reader *reader, const struct spot *spot, struct error *error)
{
    uint64_t size = reader_u64(reader);
    if (size > INT64_MAX)
        return fail_malformed(error);
    AUTO_FD int fd =
        openat(spot->folder, spot->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
        return fail_errno(error, "cannot make a file");
    for (uint64_t length; (length = reader_u64(reader)) > 0;) {
        uint64_t offset = reader_u64(reader);
        struct span bytes = reader_take(reader, length);
        if (reader->failed || offset > size || length > size - offset)
            return fail_malformed(error);
        if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
            return fail_errno(error, "cannot write a file");
        if (!file_write_fd(fd, "a file", bytes, error))
            return false;
    }
    return true;
}

static bool make_symlink(struct reader *reader, const struct spot *spot, struct error *error)
{
    AUTO_FREE char *target = span_to_string(take_text(reader));
    if (!target || reader->failed)
        return fail_malformed(error);
    return symlinkat(target, spot->folder, spot->name) == 0 ||
           fail_errno(error, "cannot make a symbolic link");
}

static bool make_hard_link(struct unpacker *unpacker, const struct spot *spot, struct error *error)
{
    AUTO(spot_release) struct spot first = {.folder = -1};
    return find_spot(unpacker, take_text(&unpacker->reader), &first, error) &&
           (linkat(first.folder, first.name, spot->folder, spot->name, 0) == 0 ||
            fail_errno(error, "cannot make a hard link"));
}

static bool make_folder(struct unpacker *unpacker, const struct spot *spot,
                        const struct record *record, struct error *error)
{
    unpacker->folders = memory_grow(unpacker->folders, unpacker->folder_count, sizeof *record);
    unpacker->folders[unpacker->folder_count++] = *record;
    return mkdirat(spot->folder, spot->name, 0700) == 0 ||
           fail_errno(error, "cannot make a folder");
}

static bool unpack_record(struct unpacker *unpacker, struct error *error)
{
    struct reader *reader = &unpacker->reader;
    struct record record = {.path = take_text(reader)};
    record.mode = reader_u32(reader);
    record.times[0].tv_sec = (time_t)reader_u64(reader);
    record.times[0].tv_nsec = reader_u32(reader);
    record.times[1] = record.times[0];
    if (reader->failed || record.times[0].tv_nsec >= (long)SECOND)
        return fail_malformed(error);
    AUTO(spot_release) struct spot spot = {.folder = -1};
    if (!find_spot(unpacker, record.path, &spot, error))
        return false;
    if (record.mode == ARCHIVE_HARD_LINK)
        return make_hard_link(unpacker, &spot, error);
    if (S_ISDIR(record.mode))
        return make_folder(unpacker, &spot, &record, error);
    if (S_ISLNK(record.mode))
        return make_symlink(reader, &spot, error) && set_attributes(&spot, &record, error);
    if (S_ISREG(record.mode))
        return make_file(reader, &spot, error) && set_attributes(&spot, &record, error);
    return fail_malformed(error);
}

bool archive_unpack(struct span archive, int folder, struct error *error)
{
    AUTO(unpacker_release) struct unpacker unpacker = {reader_of(archive), folder, NULL, 0};
    if (!reader_accept(&unpacker.reader, ARCHIVE_MAGIC))
        return fail_malformed(error);
    if (reader_u32(&unpacker.reader) != ARCHIVE_VERSION)
        return fail(error, ERROR_CONFIG,
                    "its archive of files is of a version that this rvm lacks");
    while (!reader_done(&unpacker.reader)) {
        if (!unpack_record(&unpacker, error))
            return false;
    }
    while (unpacker.folder_count > 0) {
        const struct record *record = &unpacker.folders[--unpacker.folder_count];
        AUTO(spot_release) struct spot spot = {.folder = -1};
        if (!find_spot(&unpacker, record->path, &spot, error) ||
            !set_attributes(&spot, record, error))
            return false;
    }
    return true;
}
