/*
 * A snapshot: a saved machine, and what its supervisor knew of it. It is two strings of bytes,
 * `machine.bytes` and `record`. Both hold the agent's secrets.
 *
 * The machine's bytes are a VMM's output, and so hostile. Only a jailed VMM parses them, and it
 * refuses those of another kind of KVM or another processor's features. RAM that is zero is left
 * out of them.
 */
#pragma once

#include "attest/witness.h"
#include "rvf/container.h"
#include "support/string_list.h"

struct partition;

/* Starts as {0}. */
struct snapshot {
    struct image machine; /* sealed; its identity is the digest that a report names */
    struct buffer record; /* has a version of its own */

    /* What the record says, after snapshot_open. The strings lie in it. */
    struct digest artifact;
    struct digest base; /* zero if there is none */
    struct digest kernel;
    struct digest initramfs;
    const char *kernel_origin;
    const char *publisher; /* in hex, or NULL */
    const char *guest;
    uint64_t cpus;
    uint64_t memory;
    struct string_list arguments;
    size_t signed_arguments;
    struct string_list environment;
    const char *workdir;
    const char *user; /* NULL for root */
    bool has_terminal;
    const char *quotas;
    const char *container_path; /* where these two lay, or NULL */
    const char *base_path;
    struct string_list key_files; /* each ancestor's --key, which no descendant may reach either */
    /* [{partition, grants}], oldest first. The last is the one that was saved. */
    cJSON *ancestors;
    struct partition_id lineage; /* the first */
};

#define AUTO_SNAPSHOT AUTO(snapshot_release)
void snapshot_release(struct snapshot *snapshot);

/* Appends the record of a partition as it is now. */
void snapshot_put_record(struct buffer *record, const struct partition *partition);

/* Parses the record, once the caller has filled in the first two members. */
MUST_CHECK bool snapshot_open(struct snapshot *snapshot, struct error *error);

/* The caller releases it. */
cJSON *snapshot_copy_ancestors(const struct snapshot *snapshot);
