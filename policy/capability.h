/* A capability: the authority that a partition holds, and the chain that shows where it got it. */
#pragma once

#include "crypto/digest.h"
#include "policy/grant.h"
#include "policy/reason.h"

#define CAPABILITY_MAX_CHAIN 8
#define CAPABILITY_NEVER_EXPIRES UINT64_MAX

struct holder;

struct capability {
    enum capability_class class;
    unsigned rights;
    const char *scope; /* as a grant's */

    const struct grant *grant;       /* where the chain begins */
    const struct capability *parent; /* NULL if it was made from the grant itself */
    const struct holder *holder;     /* NULL unless this link was handed to another partition */
    struct digest launch;            /* the one launch in which it is good */
    uint64_t expires;                /* by clock_monotonic */
    bool revoked;
};

/* All that `grant` gives, for one launch. It borrows the grant. */
struct capability capability_from_grant(const struct grant *grant, const struct digest *launch);

/*
 * A link below `source` that does not outlive it. Whether it is narrower is for the proof to say.
 */
struct capability capability_derive(const struct capability *source, const char *scope,
                                    unsigned rights, uint64_t expires);

/* The capability check: is this one live, and does it cover `rights` on `resource`? */
enum reason capability_check(const struct capability *capability, enum capability_class class,
                             struct span resource, unsigned rights, uint64_t now);

/* Is every link of its chain, itself included, neither revoked nor expired? */
enum reason capability_check_live(const struct capability *capability, uint64_t now);

/* The same by the clock, and its opposite. Both are false for NULL. */
bool capability_is_live(const struct capability *capability);
bool capability_has_ended(const struct capability *capability);

/*
 * The proof check: is every link live, bound to `launch` and no wider than the one before it, and
 * does the chain begin at one of the operator's `grants` within CAPABILITY_MAX_CHAIN links?
 */
enum reason capability_prove(const struct capability *capability, const struct grants *grants,
                             const struct digest *launch, uint64_t now);
