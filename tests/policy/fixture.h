/* A real gate, with the default packs, over a scratch folder that is granted as /workspace. */
#pragma once

#include "policy/gate.h"
#include "support/clock.h"
#include "tests/harness.h"

#define NOW (100 * SECOND)
#define PERMIT_ALL "permit (principal, action, resource);\n"

struct fixture_options {
    const char *host_folder; /* beneath the scratch folder */
    bool read_only;
    const char *policy;
    const char *publisher;
    const char *quota;
    const char *no_pack;
};

struct fixture {
    struct grants grants;
    struct policy_set policies;
    struct gate gate;
};

#define AUTO_FIXTURE AUTO(fixture_release)
void fixture_release(struct fixture *fixture);
void fixture_open(struct fixture *fixture, struct fixture_options options);

/* For a regular file with one link, under the capability of /workspace. */
struct request fixture_request(const struct fixture *fixture, enum action action, const char *path);

/* "VERDICT [CHECK] REASON [RULE]", as a receipt would have them. */
const char *fixture_describe(struct decision decision);
const char *fixture_decide(const struct fixture *fixture, struct request request);
const char *fixture_ask(const struct fixture *fixture, enum action action, const char *path);
