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
    size_t mount_count;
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
    uint32_t msize; /* 0 until a version is agreed */
    struct fid *fids[MOUNT_FID_BUCKETS];
};

/* Answers the first message of a connection whose state is a mount: see struct service. */
size_t mount_serve(struct connection *connection, struct span input);
