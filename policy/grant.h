/* What the operator gives a partition with --grant. */
#pragma once

#include "rvf/class.h"
#include "support/buffer.h"
#include "support/error.h"

/* At one time, and in all of a partition's life. */
#define GRANT_MAX_COUNT 64
#define GRANT_MAX_TOTAL 512

/* Where the guest has each persistent state, and how much it may hold. */
#define GRANT_STATE_PLACE "/state/"
#define GRANT_STATE_DEFAULT_SIZE (64 * MIB)
#define GRANT_STATE_MIN_SIZE (4 * KIB)
#define GRANT_STATE_MAX_SIZE GIB

enum right {
    RIGHT_READ = 1 << 0,
    RIGHT_WRITE = 1 << 1,
};

struct grant {
    enum capability_class class;
    char *scope;     /* see scope.h; a folder is never "/" */
    char *host_path; /* a filesystem grant's folder: absolute, with no symlink in it */
    unsigned rights;
    uint64_t size; /* of a persistent state */
};

void grant_release(struct grant *grant);

/*
 * A publisher's scope, which is what follows CLASS= in a grant, less any host folder. False if it
 * is not in that grammar. `limit` starts as {0}, and is to be released either way.
 */
MUST_CHECK bool grant_parse_limit(enum capability_class class, const char *scope,
                                  struct grant *limit);

/* Starts as {0}. In the order given. A grant never moves, so capabilities may point at it. */
struct grants {
    struct grant *items;
    size_t count;
};

#define AUTO_GRANTS AUTO(grants_release)
void grants_release(struct grants *grants);

/*
 * Adds `filesystem=HOST_DIR:GUEST_DIR[:ro|:rw]`, `network=HOST:PORT`,
 * `persistent-state=NAME[:SIZE][:ro|:rw]` or `CLASS=NAME`. Refuses a host folder that is missing, a
 * scope that is already granted, and any class that rvm cannot enforce.
 */
MUST_CHECK bool grants_add(struct grants *grants, const char *text, struct error *error);

/* Adds a copy, with no check but that there are fewer than GRANT_MAX_TOTAL. */
const struct grant *grants_add_copy(struct grants *grants, const struct grant *grant);

/* The grant with exactly this scope, or NULL. */
const struct grant *grants_find(const struct grants *grants, enum capability_class class,
                                struct span scope);

/* Appends the one spelling of a grant, which grants_add accepts: for measuring and showing. */
void grant_put(struct buffer *out, const struct grant *grant);

/* Appends the host's path for `guest_path`, which is normal and lies in the granted folder. */
void grant_put_host_path(struct buffer *out, const struct grant *grant, struct span guest_path);

/* Where the guest has it, for the caller to free; NULL unless it is a folder or a state. */
char *grant_guest_folder(const struct grant *grant);
