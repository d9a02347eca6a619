#include "attest/audit_chain.h"

#include <inttypes.h>

#include "attest/receipt.h"
#include "attest/signer.h"
#include "support/clock.h"
#include "support/json_equal.h"

/* Before the rest, so that a receipt that is out of place is reported as that. */
static bool check_place(const struct audit_walk *walk, const cJSON *payload, struct error *error)
{
    uint64_t seq;
    if (!json_get_u64(payload, "seq", &seq))
        return fail_invalid(error, "it has no seq");
    if (seq != walk->audit->head.tree.size)
        return fail_invalid(error,
                            "it has seq %" PRIu64 " where %" PRIu64
                            " belongs: receipts were removed, repeated or reordered",
                            seq, walk->audit->head.tree.size);
    bool linked = seq == 0 ? !json_get(payload, "previousReceiptHash")
                           : json_string_is(payload, "previousReceiptHash",
                                            digest_name(&walk->audit->head.last_line).text);
    return linked || fail_invalid(error, "its previousReceiptHash is not that of the line before");
}

static bool check_first(const struct audit_walk *walk, const cJSON *payload, struct error *error)
{
    uint64_t version;
    if (!json_string_is(payload, "type", RECEIPT_LAUNCH) ||
        !json_get_u64(payload, "log_version", &version) || !json_get_string(payload, "partition"))
        return fail_invalid(error, "a run's log begins with a launch receipt, and this is none");
    if (version != (walk->is_hook_log ? RECEIPT_HOOK_LOG_VERSION : RECEIPT_LOG_VERSION))
        return fail_undecidable(error, "the log is of version %" PRIu64 "; use a newer rvm",
                                version);
    return true;
}

static bool replaces_policy(const cJSON *payload)
{
    return json_string_is(payload, "type", RECEIPT_LIFECYCLE) &&
           json_string_is(payload, "event", WITNESS_POLICY_REPLACED);
}

static bool check_policy(const struct audit_walk *walk, const cJSON *payload, struct error *error)
{
    const char *in_force = walk->audit->head.policy_digest.text;
    if (!replaces_policy(payload))
        return strcmp(json_get_text(payload, "policy_digest"), in_force) == 0 ||
               fail_invalid(error, "its policy_digest changes, and no receipt announces that");
    return (json_string_is(payload, "previous_policy_digest", in_force) &&
            json_get_string(payload, "policy_digest")) ||
           fail_invalid(error, "the policy that it replaces is not the one in force");
}

static void note_attachments(struct audit *audit, const cJSON *payload)
{
    const cJSON *attachments = json_get(payload, "attachments");
    if (!audit->absent)
        audit->absent = json_new_object();
    for (const cJSON *each = cJSON_IsObject(attachments) ? attachments->child : NULL; each;
         each = each->next)
        json_add_string(audit->absent, each->string, cJSON_GetStringValue(each));
}

static bool check_later(const struct audit_walk *walk, const cJSON *payload,
                        const struct public_key *signer, struct error *error)
{
    static const char *const fixed[] = {"partition", "artifact", "sandbox_backend"};
    if (!key_equal(signer, &walk->signer))
        return fail_invalid(error, "its signer is not the launch receipt's");
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (!json_equal(json_get(payload, fixed[i]), json_get(walk->audit->launch, fixed[i])))
            return fail_invalid(error, "its %s is not the launch receipt's", fixed[i]);
    }
    if (walk->audit->exit && !walk->is_hook_log)
        return fail_invalid(error, "it follows the exit receipt");
    if (json_string_is(payload, "type", RECEIPT_LAUNCH))
        return fail_invalid(error, "it is a second launch receipt");
    if (audit_was_refused(walk->audit) && !json_string_is(payload, "type", RECEIPT_EXIT))
        return fail_invalid(error, "it follows a refused launch");
    if (json_string_is(payload, "type", RECEIPT_LIFECYCLE) && !json_get_string(payload, "event"))
        return fail_invalid(error, "it is a lifecycle receipt with no event");

    uint64_t decision_seq;
    if (json_string_is(payload, "type", RECEIPT_OUTCOME) &&
        !(json_get_u64(payload, "decision_seq", &decision_seq) &&
          decision_seq < walk->audit->head.tree.size))
        return fail_invalid(error, "it is the outcome of no earlier receipt");
    return check_policy(walk, payload, error);
}

static bool check_quoted(const struct audit_walk *walk, struct error *error)
{
    const struct checkpoint *quoted = walk->options->quoted;
    if (!quoted || quoted->size != walk->audit->receipts)
        return true;
    struct digest root = merkle_root(&walk->audit->head.tree);
    return digest_equal(&root, &quoted->root) ||
           fail_invalid(error,
                        "the receipts up to here are not those that the report gave the head "
                        "of: it is another run's, or the log was rewritten");
}

bool audit_chain_add(void *context, struct signed_line *line, struct error *error)
{
    struct audit_walk *walk = context;
    const struct public_key signer = line->signer;
    const cJSON *payload = line->payload;
    if (!check_place(walk, payload, error))
        return false;
    uint64_t issued;
    if (!json_get_string(payload, "type") ||
        !clock_parse_timestamp(json_get_string(payload, "issued_at"), &issued))
        return fail_invalid(error, "it has no type or no issued_at");
    if (!signer_check_term(walk->options->keys, &signer, issued,
                           walk->audit->launch ? SIGNER_GOES_ON : SIGNER_BEGINS, error))
        return false;

    if (!walk->audit->launch) {
        if (!check_first(walk, payload, error))
            return false;
        walk->signer = signer;
        walk->audit->signer_revoked = key_list_term(walk->options->keys, &signer).revoked;
    } else if (!check_later(walk, payload, &signer, error)) {
        return false;
    }
    log_head_advance(&walk->audit->head, line->text, payload);
    if (walk->options->visit)
        walk->options->visit(walk->options->visitor, payload);
    if (!walk->audit->launch || replaces_policy(payload))
        note_attachments(walk->audit, payload);
    if (!walk->audit->launch) {
        walk->audit->launch = TAKE(line->payload);
    } else if (json_string_is(payload, "type", RECEIPT_EXIT)) {
        json_release(&walk->audit->exit);
        walk->audit->exit = TAKE(line->payload);
    }
    walk->audit->receipts++;
    return check_quoted(walk, error);
}
