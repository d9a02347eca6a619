/*
 * A fid is a guest's reference to a file. Until it is opened it holds no descriptor, only a path
 * and the identity of what was found there: see place_of_fid.
 */
#pragma once

#include "broker/files/handle.h"

struct place;

struct fid {
    struct fid *next;
    uint32_t number;
    char *path; /* as the guest sees it */
    struct identity identity;
    enum protection protection;
    struct handle *handle; /* NULL until it is opened */
};

struct fid *fid_find(struct mount *mount, uint32_t number);

/* 0 if a fid can be made with this path, or pointed at it; else EMFILE. */
MUST_CHECK int fid_check_room(const struct mount *mount, const char *path);

/* Makes the fid if there is none. The caller has checked for room. */
struct fid *fid_point(struct mount *mount, uint32_t number, const struct place *place);

bool fid_is_writing(const struct mount *mount, struct identity file);

void fid_end(struct mount *mount, struct fid *fid);
void fid_end_all(struct mount *mount);

/*
 * After a rename through `mount`, gives new paths to the fids at or beneath `from`, in every mount.
 * One that cannot have its new path goes stale.
 */
void fid_follow_rename(const struct mount *mount, const char *from, const char *to);
