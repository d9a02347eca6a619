/* What each of a mount's fids stands for, so that another host can be given the same ones. */
#pragma once

#include "guest/linux/fs/message.h"

struct fid {
    bool exists;
    char *path; /* "" or "/a/b", beneath the folder; NULL once the file has lost that name */
    bool is_open;
    uint32_t flags;
    int error; /* not 0 if the present host does not have this fid */
};

/* Starts as {0}. Linux hands out the lowest free number, so that is the index. */
struct fids {
    struct fid *items;
    size_t count;
    uint32_t msize;
};

void fids_release(struct fids *fids);

/* The error that a request must get because of a fid that it names, or 0. */
int fids_check(const struct fids *fids, const struct buffer *request);

/* `reply` is NULL if the request failed. */
void fids_follow(struct fids *fids, const struct buffer *request, const struct buffer *reply);

/* Makes them all on a new connection. False if it takes no 9P at all. */
bool fids_replay(struct fids *fids, int host);
