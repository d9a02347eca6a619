/* Why the gate answered as it did. Receipts hold these names, so they never change. */
#pragma once

enum verdict {
    VERDICT_ALLOW,
    VERDICT_DENY,
    VERDICT_RATE_LIMIT,
    VERDICT_REQUIRE_APPROVAL,
};

enum check {
    CHECK_NONE, /* nothing refused */
    CHECK_CAPABILITY,
    CHECK_POLICY,
    CHECK_PROOF,
    CHECK_QUOTA,
};

/* docs/policy.md explains each. */
enum reason {
    REASON_ALLOWED,

    REASON_NOT_GRANTED,
    REASON_MALFORMED_RESOURCE,
    REASON_OUTSIDE_SCOPE,
    REASON_MISSING_RIGHT,
    REASON_RESERVED,
    REASON_REVOKED,
    REASON_EXPIRED,
    REASON_PRIVATE_ADDRESS,
    REASON_SERVER_NAME,
    REASON_ROUTE_NOT_ALLOWED,
    REASON_COMMAND_SETTINGS,
    REASON_DIGEST_MISMATCH,
    REASON_TOOL_ARGUMENTS,
    REASON_PEER_NOT_GRANTED,
    REASON_UNDECLARED_CLASS,

    REASON_PACK_FORBIDS,
    REASON_POLICY_FORBIDS,
    REASON_POLICY_NO_PERMIT,
    REASON_PUBLISHER_FORBIDS,
    REASON_PUBLISHER_NO_PERMIT,
    REASON_HOLDER_POLICY,
    REASON_RULE_ERROR,
    REASON_UNJUDGEABLE,

    REASON_CHAIN_FOREIGN,
    REASON_CHAIN_WIDENED,
    REASON_CHAIN_REVOKED,
    REASON_CHAIN_EXPIRED,
    REASON_CHAIN_TOO_DEEP,
    REASON_CHAIN_UNROOTED,
    REASON_APPROVAL_REQUIRED,
    REASON_APPROVAL_TIMEOUT,

    REASON_ACTIONS_QUOTA,
    REASON_READ_QUOTA,
    REASON_WRITE_QUOTA,
    REASON_NET_QUOTA,
    REASON_CONNECTIONS_QUOTA,
    REASON_TOKENS_QUOTA,
    REASON_REFUSALS_QUOTA,
    REASON_CPU_QUOTA,
    REASON_EVIDENCE_QUOTA,

    REASON_COUNT
};

enum verdict reason_verdict(enum reason reason);
enum check reason_check(enum reason reason);

/* A receipt's `decision`, `check` (NULL for CHECK_NONE) and `reason`. */
const char *verdict_name(enum verdict verdict);
const char *check_name(enum check check);
const char *reason_name(enum reason reason);

/* The same for a person, with the next step where there is one. */
const char *reason_meaning(enum reason reason);
