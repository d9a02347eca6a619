#include "supply/bundle/census.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "attest/finding.h"
#include "attest/folder.h"
#include "attest/measure.h"
#include "support/listing.h"

/* Far more than any build has. */
#define MAX_DEPTH 8
#define MAX_ENTRIES 1000

struct census {
    const char *folder;
    const cJSON *known;
    cJSON *files;
    size_t count;
};

const cJSON *census_find(const cJSON *files, const char *path)
{
    const cJSON *file;
    cJSON_ArrayForEach (file, files) {
        if (json_string_is(file, "path", path))
            return file;
    }
    return NULL;
}

static cJSON *add_entry(struct census *census, const char *path)
{
    cJSON *entry = json_add_object(census->files, NULL);
    json_add_string(entry, "path", path);
    return entry;
}

static bool add_file(struct census *census, const char *path, uint64_t size, struct error *error)
{
    cJSON *entry = add_entry(census, path);
    const cJSON *known = census_find(census->known, path);
    if (known) {
        json_merge(entry, known);
        return true;
    }
    struct digest digest;
    AUTO_FD int fd = folder_open(census->folder, path, O_RDONLY | O_NOFOLLOW, error);
    if (fd < 0 || !measure_fd(fd, path, &digest, error))
        return false;
    json_add_string(entry, "sha256", digest_hex(&digest).text);
    json_add_u64(entry, "size", size);
    return true;
}

static bool add_folder(struct census *census, const char *path, unsigned depth, struct error *error)
{
    AUTO_FREE char *whole = string_format("%s/%s", census->folder, path);
    AUTO_LISTING struct listing listing = {0};
    if (depth < MAX_DEPTH && !listing_read(&listing, AT_FDCWD, whole, whole, error))
        return false;
    if (listing.count == 0 && depth > 0)
        add_entry(census, path);
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        AUTO_FREE char *child = string_format("%s%s%s", path, depth ? "/" : "", name);
        AUTO_FREE char *place = string_format("%s/%s", census->folder, child);
        struct stat status;
        if (++census->count > MAX_ENTRIES)
            return fail_invalid(error, "%s holds more files than any build has, such as %s",
                                census->folder, child);
        if (lstat(place, &status) < 0)
            return fail_errno(error, "cannot read %s", place);
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            add_entry(census, child);
        else if (!(S_ISDIR(status.st_mode)
                       ? add_folder(census, child, depth + 1, error)
                       : add_file(census, child, (uint64_t)status.st_size, error)))
            return false;
    }
    return true;
}

bool census_take(const char *folder, const cJSON *known, cJSON *files, struct error *error)
{
    struct census census = {folder, known, files, 0};
    return add_folder(&census, "", 0, error);
}
