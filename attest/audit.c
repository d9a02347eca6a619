#include "attest/audit.h"

#include <inttypes.h>

#include "attest/attachments.h"
#include "attest/audit_chain.h"
#include "attest/coherence.h"
#include "attest/folder.h"
#include "attest/hooks/audit.h"
#include "attest/log_lock.h"

void audit_release(struct audit *audit)
{
    json_release(&audit->launch);
    json_release(&audit->exit);
    json_release(&audit->absent);
    json_release(&audit->claims);
    json_release(&audit->description);
    custody_release(&audit->custody);
}

static bool compare_checkpoint(struct audit_walk *walk, const char *name, struct span note,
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
static bool check_checkpoints(struct audit_walk *walk, bool *closed, struct error *error)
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
    if (given_path && !checkpoint_read_copy(given_path, CHECKPOINT_MAX_SIZE, &given, error))
        return fail_advising(error, "give --checkpoint a copy of the run's checkpoint");
    return !given_path || compare_checkpoint(walk, given_path, buffer_span(&given), error);
}

static bool compare_report(const struct audit_walk *walk, struct span token, struct error *error)
{
    const cJSON *launch = walk->audit->launch;
    struct digest digest = digest_of(token);
    if (!json_string_is(launch, "report_digest", digest_name(&digest).text))
        return fail_invalid(error, "it is not the report that the launch receipt names");

    AUTO_JSON cJSON *claims = report_verify_unrooted(token, KEY_LIST_OF(&walk->signer), error);
    if (!claims || !coherence_check_receipt(claims, launch, error))
        return false;
    walk->audit->claims = TAKE(claims);
    return true;
}

/* Until the log is closed, a power cut may have kept the launch receipt and not the report. */
static bool check_report(const struct audit_walk *walk, bool closed, struct error *error)
{
    bool present = folder_has(walk->folder, WITNESS_REPORT_FILE);
    if (audit_was_refused(walk->audit))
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

static bool check_stdout(const struct audit_walk *walk, struct error *error)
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

/* Before attachments_check, which could not name the link at fault. */
static bool check_custody(const struct audit_walk *walk, struct error *error)
{
    struct audit *audit = walk->audit;
    AUTO_BUFFER struct buffer text = {0};
    if (!json_get(audit->launch, "custody") || !folder_has(walk->folder, WITNESS_CUSTODY_FILE))
        return true;
    if (!folder_read(walk->folder, WITNESS_CUSTODY_FILE, CUSTODY_MAX_SIZE, &text, error))
        return false;
    /* An empty one is what a power cut may leave, as attachments_check will say. */
    if (text.length == 0 ||
        custody_check_launched(&audit->custody, buffer_span(&text), audit->launch, error))
        return true;
    error_advise(error, "remove that file to check the rest");
    return fail_within(error, WITNESS_CUSTODY_FILE);
}

/* After attachments_check, which has tied the file to its receipt. */
static bool check_description(const struct audit_walk *walk, struct error *error)
{
    struct audit *audit = walk->audit;
    AUTO_BUFFER struct buffer text = {0};
    if (!audit->claims || !folder_has(walk->folder, WITNESS_LAUNCH_FILE))
        return true;
    if (!folder_read(walk->folder, WITNESS_LAUNCH_FILE, ATTACHMENT_MAX_SIZE, &text, error))
        return false;
    AUTO_JSON cJSON *description = json_parse(buffer_span(&text), error);
    if (!coherence_check(audit->claims, audit->launch, description, error))
        return fail_within(error, WITNESS_LAUNCH_FILE);
    audit->description = TAKE(description);
    return true;
}

/* All that the sound receipts vouch for, so that cutting a log short hides no other change. */
static bool check_vouched(const struct audit_walk *walk, bool closed, struct error *error)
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
           check_custody(walk, error) && attachments_check(walk->folder, audit->absent, error) &&
           check_description(walk, error);
}

static bool report_open_end(const struct audit_walk *walk, struct error *error)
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

static bool check_folder(struct audit_walk *walk, struct error *error)
{
    struct audit *audit = walk->audit;
    uint64_t line;
    struct error stop;
    bool whole =
        signed_lines_each(walk->folder, walk->options->keys, audit_chain_add, walk, &line, &stop);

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
    struct audit_walk walk = {.folder = folder, .options = options, .audit = audit};
    if (hook_audit_applies(folder) ? hook_audit(&walk, error) : check_folder(&walk, error))
        return true;
    if (audit->line)
        error_prefix(error, WITNESS_RECEIPTS_FILE " line %" PRIu64, audit->line);
    return false;
}
