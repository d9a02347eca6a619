/*
 * A snapshot: a saved machine, and what its supervisor knew of it. It is two strings of bytes,
 * `machine.bytes` and `record`. Both hold the agent's secrets.
 *
 * The machine's bytes are a VMM's output, and so hostile. Only a jailed VMM parses them, and it
 * refuses those of another kind of KVM or another processor's features. RAM that is zero is left
 * out of them.
 */
#pragma once

#include "crypto/key.h"
#include "partition/environment.h"
#include "rvf/container.h"
#include "support/json.h"
#include "support/string_list.h"

#define SNAPSHOT_MAX_RECORD (16 * MIB)

/* Starts as {0}. */
struct snapshot {
    struct image machine; /* sealed; its identity is the digest that a report names */
    struct buffer record; /* has a version of its own */

    /* What the record says, after snapshot_open. */
    struct digest artifact;
    struct digest base; /* zero if there is none */
    struct digest kernel;
    bool has_publisher;
    struct public_key publisher;
    char *guest;
    uint64_t cpus;
    uint64_t memory;
    struct string_list arguments;
    size_t signed_arguments;
    struct environment environment;
    char *workdir;
    /* [{partition, grants}], oldest first. The last is the one that was saved. */
    cJSON *ancestors;
};

#define AUTO_SNAPSHOT AUTO(snapshot_release)
void snapshot_release(struct snapshot *snapshot);

/* Parses the record, once the caller has filled in the first two members. */
MUST_CHECK bool snapshot_open(struct snapshot *snapshot, struct error *error);

/*
 * Where a launch begins, if not at boot: see run_options. The container must be the snapshot's, and
 * needs no further key. The entry point and the machine's shape are the snapshot's too, so options
 * that would change them refuse the launch. Grants, policy and quotas are this launch's own.
 */
struct origin {
    const struct snapshot *snapshot;
    bool is_fork;         /* else a restore, which also gets the input that was still unread */
    const cJSON *details; /* more members for the report's and the receipt's `snapshot`, or NULL */
    /* Sealed memory that a live parent lends, which the launch takes. If {0}, files are read. */
    struct image container;
    struct image base;
};
