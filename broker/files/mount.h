/* The state of the file service: its granted folders, and the connections to each. */
#pragma once

#include "broker/files/files.h"
#include "broker/files/pins.h"
#include "broker/files/qid.h"
#include "broker/judge.h"
#include "guest/abi/ninep.h"

#define MOUNT_FID_BUCKETS 512

struct folder {
    struct granted_folder granted;
    const struct capability *capability;
    struct identity identity;
};

struct files {
    struct broker *broker;
    struct folder *folders;
    size_t folder_count;
    struct pins pins;
    struct qid_map qids;

    struct mount *mounts;
    size_t mount_count; /* this guest's own */
    size_t fid_count;
    size_t path_bytes;
    size_t open_count;
    size_t open_limit;
    size_t lock_edge_count;
    uint64_t digest_credit; /* how many more bytes may be hashed for outcome receipts */
};

/* One connection to one granted folder. */
struct mount {
    struct files *files;
    struct mount *next;
    const struct folder *folder;
    /* The folder's own, or one derived from it. The mount begins at its scope. */
    const struct capability *capability;
    uint32_t msize; /* 0 until a version is agreed */
    struct fid *fids[MOUNT_FID_BUCKETS];
};

/* Other partitions' guests stop at half of each limit, so that the rest is this guest's. */
static inline size_t mount_share(const struct mount *mount, size_t limit)
{
    return mount->capability->holder ? limit / 2 : limit;
}

/* Answers the first message of a connection whose state is a mount: see struct service. */
size_t mount_serve(struct connection *connection, struct span input);
