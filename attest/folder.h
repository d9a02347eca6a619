/* An evidence folder being read. It may come from anyone, so every read is bounded. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define WITNESS_RECEIPTS_FILE "receipts.jsonl"
#define WITNESS_REPORT_FILE "attestation.jwt"
#define WITNESS_CHECKPOINT_FILE "checkpoint"
#define WITNESS_DRAFT_FILE "checkpoint.draft"
#define WITNESS_LAUNCH_FILE "launch.json"
#define WITNESS_CUSTODY_FILE "custody.jsonl"
#define WITNESS_POLICY_FOLDER "policy"
/* SEQ-NAME for each file of the policy that the receipt SEQ put in force. */
#define WITNESS_REPLACED_FOLDER "policy-replaced"
/* That receipt's `event`. */
#define WITNESS_POLICY_REPLACED "policy_replaced"

bool folder_has(const char *folder, const char *name);

/* Each takes only a regular file, and never waits on anything else. */
MUST_CHECK int folder_open(const char *folder, const char *name, int access, struct error *error);
MUST_CHECK bool folder_read(const char *folder, const char *name, size_t limit, struct buffer *out,
                            struct error *error);

/*
 * Calls `visit` on each line of the log, without its newline, until one fails. `number` counts the
 * lines from 1, and after a failure is the line at fault, or 0. Errors are as in finding.h: a line
 * that is too long is invalid, and a log that is absent or lacks its last newline is
 * ERROR_NOT_FOUND.
 */
typedef bool folder_visitor(void *context, struct span line, struct error *error);
MUST_CHECK bool folder_each_line(const char *folder, folder_visitor *visit, void *context,
                                 uint64_t *number, struct error *error);

/* The same for another file of lines that are no longer than receipts. */
MUST_CHECK bool folder_each_line_of(const char *folder, const char *name, folder_visitor *visit,
                                    void *context, uint64_t *number, struct error *error);

/* As folder_each_line, and it goes on for as long as a supervisor on this host has the log open. */
MUST_CHECK bool folder_follow_lines(const char *folder, folder_visitor *visit, void *context,
                                    uint64_t *number, struct error *error);

/* As folder_each_line_of, for another program's file: its last line need not end in a newline. */
MUST_CHECK bool folder_each_loose_line(const char *folder, const char *name, folder_visitor *visit,
                                       void *context, uint64_t *number, struct error *error);
