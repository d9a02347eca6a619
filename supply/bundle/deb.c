/* A Debian package, as deb(5) has it. It has no maintainer script: installing it runs nothing. */
#include <inttypes.h>
#include <unistd.h>

#include "attest/finding.h"
#include "rvf/tree.h"
#include "supply/bundle/tar.h"
#include "supply/bundle/target.h"
#include "support/file.h"
#include "support/text.h"

#define AR_MAGIC "!<arch>\n"
#define AR_MAX_MEMBER UINT64_C(9999999999)
#define MEMBERS_BEFORE_DATA 2
#define AGENTS_FOLDER "lib/rvm-agents"
#define MAX_QUOTED 100

enum {
    AR_HEADER_SIZE = 60,
    AR_LENGTH_AT = 48,
    AR_LENGTH_SIZE = 10
};

/* A line break would begin a field of the publisher's choosing. */
static void put_quoted(struct buffer *out, const char *text)
{
    text_put_safe(out, span_of(text, strnlen(text, MAX_QUOTED)));
}

static void put_control(struct buffer *out, const struct bundle *bundle)
{
    const struct manifest *manifest = &bundle->agent->manifest;
    AUTO_BUFFER struct buffer classes = {0};
    class_set_put(&classes, &manifest->classes, ", ");
    buffer_put_format(out, "Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: ",
                      bundle->package, bundle->version);
    put_quoted(out, manifest->publisher);
    buffer_put_format(out,
                      "\nInstalled-Size: %" PRIu64 "\nRecommends: rvm-kvm\nSection: misc\n"
                      "Priority: optional\nDescription: the agent ",
                      align_up(bundle_size(bundle), KIB) / KIB);
    put_quoted(out, manifest->name);
    buffer_put_format(out,
                      "\n The command %s runs it in a micro-VM, under rvm.\n"
                      " Identity: %s\n It can be granted: %s\n",
                      bundle->package, digest_name(&bundle->agent->image.identity).text,
                      classes.length ? buffer_string(&classes) : "nothing");
}

static bool write_format(int fd, const struct bundle *bundle, struct error *error)
{
    (void)bundle;
    return file_write_fd(fd, "the package", span_of_string("2.0\n"), error);
}

static bool write_control(int fd, const struct bundle *bundle, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    put_control(&text, bundle);
    struct bundle_file control = {.name = "control", .bytes = buffer_span(&text)};
    AUTO_TAR struct tar tar = {0};
    return tar_open(&tar, fd, TAR_GZIP, text.length, error) && tar_add_folder(&tar, "./", error) &&
           tar_add_files(&tar, "./", &control, 1, error) && tar_finish(&tar, error);
}

static bool write_data(int fd, const struct bundle *bundle, struct error *error)
{
    AUTO_FREE char *folder = string_format("./usr/" AGENTS_FOLDER "/%s/", bundle->package);
    AUTO_FREE char *command = string_format("./usr/bin/%s", bundle->package);
    AUTO_FREE char *launcher =
        string_format("../" AGENTS_FOLDER "/%s/" BUNDLE_LAUNCHER, bundle->package);
    AUTO_TAR struct tar tar = {0};
    return tar_open(&tar, fd, TAR_GZIP, bundle_size(bundle), error) &&
           tar_add_folders(&tar, folder, error) &&
           tar_add_files(&tar, folder, bundle->files, bundle->file_count, error) &&
           tar_add_folder(&tar, "./usr/bin/", error) &&
           tar_add_symlink(&tar, command, launcher, error) && tar_finish(&tar, error);
}

static bool seek_to(int fd, off_t offset, struct error *error)
{
    return lseek(fd, offset, SEEK_SET) == offset || fail_errno(error, "cannot seek in the package");
}

/* A member's header gives its length, so it is written last. */
static bool add_member(int fd, const char *name,
                       bool (*fill)(int fd, const struct bundle *bundle, struct error *error),
                       const struct bundle *bundle, struct error *error)
{
    off_t start = lseek(fd, 0, SEEK_CUR);
    if (!seek_to(fd, start + AR_HEADER_SIZE, error) || !fill(fd, bundle, error))
        return false;
    off_t end = lseek(fd, 0, SEEK_CUR);
    uint64_t length = (uint64_t)(end - start - AR_HEADER_SIZE);
    if (length > AR_MAX_MEMBER)
        return fail(error, ERROR_TARGET,
                    "a .deb holds at most 9.3 GiB; name the other targets, or pass --mode thin");
    AUTO_FREE char *header =
        string_format("%-16s%-12d0     0     100644  %-10" PRIu64 "`\n", name, TREE_TIME, length);
    return seek_to(fd, start, error) && file_write_fd(fd, name, span_of_string(header), error) &&
           seek_to(fd, end, error) && file_write_fd(fd, name, span_of("\n", length % 2), error);
}

char *deb_write(const struct bundle *bundle, const char *folder, struct error *error)
{
    AUTO_FREE char *name = string_format("%s_%s_amd64.deb", bundle->package, bundle->version);
    AUTO_FD int fd = target_create(folder, name, error);
    bool written = fd >= 0 && file_write_fd(fd, name, span_of_string(AR_MAGIC), error) &&
                   add_member(fd, "debian-binary", write_format, bundle, error) &&
                   add_member(fd, "control.tar.gz", write_control, bundle, error) &&
                   add_member(fd, "data.tar.gz", write_data, bundle, error);
    return written ? TAKE(name) : NULL;
}

bool deb_seek(int fd, struct error *error)
{
    off_t offset = sizeof AR_MAGIC - 1;
    for (int i = 0; i < MEMBERS_BEFORE_DATA; i++) {
        char field[AR_LENGTH_SIZE];
        uint64_t length;
        if (pread(fd, field, sizeof field, offset + AR_LENGTH_AT) != sizeof field ||
            !text_parse_u64(text_trim(span_of(field, sizeof field)), &length))
            return fail_invalid(error, "it is not a Debian package");
        offset += AR_HEADER_SIZE + (off_t)align_up(length, 2);
    }
    return seek_to(fd, offset + AR_HEADER_SIZE, error);
}
