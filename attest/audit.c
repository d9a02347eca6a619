#include "attest/audit.h"

#include <inttypes.h>
#include <stdio.h>

#include "attest/attachments.h"
#include "attest/checkpoint.h"
#include "attest/folder.h"
#include "attest/log_lock.h"
#include "attest/receipt.h"
#include "attest/report.h"
#include "attest/signer.h"
#include "crypto/merkle.h"
#include "support/clock.h"
#include "support/file.h"

struct walk {
    const char *folder;
    const struct audit_options *options;
    struct audit *audit;
    struct public_key signer; /* of the launch receipt */
};

void audit_release(struct audit *audit)
{
    json_release(&audit->launch);
    json_release(&audit->exit);
    json_release(&audit->absent);
}

static bool same_member(const cJSON *a, const cJSON *b, const char *name)
{
    return cJSON_Compare(json_get(a, name), json_get(b, name), true);
}

static bool was_refused(const struct audit *audit)
{
    return !json_string_is(audit->launch, "decision", "allow");
}

/* Before the rest, so that a receipt that is out of place is reported as that. */
static bool check_place(const struct walk *walk, const cJSON *payload, struct error *error)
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

static bool check_first(const cJSON *payload, struct error *error)
{
    uint64_t version;
    if (!json_string_is(payload, "type", RECEIPT_LAUNCH) ||
        !json_get_u64(payload, "log_version", &version) || !json_get_string(payload, "partition"))
        return fail_invalid(error, "a run's log begins with a launch receipt, and this is none");
    if (version != RECEIPT_LOG_VERSION)
        return fail_undecidable(error, "the log is of version %" PRIu64 "; use a newer rvm",
                                version);
    return true;
}

static bool replaces_policy(const cJSON *payload)
{
    return json_string_is(payload, "type", RECEIPT_LIFECYCLE) &&
           json_string_is(payload, "event", WITNESS_POLICY_REPLACED);
}

static bool check_policy(const struct walk *walk, const cJSON *payload, struct error *error)
{
    const char *in_force = walk->audit->head.policy_digest.text;
    if (!replaces_policy(payload))
        return strcmp(json_get_string(payload, "policy_digest") ?: "", in_force) == 0 ||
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

static bool check_later(const struct walk *walk, const cJSON *payload,
                        const struct public_key *signer, struct error *error)
{
    static const char *const fixed[] = {"partition", "artifact", "sandbox_backend"};
    if (!key_equal(signer, &walk->signer))
        return fail_invalid(error, "its signer is not the launch receipt's");
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (!same_member(payload, walk->audit->launch, fixed[i]))
            return fail_invalid(error, "its %s is not the launch receipt's", fixed[i]);
    }
    if (walk->audit->exit)
        return fail_invalid(error, "it follows the exit receipt");
    if (json_string_is(payload, "type", RECEIPT_LAUNCH))
        return fail_invalid(error, "it is a second launch receipt");
    if (was_refused(walk->audit) && !json_string_is(payload, "type", RECEIPT_EXIT))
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

static void advance(struct log_head *head, struct span line, const cJSON *payload)
{
    head->bytes += line.length + 1;
    head->last_line = digest_of(line);
    merkle_add(&head->tree, line);
    snprintf(head->policy_digest.text, sizeof head->policy_digest.text, "%s",
             json_get_string(payload, "policy_digest") ?: "");
}

static bool check_quoted(const struct walk *walk, struct error *error)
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

static bool check_line(void *context, struct span line, struct error *error)
{
    struct walk *walk = context;
    struct public_key signer;
    AUTO_JSON cJSON *payload = receipt_verify(line, walk->options->keys, &signer, error);
    if (!payload || !check_place(walk, payload, error))
        return false;
    uint64_t issued;
    if (!json_get_string(payload, "type") ||
        !clock_parse_timestamp(json_get_string(payload, "issued_at"), &issued))
        return fail_invalid(error, "it has no type or no issued_at");
    if (!signer_check_term(walk->options->keys, &signer, issued,
                           walk->audit->launch ? SIGNER_GOES_ON : SIGNER_BEGINS, error))
        return false;

    if (!walk->audit->launch) {
        if (!check_first(payload, error))
            return false;
        walk->signer = signer;
        walk->audit->signer_revoked = key_list_term(walk->options->keys, &signer).revoked;
    } else if (!check_later(walk, payload, &signer, error)) {
        return false;
    }
    advance(&walk->audit->head, line, payload);
    if (!walk->audit->launch || replaces_policy(payload))
        note_attachments(walk->audit, payload);
    if (!walk->audit->launch)
        walk->audit->launch = TAKE(payload);
    else if (json_string_is(payload, "type", RECEIPT_EXIT))
        walk->audit->exit = TAKE(payload);
    walk->audit->receipts++;
    return check_quoted(walk, error);
}

static bool compare_checkpoint(struct walk *walk, const char *name, struct span note,
                               struct error *error)
{
    struct audit *audit = walk->audit;
    if (!audit->launch) {
        audit->line = 1;
        return fail_invalid(error, "it is missing or cut short, yet there is a checkpoint");
    }
    struct checkpoint checkpoint;
    AUTO_FREE char *origin = checkpoint_origin(json_get_string(audit->launch, "partition"));
    if (!checkpoint_verify(note, origin, &walk->signer, &checkpoint, error))
        return fail_within(error, "%s", name);
    if (checkpoint.size != audit->receipts) {
        audit->line = size_min(checkpoint.size, audit->receipts) + 1;
        return fail_invalid(error, "%s: %s covers %" PRIu64 " receipts, and the log has %" PRIu64,
                            checkpoint.size > audit->receipts ? "it is missing or cut short"
                                                              : "it was added later",
                            name, checkpoint.size, audit->receipts);
    }
    struct digest root = merkle_root(&walk->audit->head.tree);
    if (!digest_equal(&root, &checkpoint.root))
        return fail_invalid(error, "%s covers other receipts than these: the log was rewritten",
                            name);
    return true;
}

/* Checks the folder's own and the one that was given, and says whether there was either. */
static bool check_checkpoints(struct walk *walk, bool *closed, struct error *error)
{
    const char *given_path = walk->options->checkpoint_path;
    bool has_own = folder_has(walk->folder, WITNESS_CHECKPOINT_FILE);
    *closed = has_own || given_path;

    AUTO_BUFFER struct buffer own = {0};
    if (has_own &&
        !(folder_read(walk->folder, WITNESS_CHECKPOINT_FILE, CHECKPOINT_MAX_SIZE, &own, error) &&
          compare_checkpoint(walk, "the checkpoint", buffer_span(&own), error)))
        return false;
    AUTO_BUFFER struct buffer given = {0};
    if (given_path && !file_read_text(given_path, CHECKPOINT_MAX_SIZE, &given, error))
        return fail_advising(error, "give --checkpoint a copy of the run's checkpoint");
    return !given_path || compare_checkpoint(walk, given_path, buffer_span(&given), error);
}

static bool compare_report(const struct walk *walk, struct span token, struct error *error)
{
    static const char *const shared[] = {"partition", "artifact", "sandbox_backend",
                                         "launch_digest"};
    const cJSON *launch = walk->audit->launch;
    struct digest digest = digest_of(token);
    if (!json_string_is(launch, "report_digest", digest_name(&digest).text))
        return fail_invalid(error, "it is not the report that the launch receipt names");

    AUTO_JSON cJSON *claims = report_verify_unrooted(token, KEY_LIST_OF(&walk->signer), error);
    if (!claims)
        return false;
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        if (!same_member(claims, launch, shared[i]))
            return fail_invalid(error, "its %s is not the launch receipt's", shared[i]);
    }
    return true;
}

/* Until the log is closed, a power cut may have kept the launch receipt and not the report. */
static bool check_report(const struct walk *walk, bool closed, struct error *error)
{
    bool present = folder_has(walk->folder, WITNESS_REPORT_FILE);
    if (was_refused(walk->audit))
        return !present || fail_invalid(error, "a refused launch has no " WITNESS_REPORT_FILE);
    if (!present)
        return !closed ||
               fail_invalid(error, WITNESS_REPORT_FILE ", which the launch receipt names, is gone");
    AUTO_BUFFER struct buffer token = {0};
    if (!folder_read(walk->folder, WITNESS_REPORT_FILE, REPORT_MAX_SIZE, &token, error))
        return false;
    return (!closed && token.length == 0) || compare_report(walk, buffer_span(&token), error) ||
           fail_within(error, WITNESS_REPORT_FILE);
}

static bool check_stdout(const struct walk *walk, struct error *error)
{
    const char *path = walk->options->stdout_path;
    struct digest digest;
    if (!path || !walk->audit->exit)
        return true;
    if (json_string_is(walk->audit->exit, "status", WITNESS_INTERRUPTED))
        return fail_undecidable(error,
                                "the run was interrupted, so no receipt says what it printed");
    if (!measure_file(path, &digest, error))
        return fail_advising(error, "give --stdout the file in which the agent's output was kept");
    return json_string_is(walk->audit->exit, "stdout_sha256", digest_hex(&digest).text) ||
           fail_invalid(error, "%s is not what the agent printed in this run", path);
}

/* All that the sound receipts vouch for, so that cutting a log short hides no other change. */
static bool check_vouched(const struct walk *walk, bool closed, struct error *error)
{
    struct audit *audit = walk->audit;
    const struct checkpoint *quoted = walk->options->quoted;
    if (quoted && quoted->size > audit->receipts)
        return fail_invalid(error,
                            "the report tells of %" PRIu64 " receipts, and the log has %" PRIu64,
                            quoted->size, audit->receipts);
    if (!audit->launch)
        return true;
    return check_report(walk, closed, error) && check_stdout(walk, error) &&
           attachments_check(walk->folder, audit->absent, error);
}

static bool report_open_end(const struct walk *walk, struct error *error)
{
    if (!walk->audit->exit) {
        walk->audit->line = walk->audit->receipts + 1;
        return fail_undecidable(
            error, "the log stops here, before its exit receipt: %s",
            walk->audit->is_running
                ? "the run is still going"
                : "the run was killed ('rvm ps' on its host then closes the log), this is a copy "
                  "of one that is still going, or its end was removed");
    }
    return fail_undecidable(
        error, "the chain is intact, but there is no checkpoint; give --checkpoint %s",
        folder_has(walk->folder, WITNESS_DRAFT_FILE) ? "its " WITNESS_DRAFT_FILE : "a copy of it");
}

static bool check_folder(struct walk *walk, struct error *error)
{
    struct audit *audit = walk->audit;
    uint64_t line;
    struct error stop;
    bool whole = folder_each_line(walk->folder, check_line, walk, &line, &stop);

    /* A log that merely breaks off may be an accident, unless a checkpoint says otherwise. */
    bool broke_off =
        !whole && stop.kind == ERROR_NOT_FOUND && (line > 0 || folder_has(walk->folder, "."));
    bool closed = false;
    if ((whole || broke_off) && !check_checkpoints(walk, &closed, error))
        return false;
    if ((whole || (broke_off && !closed)) && !check_vouched(walk, closed, error))
        return false;
    audit->is_open = (whole || broke_off) && !closed;
    audit->is_running = audit->is_open && log_is_running(walk->folder);
    if (!whole) {
        audit->line = line;
        if (closed)
            return fail_invalid(error, "it was added after the checkpoint");
        *error = stop;
        return false;
    }
    return (closed && audit->exit) || report_open_end(walk, error);
}

bool audit_folder(const char *folder, const struct audit_options *options, struct audit *audit,
                  struct error *error)
{
    struct walk walk = {.folder = folder, .options = options, .audit = audit};
    if (check_folder(&walk, error))
        return true;
    if (audit->line)
        error_prefix(error, WITNESS_RECEIPTS_FILE " line %" PRIu64, audit->line);
    return false;
}
