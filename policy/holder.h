/*
 * Another partition, to which a capability has been handed. Its issuer judges each use, so the
 * issuer keeps a copy of the holder's policies: what an agent's own operator and publisher forbid
 * it stays forbidden, whoever hands it the means.
 */
#pragma once

#include "policy/policy_set.h"

/* Starts as {0}. */
struct holder {
    struct agent agent; /* its strings are in the policies' arena */
    struct policy_set policies;
};

#define AUTO_HOLDER AUTO(holder_release)
void holder_release(struct holder *holder);

/* A new file in memory that describes this partition to an issuer, or -1. */
MUST_CHECK int holder_write(const struct agent *agent, const struct policy_set *policies,
                            struct error *error);
MUST_CHECK bool holder_read(struct holder *holder, int fd, struct error *error);

/*
 * The policy check of every holder along the chain of the request's capability, after the issuer's
 * own gave `answer`. Each can refuse, or ask for approval; none can permit more.
 */
struct policy_answer holders_judge(const struct request *request, struct policy_answer answer);
