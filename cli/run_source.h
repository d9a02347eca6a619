/* Where a run's container comes from: a file, or a registry by way of the cache. */
#pragma once

#include "partition/options.h"
#include "supply/registry/pull.h"

/* Starts as {0}. The options borrow from it. */
struct run_source {
    struct pulled pulled;
    struct key_text publisher;
    struct error refusal;
};

#define AUTO_RUN_SOURCE AUTO(run_source_release)
void run_source_release(struct run_source *source);

/*
 * Sets the container of resolved `options`. One from a registry is pinned to its release, so the
 * launch hashes it again and takes no other bytes. A failure is left in `options->refusal`, for the
 * launch to record.
 */
void run_source_resolve(struct run_source *source, const char *operand,
                        struct run_options *options);
