#include "policy/reason.h"

#include <stddef.h>

static const struct {
    enum check check;
    const char *name;
    const char *meaning;
} reasons[REASON_COUNT] = {
    [REASON_ALLOWED] = {CHECK_NONE, "allowed", "all four checks passed"},

    [REASON_NOT_GRANTED] = {CHECK_CAPABILITY, "not_granted", "no --grant gives this"},
    [REASON_MALFORMED_RESOURCE] = {CHECK_CAPABILITY, "malformed_resource",
                                   "it is not a well-formed path, endpoint or name"},
    [REASON_OUTSIDE_SCOPE] = {CHECK_CAPABILITY, "outside_scope", "it lies outside the grant"},
    [REASON_MISSING_RIGHT] = {CHECK_CAPABILITY, "missing_right",
                              "the grant is read-only; end it with :rw to allow changes"},
    [REASON_RESERVED] = {CHECK_CAPABILITY, "reserved",
                         "no grant reaches rvm's own keys, evidence or programs"},
    [REASON_REVOKED] = {CHECK_CAPABILITY, "revoked", "the capability was revoked"},
    [REASON_EXPIRED] = {CHECK_CAPABILITY, "expired", "the capability has expired"},
    [REASON_PRIVATE_ADDRESS] = {CHECK_CAPABILITY, "private_address",
                                "the name leads to an address that is not public; grant that "
                                "address too, or give it with --resolve"},
    [REASON_SERVER_NAME] = {CHECK_CAPABILITY, "server_name",
                            "the TLS server name is not the host that was granted"},
    [REASON_ROUTE_NOT_ALLOWED] = {CHECK_CAPABILITY, "route_not_allowed",
                                  "the method and path are not in the config's `allow` list"},
    [REASON_COMMAND_SETTINGS] =
        {CHECK_CAPABILITY, "command_settings",
         "the working folder or an environment variable is not one that the command may have"},
    [REASON_DIGEST_MISMATCH] =
        {CHECK_CAPABILITY, "digest_mismatch",
         "the file has changed since the launch, or is not the one that the config pins"},
    [REASON_TOOL_ARGUMENTS] = {CHECK_CAPABILITY, "tool_arguments",
                               "the arguments have too many values, a name that is too long, or "
                               "two names that differ only in case"},
    [REASON_PEER_NOT_GRANTED] = {CHECK_CAPABILITY, "peer_not_granted",
                                 "the other partition holds no grant for this one"},
    [REASON_UNDECLARED_CLASS] = {CHECK_CAPABILITY, "undeclared_class",
                                 "the receiver's container does not declare that class"},

    [REASON_PACK_FORBIDS] = {CHECK_POLICY, "pack_forbids",
                             "a default pack forbids it; --no-pack NAME switches one off"},
    [REASON_POLICY_FORBIDS] = {CHECK_POLICY, "policy_forbids", "the operator's policy forbids it"},
    [REASON_POLICY_NO_PERMIT] = {CHECK_POLICY, "policy_no_permit",
                                 "nothing in the operator's policy permits it"},
    [REASON_PUBLISHER_FORBIDS] = {CHECK_POLICY, "publisher_forbids",
                                  "the publisher's policy forbids it"},
    [REASON_PUBLISHER_NO_PERMIT] = {CHECK_POLICY, "publisher_no_permit",
                                    "nothing in the publisher's policy permits it"},
    [REASON_HOLDER_POLICY] =
        {CHECK_POLICY, "holder_policy",
         "the policy of a partition that the capability was handed to refuses it"},
    [REASON_RULE_ERROR] =
        {CHECK_POLICY, "rule_error",
         "a rule failed, by a missing attribute or an overflow; narrow its scope"},
    [REASON_UNJUDGEABLE] = {CHECK_POLICY, "unjudgeable", "what it would do cannot be told from it"},

    [REASON_CHAIN_FOREIGN] = {CHECK_PROOF, "chain_foreign",
                              "the capability comes from another launch"},
    [REASON_CHAIN_WIDENED] = {CHECK_PROOF, "chain_widened",
                              "the capability is wider than what it came from"},
    [REASON_CHAIN_REVOKED] = {CHECK_PROOF, "chain_revoked",
                              "what the capability came from was revoked"},
    [REASON_CHAIN_EXPIRED] = {CHECK_PROOF, "chain_expired",
                              "what the capability came from has expired"},
    [REASON_CHAIN_TOO_DEEP] = {CHECK_PROOF, "chain_too_deep",
                               "the capability was handed on too many times"},
    [REASON_CHAIN_UNROOTED] = {CHECK_PROOF, "chain_unrooted",
                               "the capability does not come from the operator's grant"},
    [REASON_APPROVAL_REQUIRED] = {CHECK_PROOF, "approval_required",
                                  "the rule that permits it asks for approval"},
    [REASON_APPROVAL_TIMEOUT] = {CHECK_PROOF, "approval_timeout",
                                 "no approval came within --approval-wait"},

    [REASON_ACTIONS_QUOTA] = {CHECK_QUOTA, "actions_quota",
                              "the quota is used up; raise it with --quota actions=N"},
    [REASON_READ_QUOTA] = {CHECK_QUOTA, "read_bytes_quota",
                           "the quota is used up; raise it with --quota read-bytes=SIZE"},
    [REASON_WRITE_QUOTA] = {CHECK_QUOTA, "write_bytes_quota",
                            "the quota is used up; raise it with --quota write-bytes=SIZE"},
    [REASON_NET_QUOTA] = {CHECK_QUOTA, "net_bytes_quota",
                          "the quota is used up; raise it with --quota net-bytes=SIZE"},
    [REASON_CONNECTIONS_QUOTA] = {CHECK_QUOTA, "connections_quota",
                                  "the quota is used up; raise it with --quota connections=N"},
    [REASON_TOKENS_QUOTA] = {CHECK_QUOTA, "tokens_quota",
                             "the quota is used up; raise it with --quota tokens=N"},
    [REASON_REFUSALS_QUOTA] = {CHECK_QUOTA, "refusals_quota",
                               "too much was refused; raise the limit with --quota refusals=N"},
    [REASON_CPU_QUOTA] = {CHECK_QUOTA, "cpu_seconds_quota",
                          "its processor time is used up; raise it with --quota cpu-seconds=N"},
    [REASON_EVIDENCE_QUOTA] =
        {CHECK_QUOTA, "evidence_bytes_quota",
         "its log has grown too large; raise the limit with --quota evidence-bytes=SIZE"},
};

enum verdict reason_verdict(enum reason reason)
{
    if (reason == REASON_ALLOWED)
        return VERDICT_ALLOW;
    if (reason == REASON_APPROVAL_REQUIRED || reason == REASON_APPROVAL_TIMEOUT)
        return VERDICT_REQUIRE_APPROVAL;
    return reason_check(reason) == CHECK_QUOTA ? VERDICT_RATE_LIMIT : VERDICT_DENY;
}

enum check reason_check(enum reason reason)
{
    return reasons[reason].check;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_ALLOW] = "allow",
        [VERDICT_DENY] = "deny",
        [VERDICT_RATE_LIMIT] = "rate_limit",
        [VERDICT_REQUIRE_APPROVAL] = "require_approval",
    };
    return names[verdict];
}

const char *check_name(enum check check)
{
    static const char *const names[] = {
        [CHECK_NONE] = NULL,     [CHECK_CAPABILITY] = "capability", [CHECK_POLICY] = "policy",
        [CHECK_PROOF] = "proof", [CHECK_QUOTA] = "quota",
    };
    return names[check];
}

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

const char *reason_meaning(enum reason reason)
{
    return reasons[reason].meaning;
}
