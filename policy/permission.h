/*
 * What a container asks for. A scope in the grammar of grants is a limit, which no grant may pass;
 * any other is only the publisher's words. docs/reference/permissions.md gives the grammar.
 */
#pragma once

#include "policy/grant.h"
#include "rvf/manifest.h"

/* The strings are the manifest's, so hostile. */
struct permission {
    enum capability_class class;
    const char *scope;     /* or NULL */
    const char *rationale; /* or NULL */
    bool is_limit;
    struct grant limit; /* the widest grant that it allows. It has no host folder */
};

/* Starts as {0}. Each declared class has at least one, and they are in the order of the classes. */
struct permissions {
    struct permission *items;
    size_t count;
};

#define AUTO_PERMISSIONS AUTO(permissions_release)
void permissions_release(struct permissions *permissions);
void permissions_read(struct permissions *permissions, const struct manifest *manifest);

/* The first of that class that sets no limit, and so leaves the whole class open; or NULL. */
const struct permission *permissions_find_open(const struct permissions *permissions,
                                               enum capability_class class);

/* True if the class is open, or one of its limits holds all of `grant`. */
bool permissions_allow(const struct permissions *permissions, const struct grant *grant);

/* The same as an error, of kind ERROR_POLICY, which lists what `manifest` asks for. */
MUST_CHECK bool permissions_check(const struct manifest *manifest, const struct grant *grant,
                                  struct error *error);

/* Whether an operator can give this class with --grant. */
bool permission_is_granted(enum capability_class class);

/*
 * Appends what follows --grant to give all of a limit, with `host_folder` for a folder. Without a
 * limit, the parts that the operator must choose are in capitals.
 */
void permission_put_grant(struct buffer *out, const struct permission *permission,
                          const char *host_folder);

/* The size that a request for the class `memory` names, or 0. */
uint64_t permission_memory(const struct permission *permission);

/* Why it asks for more than any agent should need, or NULL. */
const char *permission_excess(const struct permission *permission);
