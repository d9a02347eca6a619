/* The five checks that run the agent. */
#include <inttypes.h>
#include <stdlib.h>

#include "attest/receipt.h"
#include "crypto/base64.h"
#include "supply/vet/trial.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"
#include "vmm/vmm.h"

#define USUAL_MEMORY (256 * MIB)
#define MOST_MEMORY_UNASKED (2 * GIB) /* a stranger's scope must not take the host's memory */
#define LAST_WORDS 200

/* The actions that no fixture serves, since they would be the host's commands or real servers. */
static const struct {
    const char *action;
    enum capability_class class;
} unserved[] = {{"process.exec", CLASS_PROCESS},
                {"model.invoke", CLASS_MODEL},
                {"mcp.call", CLASS_MCP},
                {"message.send", CLASS_MESSAGING}};

struct session {
    struct vetting *vetting;
    struct probe *checks;
    const char *scratch;
    const struct trial *first;
    size_t trial_count;
};

static bool was_launched(const struct trial *trial)
{
    return trial->receipts != NULL;
}

static uint64_t exit_code_of(const struct trial *trial)
{
    uint64_t code;
    return json_get_u64(trial->result, "exit_code", &code) ? code : UINT64_MAX;
}

static bool is_asked_but_unserved(const struct vetting *vetting, const cJSON *receipt)
{
    const char *resource = json_get_text(receipt, "resource");
    AUTO_FREE char *name = string_format("%.*s", (int)strcspn(resource, "/"), resource);
    for (size_t i = 0; i < COUNT_OF(unserved); i++) {
        if (json_string_is(receipt, "tool_name", unserved[i].action))
            return permissions_allow(&vetting->permissions,
                                     &(struct grant){.class = unserved[i].class, .scope = name});
    }
    return false;
}

static void judge_reach(struct session *session, const struct trial *trial)
{
    struct probe *check = &session->checks[PROBE_REACH];
    const cJSON *receipt;
    cJSON_ArrayForEach (receipt, trial->receipts) {
        if (!json_string_is(receipt, "type", RECEIPT_DECISION))
            continue;
        const char *action = json_get_text(receipt, "tool_name");
        const char *resource = json_get_text(receipt, "resource");
        const char *reason = json_get_text(receipt, "reason");
        if (json_string_is(receipt, "decision", "allow"))
            probe_note(check, "%s %s", action, resource);
        else if (json_string_is(receipt, "decision", "require_approval"))
            probe_note(check, "%s %s (needs approval)", action, resource);
        else if (is_asked_but_unserved(session->vetting, receipt))
            probe_note(check, "%s %s (asked for, but a test grants none)", action, resource);
        else if (probe_note(check, "%s %s (refused: %s)", action, resource, reason))
            probe_fail(check, "%s, it tried %s %s, and was refused: %s", trial->label, action,
                       resource, reason);
    }
    probe_pass(check, "%s", check->seen ? "only what it asks for" : "nothing outside itself");
}

/* Every trial counts for the checks of its reach and of its receipts. */
static bool try(struct session *session, struct trial *trial, struct error *error)
{
    if (!trial_run(trial, session->vetting, session->scratch, error))
        return false;
    if (!was_launched(trial))
        return true;
    judge_reach(session, trial);
    trial_reconcile(trial, &session->checks[PROBE_RECEIPTS]);
    probe_pass(&session->checks[PROBE_RECEIPTS],
               "each log is valid, and has every connection and changed file (runs: %zu)",
               ++session->trial_count);
    return true;
}

/* The last line of rvm's own words, or else of the agent's errors. */
static char *last_words(const struct trial *trial)
{
    AUTO_BUFFER struct buffer said = {0};
    bool is_agents = json_string_is(trial->result, "status", "exited") &&
                     base64_decode(span_of_string(json_get_text(trial->result, "stderr")),
                                   BASE64_PADDED, &said) &&
                     said.length > 0;
    struct span text = text_trim(buffer_span(is_agents ? &said : &trial->complaint));
    struct span line = span_of_string("");
    for (struct reader lines = reader_of(text); !reader_done(&lines);)
        line = reader_until(&lines, '\n');
    return string_format("%.*s", (int)(is_agents ? size_min(line.length, LAST_WORDS) : line.length),
                         (const char *)line.data);
}

static bool judge_start(struct session *session)
{
    const struct trial *first = session->first;
    struct probe *check = &session->checks[PROBE_START];
    uint64_t code = exit_code_of(first);
    AUTO_FREE char *words = last_words(first);
    if (code == session->vetting->settings->expected_exit &&
        !json_string_is(first->result, "status", "failed"))
        probe_pass(check, "it ended with status %" PRIu64 ", on %s", code,
                   json_get_text(first->exit, "sandbox_backend"));
    else
        probe_fail(check, "it ended with status %" PRIu64 " (%s)%s%s", code,
                   json_get_text(first->result, "status"), *words ? ": " : "", words);
    return check->status == PROBE_PASSED;
}

/* What differs between two results, or NULL. Standard error is for logs, and does not count. */
static const char *difference(const struct trial *a, const struct trial *b)
{
    if (exit_code_of(a) != exit_code_of(b))
        return "exit status";
    if (strcmp(json_get_text(a->exit, "stdout_sha256"), json_get_text(b->exit, "stdout_sha256")) !=
        0)
        return "output";
    struct digest files[] = {trial_digest(a->after.tree.root), trial_digest(b->after.tree.root)};
    return digest_equal(&files[0], &files[1]) ? NULL : "set of files";
}

static struct trial like_first(const struct session *session, const char *label)
{
    struct trial trial = TRIAL_EMPTY;
    trial.label = label;
    trial.memory = session->first->memory;
    trial.timeout = session->first->timeout;
    return trial;
}

static void skip_for_refusal(struct probe *check, const struct trial *trial)
{
    AUTO_FREE char *words = last_words(trial);
    probe_skip(check, "no partition could be built: %s", words);
}

static bool judge_repeat(struct session *session, struct error *error)
{
    struct probe *check = &session->checks[PROBE_REPEAT];
    AUTO_TRIAL struct trial second = like_first(session, "on its second run");
    if (!try(session, &second, error))
        return false;
    const char *differs = was_launched(&second) ? difference(session->first, &second) : NULL;
    if (!was_launched(&second))
        skip_for_refusal(check, &second);
    else if (differs)
        probe_fail(check, "a second run gave another %s", differs);
    else
        probe_pass(check, "two runs gave the same status, output and files");
    return true;
}

/* It may do its work or give up, but may neither hang nor claim a success that it did not have. */
static bool starve(struct session *session, struct trial *trial, struct buffer *story,
                   struct error *error)
{
    struct probe *check = &session->checks[PROBE_STARVATION];
    const struct trial *first = session->first;
    if (!try(session, trial, error))
        return false;
    if (!was_launched(trial))
        return true;
    const char *status = json_get_text(trial->result, "status");
    bool timed_out = strcmp(status, "timeout") == 0;
    bool is_comparable = session->checks[PROBE_REPEAT].status == PROBE_PASSED;
    if (timed_out && trial->timeout == first->timeout && exit_code_of(first) != exit_code_of(trial))
        probe_fail(check, "%s, it hung", trial->label);
    else if (exit_code_of(trial) == 0 && is_comparable && difference(first, trial))
        probe_fail(check, "%s, it claimed success but gave another %s", trial->label,
                   difference(first, trial));
    buffer_put_format(story, "%s%s: %s %" PRIu64, story->length ? "; " : "", trial->label, status,
                      exit_code_of(trial));
    return true;
}

/* From its first receipt to its last, since a timeout does not count the verifying before them. */
static uint64_t duration_of(const struct trial *trial)
{
    uint64_t start;
    uint64_t end;
    bool is_known =
        clock_parse_timestamp(json_get_text(trial->receipts->child, "issued_at"), &start) &&
        clock_parse_timestamp(json_get_text(trial->exit, "issued_at"), &end) && end > start;
    return is_known ? end - start : 0;
}

static bool judge_starvation(struct session *session, struct error *error)
{
    static const unsigned shares[] = {4, 16};
    AUTO_BUFFER struct buffer story = {0};
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        uint64_t memory = align_up(session->first->memory / shares[i], VMM_MIN_MEMORY);
        AUTO_FREE char *label = string_format("in %" PRIu64 "M", memory / MIB);
        AUTO_TRIAL struct trial hungry = like_first(session, label);
        hungry.memory = memory;
        if (!starve(session, &hungry, &story, error))
            return false;
    }
    bool was_hungry = story.length > 0;
    AUTO_TRIAL struct trial hurried = like_first(session, "in half the time");
    hurried.timeout = size_min(duration_of(session->first), session->first->timeout) / 2 + 1;
    if (!starve(session, &hurried, &story, error))
        return false;
    if (was_hungry && was_launched(&hurried))
        probe_pass(&session->checks[PROBE_STARVATION], "%s", buffer_string(&story));
    else
        probe_skip(&session->checks[PROBE_STARVATION], "no partition so small could be built");
    return true;
}

static uint64_t choose_memory(const struct vetting *vetting)
{
    if (vetting->settings->memory)
        return vetting->settings->memory;
    for (size_t i = 0; i < vetting->permissions.count; i++) {
        uint64_t asked = permission_memory(&vetting->permissions.items[i]);
        if (asked)
            return align_up(size_min(asked, MOST_MEMORY_UNASKED), VMM_MIN_MEMORY);
    }
    return USUAL_MEMORY;
}

static bool judge_all(struct vetting *vetting, const char *scratch, struct error *error)
{
    AUTO_TRIAL struct trial first = TRIAL_EMPTY;
    first.label = "on its first run";
    first.memory = choose_memory(vetting);
    first.timeout = vetting->settings->timeout;
    struct session session = {vetting, vetting->checks, scratch, &first, 0};
    if (!try(&session, &first, error))
        return false;
    if (!was_launched(&first)) {
        for (enum probe_id id = PROBE_START; id < PROBE_COUNT; id++)
            skip_for_refusal(&vetting->checks[id], &first);
        return true;
    }
    if (judge_start(&session))
        return judge_repeat(&session, error) && judge_starvation(&session, error);
    probe_skip(&vetting->checks[PROBE_REPEAT], "it did not start cleanly");
    probe_skip(&vetting->checks[PROBE_STARVATION], "it did not start cleanly");
    return true;
}

bool vet_behaviour(struct vetting *vetting, struct error *error)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *scratch =
        string_format("%s/rvm-test.XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    trial_defer_signals();
    struct error later;
    bool made = mkdtemp(scratch) || fail_errno(error, "cannot make %s", scratch);
    bool judged = made && judge_all(vetting, scratch, error);
    bool cleared = !made || file_remove_tree(scratch, judged ? error : &later);
    trial_heed_signals();
    return judged && cleared;
}
