/*
 * Between the kernel's 9P client and the host: a thread that passes on one request at a time. The
 * kernel's mount cannot outlive its connection, but this can: it notes what each fid stands for.
 */
#pragma once

#include "guest/linux/init.h"

struct ninep;

struct ninep_owner {
    uid_t user;
    gid_t group;
};

/* Takes `host`, which may be a failure's -1. `transport` is for the mount. NULL and errno. */
struct ninep *ninep_start(int host, struct ninep_owner owner, int *transport);
/* False while the kernel still has its end. */
bool ninep_try_free(struct ninep *ninep);

uint64_t ninep_requests_made(const struct ninep *ninep);

/* Waits until no request is with the host, and keeps it so. False if `deadline` comes first. */
bool ninep_hold(struct ninep *ninep, uint64_t deadline);
void ninep_resume(struct ninep *ninep);

/* Every request fails with EACCES from now on. */
void ninep_cut(struct ninep *ninep);
/* Undoes that, and makes every fid anew. Takes `host`, which may be a failure's -1. */
bool ninep_reconnect(struct ninep *ninep, int host);
