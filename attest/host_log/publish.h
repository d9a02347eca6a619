/* This host's log of every launch and every closed run: a tiled log in the state folder. */
#pragma once

#include "attest/tlog/tiles.h"

#define HOST_LOG_ORIGIN_PREFIX "rvm/host/"

/* Starts as {0}. */
struct host_log {
    char *folder;
    char *origin;
    struct checkpoint head;
    struct buffer note;
    struct public_key signer;
};

#define AUTO_HOST_LOG AUTO(host_log_release)
void host_log_release(struct host_log *log);

/* A host's first key names its log, so the name outlasts rotation. The caller frees it. */
char *host_log_origin(const struct public_key *first);

/* Moves what waits in the journal into the log, under a head that the newest key has signed. */
MUST_CHECK bool host_log_publish(struct host_log *log, struct error *error);

/* True if `folder` is where this host keeps its own log, whether or not it is there yet. */
bool host_log_is_own(const char *folder);
