/*
 * The log that the hooks of this host share. Each hook's process adds its decisions and an exit
 * receipt, and signs a new checkpoint, so the log is whole between any two of them.
 *
 *   hooks/log/NAME/   one log, under one key and one policy; its launch names the log before it
 *   hooks/current     a link to the one that is in use
 *
 * Nothing waits for the disk: a receipt survives the death of any process, but not a power cut.
 */
#pragma once

#include "attest/witness.h"

#define HOOK_FOLDER "hooks"
#define HOOK_LOG_CURRENT HOOK_FOLDER "/current"
/* A log that has this many receipts is followed by another. */
#define HOOK_LOG_MAX_RECEIPTS 20000

/* The launch receipt's member that names the log before. */
#define HOOK_LOG_PREVIOUS "previous"

struct hook_entry {
    const struct signing_key *key;
    const struct digest *policy; /* NULL if none could be loaded */
    const struct witness_file *policy_files;
    size_t policy_file_count;
    const cJSON *decisions; /* an array of what witness_describe_decision makes */
    int exit_code;
};

/* Waits for its turn among the other hooks. Of the log, it reads only the end. */
MUST_CHECK bool hook_log_add(const struct hook_entry *entry, struct error *error);
