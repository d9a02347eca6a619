#include "supply/bundle/target.h"

#include <fcntl.h>
#include <strings.h>

#include "attest/finding.h"
#include "attest/folder.h"
#include "supply/bundle/tar.h"
#include "support/file.h"
#include "support/suggest.h"

int target_create(const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        error_set_errno(error, "cannot create %s", path);
    return fd;
}

bool target_store(const char *folder, const char *name, struct span bytes, struct error *error)
{
    AUTO_FD int fd = target_create(folder, name, error);
    return fd >= 0 && file_write_fd(fd, name, bytes, error);
}

static char *tarball_write(const struct bundle *bundle, const char *folder, struct error *error)
{
    AUTO_FREE char *name = string_format("%s-%s.tar.gz", bundle->package, bundle->version);
    AUTO_FREE char *top = string_format("%s-%s/", bundle->package, bundle->version);
    AUTO_FD int fd = target_create(folder, name, error);
    AUTO_TAR struct tar tar = {0};
    bool written = fd >= 0 && tar_open(&tar, fd, TAR_GZIP, bundle_size(bundle), error) &&
                   tar_add_folder(&tar, top, error) &&
                   tar_add_files(&tar, top, bundle->files, bundle->file_count, error) &&
                   tar_finish(&tar, error);
    return written ? TAKE(name) : NULL;
}

const struct bundle_target targets[TARGET_COUNT] = {
    {"deb", deb_write, deb_seek},
    {"oci", oci_layout_write, NULL},
    {"tar", tarball_write, NULL},
};

static const struct bundle_target *find(const char *name)
{
    for (size_t i = 0; i < TARGET_COUNT; i++) {
        if (strcasecmp(targets[i].name, name) == 0)
            return &targets[i];
    }
    return NULL;
}

/* rvforge names systems, where we name forms. */
static bool is_this_system(const char *word)
{
    return !strcasecmp(word, "linux") || !strcasecmp(word, "linux-x64") || !strcasecmp(word, "rvm");
}

static bool refuse(const char *word, struct error *error)
{
    static const struct {
        const char *start;
        const char *reason;
    } systems[] = {
        {"win", "Windows has no KVM"},
        {"mac", "macOS has no KVM"},
        {"darwin", "macOS has no KVM"},
        {"linux-arm", "rvm runs on x86-64 only"},
    };
    struct suggestion suggestion = {.typed = span_of_string(word)};
    for (size_t i = 0; i < TARGET_COUNT; i++)
        suggestion_offer(&suggestion, targets[i].name);
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        if (strncasecmp(word, systems[i].start, strlen(systems[i].start)) == 0)
            return fail(
                error, ERROR_TARGET,
                "cannot build for %s: %s, so no partition could start there; use one of: %s", word,
                systems[i].reason, suggestion.known);
    }
    return fail(error, ERROR_TARGET, "unknown target '%s'; %s", word,
                suggestion_advice(&suggestion).text);
}

bool targets_choose(const struct string_list *words, bool chosen[TARGET_COUNT], struct error *error)
{
    bool all = words->count == 0;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const struct bundle_target *target = find(strcasecmp(word, "tarball") ? word : "tar");
        if (target)
            chosen[target - targets] = true;
        else if (is_this_system(word))
            all = true;
        else
            return refuse(word, error);
    }
    for (size_t i = 0; i < TARGET_COUNT; i++)
        chosen[i] |= all;
    return true;
}

bool target_check(const char *name, const char *folder, const char *path, const cJSON *contents,
                  struct error *error)
{
    const struct bundle_target *target = find(name);
    if (!target)
        return fail(error, ERROR_TARGET, "%s is for the unknown target '%s'; use a later rvm", path,
                    name);
    AUTO_FD int fd = folder_open(folder, path, O_RDONLY, error);
    return (fd >= 0 && (!target->seek || target->seek(fd, error)) &&
            tar_check(fd, contents, error)) ||
           fail_within(error, "%s", path);
}
