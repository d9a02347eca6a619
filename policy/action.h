/* The privileged actions, and what each takes. Receipts and policies hold their names. */
#pragma once

#include "policy/grant.h"
#include "policy/quota.h"

enum action {
    ACTION_FS_READ,
    ACTION_FS_WRITE,
    ACTION_FS_LIST,
    ACTION_FS_DELETE,
    ACTION_NET_CONNECT,
    ACTION_PROCESS_EXEC,
    ACTION_MODEL_INVOKE,
    ACTION_MCP_CALL,
    ACTION_STATE_READ,
    ACTION_STATE_WRITE,
    ACTION_MESSAGE_SEND,
    ACTION_MESSAGE_RECEIVE,
    ACTION_DELEGATE,
    ACTION_COUNT
};

struct action_traits {
    enum capability_class class;
    unsigned rights;
    unsigned counted; /* a QUOTA_BIT for each quota of which it uses one, beside `actions` */
    unsigned metered; /* and for each that it goes on to use, which must not be spent already */
    bool irrevocable; /* it leaves the host or starts a process, so its receipt is synced first */
};

const struct action_traits *action_traits(enum action action);

/* A receipt's `tool_name`, such as "fs.read". */
const char *action_name(enum action action);
