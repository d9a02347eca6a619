/* The signed head of some host's log, as a stranger gets it. Errors are as in finding.h. */
#pragma once

#include "attest/tlog/proof_file.h"

/* Starts as {0}. */
struct host_head {
    bool is_folder; /* so the tiles are at hand */
    struct buffer text;
    struct proof_file file;
    struct checkpoint_note note;
    struct public_key signer;
};

#define AUTO_HOST_HEAD AUTO(host_head_release)
void host_head_release(struct host_head *head);

enum head_age {
    HEAD_FRESH, /* just handed over, so a revoked key's signature is worthless */
    HEAD_KEPT   /* the reader's own copy from earlier */
};

/* `path` is a log's folder, a checkpoint, or a proof. One of `keys` has signed it. */
MUST_CHECK bool host_head_read(struct host_head *head, const char *path,
                               const struct key_list *keys, enum head_age age, struct error *error);

/* True if the file is a checkpoint of a host's log, and not of one run's. */
bool host_head_is_in(const char *path);
