/*
 * A place is a guest path together with what is there now, held by a descriptor that opens nothing.
 * It lasts for one request, which is judged on the path and acts on the descriptor.
 *
 * These are the only functions that turn a guest's names into descriptors. They stay beneath the
 * granted folder and follow no symbolic link. Each returns 0 or an errno for the guest.
 */
#pragma once

#include "broker/files/call.h"

struct place {
    char *path;
    int fd;             /* O_PATH; -1 if nothing is there */
    struct stat status; /* zero if nothing is there */
    enum protection protection;
};

#define PLACE_EMPTY ((struct place){.fd = -1})
#define AUTO_PLACE AUTO(place_release)
void place_release(struct place *place);

MUST_CHECK int place_of_root(const struct call *call, struct place *place);

/*
 * Looks the fid's path up afresh, so a path that is judged is true however the file has been moved,
 * and by whom. If it leads to some other object now, the fid is stale. An open file that has no
 * name left keeps its last one.
 */
MUST_CHECK int place_of_fid(const struct call *call, const struct fid *fid, struct place *place);

/* Succeeds whether or not anything has the name. Within a sealed folder it records a refusal. */
MUST_CHECK int place_of_child(const struct call *call, const struct place *folder, struct span name,
                              struct place *child);

/* Makes `place` its own child, which must exist. */
MUST_CHECK int place_descend(const struct call *call, struct place *place, struct span name);

/* A name in a folder, for the requests that make, move or remove one. */
struct entry {
    struct place folder;
    struct place place;
};

#define ENTRY_EMPTY ((struct entry){.folder.fd = -1, .place.fd = -1})
#define AUTO_ENTRY AUTO(entry_release)
void entry_release(struct entry *entry);

/* `folder` is NULL where the guest named a fid that does not exist. */
MUST_CHECK int entry_in_fid(const struct call *call, const struct fid *folder, struct span name,
                            struct entry *entry);
/* The name by which the fid's own file is reached. */
MUST_CHECK int entry_of_fid(const struct call *call, const struct fid *fid, struct entry *entry);
const char *entry_name(const struct entry *entry);

/*
 * Linux renames and deletes only by name, and a decision takes time. So this is asked last: does
 * the name still lead to what was judged, if anything was there? False with errno.
 */
MUST_CHECK bool entry_is_unchanged(const struct entry *entry);

/* A granted folder is where some mount begins, so it keeps its name, as a mount point does. */
bool place_is_granted(const struct call *call, const struct place *place);

/* What to ask the gate. It borrows the place's path. */
struct request place_request(const struct call *call, const struct place *place,
                             enum action action);
/* The same for putting something of the type in `mode` there. */
struct request place_request_new(const struct call *call, const struct place *place, mode_t mode);
