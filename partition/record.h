/*
 * What the run folder knows of a partition, live or ended: the file ID.record. It is lines of JSON,
 * whose members add up: one from the launch, and one from the end.
 *
 * The supervisor keeps the file locked until its VM is gone. So a record that is not locked and has
 * no `status` is a dead supervisor's, whatever has become of its process id.
 */
#pragma once

#include <sys/types.h>

#include "broker/peers/run_folder.h"
#include "support/json.h"

#define RECORD_VERSION 1

struct record {
    struct partition_id id;
    int folder; /* the run folder */
    int fd;
    cJSON *facts; /* a reader's; empty if a power cut has emptied the file */
};

#define RECORD_EMPTY ((struct record){.folder = -1, .fd = -1})
#define AUTO_RECORD AUTO(record_release)
void record_release(struct record *record);

/* For the supervisor. The record appears whole and locked, with `facts` and the evidence folder. */
MUST_CHECK bool record_create(struct record *record, const struct partition_id *id,
                              const char *evidence, const cJSON *facts, struct error *error);
MUST_CHECK bool record_add(struct record *record, const cJSON *facts, struct error *error);

/* The system_code is ESRCH if there is none. */
MUST_CHECK bool record_open(struct record *record, const struct partition_id *id,
                            struct error *error);
/* The same for what a person calls it: see run_folder_find. */
MUST_CHECK bool record_find(struct record *record, const char *who, struct error *error);

bool record_is_live(const struct record *record);
/* Returns once it is not. */
void record_await(const struct record *record);
/* The kernel's word on who has it locked now. 0 if nobody has, or one in another PID namespace. */
pid_t record_supervisor(const struct record *record);

/*
 * For a record that is not live: completes `facts` with how the partition ended. If its supervisor
 * died, this closes its log. Should that fail, `facts` still has a `status` and an `exit_code`.
 */
MUST_CHECK bool record_settle(struct record *record, struct error *error);

/* Removes the record, the stored output, and whatever a dead supervisor has left beside them. */
MUST_CHECK bool record_remove(struct record *record, struct error *error);
