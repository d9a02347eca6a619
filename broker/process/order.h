/*
 * What passes between the supervisor and a keeper, the process of keeper/main.c that stays beside
 * each jailed program. The order is the keeper's standard input: the head, then three lists of
 * strings, each string with its NUL. Its one answer is a struct child_ending.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "broker/process/settings.h"
#include "policy/grant.h"

#define KEEPER_FILE "rvm-keeper"
#define KEEPER_ORDER_VERSION 1
/* The folders, the read_paths and the scratch folder. */
#define KEEPER_MAX_REACH (GRANT_MAX_COUNT + SETTINGS_MAX_READ_PATHS + 1)

/* The descriptors that the program starts with, by their numbers there. */
enum program_slot {
    SLOT_INPUT,
    SLOT_OUTPUT,
    SLOT_ERRORS,
    SLOT_PROGRAM, /* stays open only for a script's interpreter */
    SLOT_HANDED,  /* may be -1 */
    SLOT_COUNT
};

struct jail_reach {
    int fd;
    bool writable;
};

/* Descriptors have the same numbers in the keeper as in the supervisor. */
struct keeper_order_head {
    uint32_t version;
    int control; /* when this socket ends, so does the program */
    int slots[SLOT_COUNT];
    int working_folder;
    int scratch; /* the keeper removes it */
    struct jail_reach reach[KEEPER_MAX_REACH];
    size_t reach_count;

    struct stat hashed_as;
    bool is_script;
    bool online;
    bool listens;
    int landlock_abi;
    bool may_lack_seccomp; /* it is waived, so the filter is installed only if it can be */
    struct resource_limits limits;
};

/* The lists borrow their strings. Once taken, each has a NULL after its `count`. */
struct keeper_order {
    struct keeper_order_head head;
    struct string_list arguments;
    struct string_list environment;
    struct string_list hidden;
};

#define AUTO_KEEPER_ORDER AUTO(keeper_order_release)
void keeper_order_release(struct keeper_order *order);

void keeper_order_put(struct buffer *out, const struct keeper_order *order);
MUST_CHECK bool keeper_order_take(struct keeper_order *order, struct span bytes);

enum child_end {
    CHILD_EXITED,    /* `value` is the exit status */
    CHILD_SIGNALLED, /* `value` is the signal */
    CHILD_STOPPED,   /* by child_stop */
    CHILD_REVOKED,   /* its capability, or one of its folders', was revoked or has expired */
    CHILD_FAILED,    /* it did not start, or its keeper was lost: see `error` */
};

struct child_ending {
    enum child_end cause;
    int value;
    uint64_t cpu_time; /* in nanoseconds, its descendants' included */
    struct error error;
};
