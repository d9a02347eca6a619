#include "policy/capability.h"

#include "policy/scope.h"
#include "support/clock.h"

struct capability capability_from_grant(const struct grant *grant, const struct digest *launch)
{
    return (struct capability){
        .class = grant->class,
        .scope = grant->scope,
        .rights = grant->rights,
        .grant = grant,
        .launch = *launch,
        .expires = CAPABILITY_NEVER_EXPIRES,
    };
}

struct capability capability_derive(const struct capability *source, const char *scope,
                                    unsigned rights, uint64_t expires)
{
    return (struct capability){
        .class = source->class,
        .scope = scope,
        .rights = rights,
        .grant = source->grant,
        .parent = source,
        .launch = source->launch,
        .expires = expires < source->expires ? expires : source->expires,
    };
}

enum reason capability_check(const struct capability *capability, enum capability_class class,
                             struct span resource, unsigned rights, uint64_t now)
{
    if (!capability || !capability->grant || capability->class != class)
        return REASON_NOT_GRANTED;
    if (capability->revoked)
        return REASON_REVOKED;
    if (now >= capability->expires)
        return REASON_EXPIRED;
    if (!scope_is_resource(class, resource))
        return REASON_MALFORMED_RESOURCE;
    if (!scope_holds(class, capability->scope, resource))
        return REASON_OUTSIDE_SCOPE;
    return rights & ~capability->rights ? REASON_MISSING_RIGHT : REASON_ALLOWED;
}

enum reason capability_check_live(const struct capability *capability, uint64_t now)
{
    if (!capability)
        return REASON_NOT_GRANTED;
    size_t length = 0;
    for (const struct capability *link = capability; link; link = link->parent) {
        if (++length > CAPABILITY_MAX_CHAIN)
            return REASON_CHAIN_TOO_DEEP;
        if (link->revoked)
            return link == capability ? REASON_REVOKED : REASON_CHAIN_REVOKED;
        if (now >= link->expires)
            return link == capability ? REASON_EXPIRED : REASON_CHAIN_EXPIRED;
    }
    return REASON_ALLOWED;
}

bool capability_is_live(const struct capability *capability)
{
    return capability_check_live(capability, clock_monotonic()) == REASON_ALLOWED;
}

bool capability_has_ended(const struct capability *capability)
{
    return capability && !capability_is_live(capability);
}

static bool is_no_wider(const struct capability *link, const struct capability *source)
{
    return link->class == source->class && !(link->rights & ~source->rights) &&
           link->expires <= source->expires &&
           scope_holds(source->class, source->scope, span_of_string(link->scope));
}

static bool is_operators(const struct grant *grant, const struct grants *grants)
{
    for (size_t i = 0; i < grants->count; i++) {
        if (grant == &grants->items[i])
            return true;
    }
    return false;
}

enum reason capability_prove(const struct capability *capability, const struct grants *grants,
                             const struct digest *launch, uint64_t now)
{
    /* First, because it bounds the chain's length. */
    enum reason reason = capability_check_live(capability, now);
    if (reason != REASON_ALLOWED)
        return reason;
    if (!is_operators(capability->grant, grants))
        return REASON_CHAIN_UNROOTED;

    struct capability granted = capability_from_grant(capability->grant, launch);
    for (const struct capability *link = capability; link; link = link->parent) {
        if (!digest_equal(&link->launch, launch))
            return REASON_CHAIN_FOREIGN;
        if (link->grant != granted.grant)
            return REASON_CHAIN_UNROOTED;
        if (!is_no_wider(link, link->parent ? link->parent : &granted))
            return REASON_CHAIN_WIDENED;
    }
    return REASON_ALLOWED;
}
