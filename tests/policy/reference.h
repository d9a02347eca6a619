/*
 * What the gate should decide, by means that it does not share: resources are rows of a table,
 * rules are never parsed, and a quota is a list of every use.
 */
#pragma once

#include "policy/action.h"

#define NONE (-1)
#define MAX_LINKS 48
#define MAX_RULES 4
#define MAX_STEPS 300
#define FOREVER UINT64_MAX

/* Each lies within the row `above`. The first GRANTABLE lie within none. */
#define GRANTABLE 4
static const struct resource {
    const char *text;
    enum capability_class class;
    int above;
} resources[] = {
    {"/w", CLASS_FILESYSTEM, NONE},      {"/wa", CLASS_FILESYSTEM, NONE},
    {"a.test:443", CLASS_NETWORK, NONE}, {"a.test:80", CLASS_NETWORK, NONE},
    {"/w/a", CLASS_FILESYSTEM, 0},       {"/w/ab", CLASS_FILESYSTEM, 0},
    {"/w/a/x", CLASS_FILESYSTEM, 4},     {"/wa/x", CLASS_FILESYSTEM, 1},
};

static const struct deed {
    const char *name;
    enum action action;
    unsigned rights;
} deeds[] = {
    {"fs.read", ACTION_FS_READ, RIGHT_READ},    {"fs.list", ACTION_FS_LIST, RIGHT_READ},
    {"fs.write", ACTION_FS_WRITE, RIGHT_WRITE}, {"fs.delete", ACTION_FS_DELETE, RIGHT_WRITE},
    {"net.connect", ACTION_NET_CONNECT, 0},
};
#define CONNECT 4

/* Each outweighs the one before. */
enum effect {
    SILENT,
    PERMITS,
    ASKS,
    FORBIDS,
};

/* An author without rules has given no policy. */
struct author {
    struct rule {
        enum effect effect;
        int deed;     /* or NONE, for any */
        int resource; /* likewise */
    } rules[MAX_RULES];
    int count;
};

struct link {
    int parent;
    int scope;
    unsigned rights;
    uint64_t expires;
    bool revoked;
    bool foreign;
    struct author holder;
};

/* A limit for the run and one for a second, with each use that was ever made. */
struct meter {
    uint64_t total;
    uint64_t each_second;
    struct {
        uint64_t time;
        uint64_t amount;
    } uses[MAX_STEPS];
    int count;
};

struct need {
    int link;
    int deed;
    int resource;
};

enum outcome {
    ALLOWED,
    APPROVED,
    NO_CAPABILITY,
    NO_POLICY,
    NO_PROOF,
    NO_APPROVAL,
    NO_QUOTA,
    OUTCOME_COUNT
};

extern struct model {
    uint64_t now;
    struct author operators;
    struct author publishers;
    struct link links[MAX_LINKS];
    int link_count;
    struct meter actions, connections, bytes, refusals;
    bool shut;
} model;

bool resource_is_within(int inner, int outer);

/* Each also counts what the outcome uses up. `amount` is lowered to what may move. */
enum outcome reference_decide(const struct need *needs, int count, bool has_approval);
enum outcome reference_move_bytes(int link, uint64_t *amount);
