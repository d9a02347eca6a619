#include "supply/bundle/staging.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/folder.h"
#include "broker/process/scratch.h"
#include "policy/path.h"
#include "supply/bundle/provenance.h"
#include "support/file.h"
#include "support/listing.h"

#define DRAFT_PREFIX ".rvm-build-draft."
#define DRAFT_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define NEW_BUILD "new"
#define OLD_BUILD "old"

void staging_release(struct staging *staging)
{
    if (staging->draft) {
        scratch_remove(staging->lock);
        fd_release(&staging->lock);
    }
    memory_release(&staging->draft);
    memory_release(&staging->folder);
    memory_release(&staging->place);
}

static bool check_spared(const char *place, const char *const *inputs, struct error *error)
{
    for (; *inputs; inputs++) {
        AUTO_FREE char *input = realpath(*inputs, NULL);
        if (input && path_is_within(span_of_string(input), span_of_string(place)))
            return fail(error, ERROR_USAGE,
                        "%s would be replaced, and %s with it; choose another --out", place, input);
    }
    return true;
}

static bool check_place(struct staging *staging, const char *shown, bool force,
                        const char *const *inputs, struct error *error)
{
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, AT_FDCWD, staging->place, shown, error))
        return fail_advising(error, "choose another --out");
    staging->replaces = listing.count > 0;
    if (staging->replaces && !folder_has(staging->place, PROVENANCE_MANIFEST_FILE))
        return fail(error, ERROR_IO,
                    "%s already exists, and is neither empty nor a build; choose another --out",
                    shown);
    if (staging->replaces && !force)
        return fail(error, ERROR_IO, "%s already exists; pass --force to replace it", shown);
    return check_spared(staging->place, inputs, error);
}

/* A draft gets NEW_BUILD only once it is locked, and has OLD_BUILD only while that is in danger. */
static void remove_abandoned(const char *parent)
{
    struct error ignored;
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, AT_FDCWD, parent, parent, &ignored))
        return;
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        if (!span_starts_with(span_of_string(name), DRAFT_PREFIX))
            continue;
        struct stat status;
        AUTO_FREE char *path = string_format("%s/%s", parent, name);
        AUTO_FD int draft = folder_has(path, NEW_BUILD) ? open(path, DRAFT_FLAGS) : -1;
        if (draft >= 0 && fstat(draft, &status) == 0 && status.st_uid == geteuid() &&
            flock(draft, LOCK_EX | LOCK_NB) == 0 && !folder_has(path, OLD_BUILD))
            scratch_remove(draft);
    }
}

static bool make_draft(struct staging *staging, struct error *error)
{
    AUTO_FREE char *parent = file_folder_of(staging->place);
    if (!file_make_folders(parent, ACCESSPERMS, error))
        return false;
    remove_abandoned(parent);
    AUTO_FREE char *draft = string_format("%s/" DRAFT_PREFIX "XXXXXX", parent);
    staging->lock = mkdtemp(draft) ? open(draft, DRAFT_FLAGS) : -1;
    if (staging->lock < 0)
        return fail_errno(error, "cannot make a folder in %s", parent);
    /* Where a folder cannot be locked, no other build can take the lock either. */
    flock(staging->lock, LOCK_EX);
    staging->draft = TAKE(draft);
    staging->folder = string_format("%s/" NEW_BUILD, staging->draft);
    return file_make_folders(staging->folder, ACCESSPERMS, error);
}

bool staging_open(struct staging *staging, const char *place, bool force, const char *const *inputs,
                  struct error *error)
{
    staging->place = realpath(place, NULL);
    if (staging->place && !check_place(staging, place, force, inputs, error))
        return false;
    if (!staging->place)
        staging->place = string_copy(place);
    return make_draft(staging, error);
}

bool staging_finish(struct staging *staging, struct error *error)
{
    AUTO_FREE char *old = string_format("%s/" OLD_BUILD, staging->draft);
    if (staging->replaces && rename(staging->place, old) < 0)
        return fail_errno(error, "cannot replace %s", staging->place);
    if (rename(staging->folder, staging->place) == 0)
        return true;
    error_set_errno(error, "cannot create %s", staging->place);
    if (staging->replaces && rename(old, staging->place) < 0) {
        error_advise(error, "the earlier build is now %s", old);
        fd_release(&staging->lock);
        memory_release(&staging->draft);
    }
    return false;
}
