/* rvm attest verify, rvm attest quote */
#include <string.h>

#include "attest/appraise.h"
#include "attest/folder.h"
#include "attest/report.h"
#include "cli/attest_quote.h"
#include "cli/evidence.h"
#include "crypto/base64.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm attest verify REPORT --key HOSTKEY [--nonce N] [--artifact F.rvf]\n"
    "                         [--expect FILE] [--agent-data FILE] [--json]\n"
    "       rvm attest quote ID --nonce N [--json]\n\n"
    "'verify' checks an attestation report, and prints what was measured. REPORT is a file, or\n"
    "the evidence folder that holds a launch's. 'quote' prints a fresh report on a running\n"
    "partition, with its log's current head.\n\n"
    "  --key HOSTKEY      a host's public key, or a file that holds one, such as the output\n"
    "                     of 'rvm key show'; may be repeated\n"
    "  --nonce N          the challenge that the report must answer\n"
    "  --artifact F.rvf   the container that should have run, or its identity, sha256:HEX\n"
    "  --expect FILE      reference values that it must meet, as 'rvm measure' writes them\n"
    "  --agent-data FILE  what the agent must have bound into it, with 'rvm-cap attest'\n"
    "  --json             print one JSON object\n\n"
    "Exit status: 0 valid, 1 invalid, 2 undecidable.\n";

struct request {
    struct invocation invocation;
    const char *report;
    struct key_arguments keys;
    const char *nonce;
    const char *artifact;
    const char *expect;
    const char *agent_data;
    bool wants_quote;

    cJSON *reference; /* what `expect` holds */
    cJSON *mismatches;
    bool signer_revoked;
};

static void request_release(struct request *request)
{
    invocation_release(&request->invocation);
    key_arguments_release(&request->keys);
    json_release(&request->reference);
    json_release(&request->mismatches);
}

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    const struct command command = {
        .help = help,
        .options =
            {
                {"key", .values = &request->keys.words},
                {"nonce", .value = &request->nonce},
                {"artifact", .value = &request->artifact},
                {"agent-data", .value = &request->agent_data},
                {"expect", .value = &request->expect},
            },
        .max_operands = 2,
    };
    if (!command_parse(&command, argc, argv, &request->invocation, error))
        return false;
    const struct string_list *operands = &request->invocation.operands;
    request->wants_quote = operands->count == 2 && !strcmp(operands->items[0], "quote");
    if (request->wants_quote &&
        (request->keys.words.count || request->artifact || request->expect || request->agent_data))
        return fail(error, ERROR_USAGE, "'quote' checks nothing; use 'rvm attest verify' for that");
    if (!request->wants_quote &&
        (operands->count != 2 || strcmp(operands->items[0], "verify") != 0))
        return fail(error, ERROR_USAGE,
                    "expected 'rvm attest verify REPORT' or 'quote ID'; see 'rvm attest --help'");
    request->report = operands->items[1];
    return true;
}

static bool read_token(const struct request *request, struct buffer *token, struct error *error)
{
    const char *path = request->report;
    AUTO_FREE char *parent = file_folder_of(path);
    bool is_folder = folder_has(path, ".");
    const char *folder = is_folder ? path : parent;
    /* A report that was copied out of its folder may lie anywhere, beside the key too. */
    if (folder_has(folder, WITNESS_RECEIPTS_FILE) &&
        !key_arguments_check_outside(&request->keys, folder, error))
        return false;
    bool found = is_folder ? folder_read(path, WITNESS_REPORT_FILE, REPORT_MAX_SIZE, token, error)
                           : file_read_text(path, REPORT_MAX_SIZE, token, error);
    if (!found && is_folder && folder_has(path, WITNESS_RECEIPTS_FILE))
        error_advise(error, "a refused launch has no report: see 'rvm witness show'");
    else if (!found)
        error_advise(error, "name a run's " WITNESS_REPORT_FILE ", or its evidence folder");
    return found;
}

static void expect_nonce(const struct request *request, const cJSON *claims)
{
    struct error problem;
    if (request->nonce && !report_check_answers(claims, request->nonce, &problem))
        appraise_add_mismatch(request->mismatches, "eat_nonce", problem.text);
}

static bool expect_artifact(const struct request *request, const cJSON *claims, struct error *error)
{
    struct digest expected;
    if (!request->artifact)
        return true;
    if (!digest_parse_name(request->artifact, &expected) &&
        !measure_file(request->artifact, &expected, error))
        return fail_advising(error, "give --artifact a container, or sha256: and 64 hex digits");
    AUTO_FREE char *problem = string_format("the artifact that ran is %s, not %s",
                                            json_get_string(claims, "artifact"), request->artifact);
    if (!json_string_is(claims, "artifact", digest_name(&expected).text))
        appraise_add_mismatch(request->mismatches, "artifact", problem);
    return true;
}

static bool expect_agent_data(const struct request *request, const cJSON *claims,
                              struct error *error)
{
    AUTO_BUFFER struct buffer data = {0};
    if (!request->agent_data)
        return true;
    if (!file_read(request->agent_data, REPORT_MAX_SIZE, &data, error))
        return false;
    AUTO_FREE char *expected = base64_string(buffer_span(&data), BASE64_URL);
    AUTO_FREE char *problem =
        string_format("the agent did not bind the bytes of %s into it", request->agent_data);
    if (!json_string_is(claims, "agent_data", expected))
        appraise_add_mismatch(request->mismatches, "agent_data", problem);
    return true;
}

static bool expect_reference(struct request *request, const cJSON *claims, struct error *error)
{
    if (!request->expect)
        return true;
    request->reference = json_read_file(request->expect, REFERENCE_MAX_SIZE, error);
    if (!request->reference)
        return false;
    if (!reference_check(request->reference, error))
        return fail_within(error, "%s", request->expect);
    appraise(claims, request->reference, clock_wall(), request->mismatches);
    return true;
}

static bool is_challenged(const struct request *request)
{
    return request->nonce || json_get(request->reference, "nonce");
}

static cJSON *verify(struct request *request, struct error *error)
{
    const struct key_list *keys = &request->keys.keys;
    AUTO_BUFFER struct buffer text = {0};
    if (!read_token(request, &text, error))
        return NULL;
    struct public_key signer;
    AUTO_JSON cJSON *claims = report_verify(text_trim(buffer_span(&text)), keys, &signer, error);
    if (!claims)
        return NULL;
    struct key_term term = key_list_term(keys, &signer);
    request->signer_revoked = term.revoked;
    expect_nonce(request, claims);
    bool holds =
        expect_artifact(request, claims, error) && expect_agent_data(request, claims, error) &&
        expect_reference(request, claims, error) && appraise_conclude(request->mismatches, error) &&
        report_check_current(claims, term, is_challenged(request), error);
    return holds ? TAKE(claims) : NULL;
}

static void print_row(const char *name, const char *value)
{
    cli_line(stdout, "  %-17s%s", name, value ? value : "none");
}

static void print_claims(const struct request *request, const cJSON *claims)
{
    static const char *const shown[] = {
        "partition", "artifact", "agent", "sandbox_backend", "virtualization",
        "jail",      "waived",   "trust", "origin",          "eat_nonce",
    };
    static const char *const of_later[] = {"occasion", "log", "policy_digest", "events",
                                           "agent_data"};
    cli_line(stdout, "%s: valid", request->report);
    uint64_t issued;
    if (json_get_u64(claims, "iat", &issued))
        print_row("issued", clock_timestamp(issued * SECOND).text);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        const cJSON *claim = json_get(claims, shown[i]);
        AUTO_FREE char *text = claim ? evidence_text(claim) : NULL;
        print_row(shown[i], text);
    }
    for (size_t i = 0; i < COUNT_OF(of_later); i++) {
        AUTO_FREE char *text = evidence_text(json_get(claims, of_later[i]));
        if (json_get(claims, of_later[i]))
            print_row(of_later[i], text);
    }
    puts("measured:");
    for (enum measured part = 0; part < MEASURE_COUNT; part++) {
        const char *name = measure_name(part);
        print_row(name, json_get_string(json_get(claims, "rvm_measurements"), name));
    }
    if (!is_challenged(request) && !request->agent_data)
        puts("Without --nonce, this may be the report of any earlier launch.");
    if (request->signer_revoked)
        cli_line(
            stderr,
            "rvm: warning: its signer has since been revoked, and a thief could date it early");
}

/* A lone one is in the verdict's own line. */
static void print_mismatches(const cJSON *mismatches)
{
    for (const cJSON *item = mismatches->child; item && mismatches->child->next; item = item->next)
        cli_line(stderr, "rvm:   %s", json_get_string(item, "problem"));
}

int verb_attest(int argc, char **argv)
{
    struct error error;
    AUTO(request_release) struct request request = {.mismatches = json_new_array()};
    bool understood = parse(argc, argv, &request, &error);
    if (request.invocation.wants_help)
        return 0;
    if (understood && request.wants_quote) {
        if (attest_quote(request.report, request.nonce, request.invocation.json, &error))
            return 0;
        cli_complain(&error);
        return (int)error.kind;
    }
    if (!understood || !key_arguments_load(&request.keys, &error))
        return evidence_give_up(&error, request.invocation.json);
    AUTO_JSON cJSON *claims = verify(&request, &error);
    enum finding finding = finding_of(claims != NULL, &error);
    if (request.invocation.json) {
        AUTO_JSON cJSON *result = evidence_finding_json(finding, &error);
        if (claims)
            json_add(result, "claims", TAKE(claims));
        if (request.signer_revoked)
            json_add_bool(result, "signer_revoked", true);
        if (request.expect || request.mismatches->child)
            json_add(result, "mismatches", TAKE(request.mismatches));
        cli_print_json(result);
    } else if (claims) {
        print_claims(&request, claims);
    } else {
        evidence_complain(request.report, &error);
        print_mismatches(request.mismatches);
    }
    return (int)finding;
}
