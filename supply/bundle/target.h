/* The forms that a bundle can take. */
#pragma once

#include "supply/bundle/bundle.h"

struct bundle_target {
    const char *name;
    /* Fills an empty folder. Gives the path in there of the archive that has the bundle's files. */
    char *(*write)(const struct bundle *bundle, const char *folder, struct error *error);
    /* Moves from the start of that file to its tar archive; NULL where it is one. */
    bool (*seek)(int fd, struct error *error);
};

#define TARGET_COUNT 3
extern const struct bundle_target targets[TARGET_COUNT];

/*
 * Sets `chosen` for each target that the words name, or with none for all. A system that cannot run
 * a partition is refused by name, with the kind ERROR_TARGET.
 */
MUST_CHECK bool targets_choose(const struct string_list *words, bool chosen[TARGET_COUNT],
                               struct error *error);

/* Reads back the archive at `path` in `folder` that the target `name` wrote: see tar_check. */
MUST_CHECK bool target_check(const char *name, const char *folder, const char *path,
                             const cJSON *contents, struct error *error);

/* For the targets themselves. */
char *deb_write(const struct bundle *bundle, const char *folder, struct error *error);
MUST_CHECK bool deb_seek(int fd, struct error *error);
char *oci_layout_write(const struct bundle *bundle, const char *folder, struct error *error);

/* A file that must be new, open for writing and reading. */
MUST_CHECK int target_create(const char *folder, const char *name, struct error *error);
MUST_CHECK bool target_store(const char *folder, const char *name, struct span bytes,
                             struct error *error);
