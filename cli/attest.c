/* rvm attest verify */
#include <libgen.h>
#include <string.h>

#include "attest/folder.h"
#include "attest/report.h"
#include "cli/evidence.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm attest verify REPORT --key HOSTKEY [--nonce N] [--artifact F.rvf] [--json]\n\n"
    "Checks a launch's attestation report, and prints what was measured. REPORT is an\n"
    "attestation.jwt, or the evidence folder that holds it.\n\n"
    "  --key HOSTKEY      a host's public key, or a file that holds one, such as the output\n"
    "                     of 'rvm key show'; may be repeated\n"
    "  --nonce N          the challenge that was given to 'rvm run --nonce'\n"
    "  --artifact F.rvf   the container that should have run, or its identity, sha256:HEX\n"
    "  --json             print one JSON object\n\n"
    "Exit status: 0 valid, 1 invalid, 2 undecidable.\n";

struct request {
    bool help;
    bool json;
    const char *operands[2]; /* "verify", and the report */
    size_t operand_count;
    struct key_arguments keys;
    const char *nonce;
    const char *artifact;
};

static void request_release(struct request *request)
{
    key_arguments_release(&request->keys);
}

static void add_operand(struct request *request, const char *word)
{
    if (request->operand_count < COUNT_OF(request->operands))
        request->operands[request->operand_count] = word;
    request->operand_count++;
}

static bool parse(int argc, char **argv, struct request *request, struct error *error)
{
    static const struct option options[] = {
        {"key", required_argument, NULL, 'k'},      {"nonce", required_argument, NULL, 'n'},
        {"artifact", required_argument, NULL, 'a'}, {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    for (int found; (found = cli_next(argc, argv, options, error)) != CLI_END;) {
        if (found == CLI_BAD_OPTION ||
            (found == 'n' && !evidence_set_once(&request->nonce, "--nonce", error)) ||
            (found == 'a' && !evidence_set_once(&request->artifact, "--artifact", error)))
            return false;
        request->help |= found == 'h';
        request->json |= found == 'j';
        if (found == 'k')
            key_arguments_add(&request->keys, optarg);
        if (found == CLI_OPERAND)
            add_operand(request, optarg);
    }
    while (optind < argc)
        add_operand(request, argv[optind++]);
    if (request->help)
        return true;
    if (request->operand_count != 2 || strcmp(request->operands[0], "verify") != 0)
        return fail(error, ERROR_USAGE,
                    "expected 'rvm attest verify REPORT'; see 'rvm attest --help'");
    return key_arguments_load(&request->keys, error);
}

static bool read_token(const struct request *request, struct buffer *token, struct error *error)
{
    const char *path = request->operands[1];
    AUTO_FREE char *scratch = string_copy(path);
    bool is_folder = folder_has(path, ".");
    const char *folder = is_folder ? path : dirname(scratch);
    /* A report that was copied out of its folder may lie anywhere, beside the key too. */
    if (folder_has(folder, WITNESS_RECEIPTS_FILE) &&
        !key_arguments_check_outside(&request->keys, folder, error))
        return false;
    bool found = is_folder ? folder_read(path, WITNESS_REPORT_FILE, REPORT_MAX_SIZE, token, error)
                           : file_read(path, REPORT_MAX_SIZE, token, error);
    if (!found && error->kind == ERROR_NOT_FOUND)
        error_advise(error, "a launch that was refused has no report");
    return found;
}

static bool check_expectations(const struct request *request, const cJSON *claims,
                               struct error *error)
{
    if (request->nonce && !json_string_is(claims, "eat_nonce", request->nonce))
        return fail_invalid(error, "its nonce is '%s', not '%s': it answers another challenge",
                            json_get_string(claims, "eat_nonce"), request->nonce);
    if (!request->artifact)
        return true;
    struct digest expected;
    if (!digest_parse_name(request->artifact, &expected) &&
        !measure_file(request->artifact, &expected, error))
        return false;
    if (!json_string_is(claims, "artifact", digest_name(&expected).text))
        return fail_invalid(error, "the artifact that ran is %s, not %s",
                            json_get_string(claims, "artifact"), request->artifact);
    return true;
}

static cJSON *verify(const struct request *request, struct error *error)
{
    AUTO_BUFFER struct buffer token = {0};
    if (!read_token(request, &token, error))
        return NULL;
    AUTO_JSON cJSON *claims =
        report_verify(text_trim(buffer_span(&token)), &request->keys.keys, error);
    return claims && check_expectations(request, claims, error) ? TAKE(claims) : NULL;
}

static void print_row(const char *name, const char *value)
{
    cli_line(stdout, "  %-17s%s", name, value ? value : "none");
}

static void print_claims(const struct request *request, const cJSON *claims)
{
    static const char *const shown[] = {
        "partition", "artifact", "sandbox_backend", "virtualization",
        "trust",     "origin",   "eat_nonce",
    };
    cli_line(stdout, "%s: valid", request->operands[1]);
    uint64_t issued;
    if (json_get_u64(claims, "iat", &issued))
        print_row("issued", clock_timestamp(issued * SECOND).text);
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        print_row(shown[i], json_get_string(claims, shown[i]));
    puts("measured:");
    for (enum measured part = 0; part < MEASURE_COUNT; part++) {
        const char *name = measure_name(part);
        print_row(name, json_get_string(json_get(claims, "rvm_measurements"), name));
    }
    if (!request->nonce)
        puts("Without --nonce, this may be the report of any earlier launch.");
}

int verb_attest(int argc, char **argv)
{
    struct error error;
    AUTO(request_release) struct request request = {0};
    if (!parse(argc, argv, &request, &error))
        return evidence_give_up(&error, request.json);
    if (request.help) {
        fputs(help, stdout);
        return 0;
    }
    AUTO_JSON cJSON *claims = verify(&request, &error);
    enum finding finding = finding_of(claims != NULL, &error);
    if (request.json) {
        AUTO_JSON cJSON *result = evidence_finding_json(finding, &error);
        if (claims)
            json_add(result, "claims", TAKE(claims));
        cli_print_json(result);
    } else if (claims) {
        print_claims(&request, claims);
    } else {
        cli_line(stderr, "rvm: %s: %s: %s", request.operands[1], finding_name(finding), error.text);
    }
    return (int)finding;
}
