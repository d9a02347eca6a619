/* Receipts and reports, as a forger without the key writes them, and as a host that lies does. */
#include <fcntl.h>
#include <stdio.h>

#include "attest/appraise.h"
#include "attest/folder.h"
#include "attest/history.h"
#include "attest/hooks/chain.h"
#include "attest/plain_chain.h"
#include "attest/receipt.h"
#include "attest/recover.h"
#include "cli/cli.h"
#include "crypto/base64.h"
#include "support/clock.h"
#include "tests/attest/sample.h"
#include "tests/fuzz/forge.h"
#include "tests/fuzz/parts.h"

#define MAX_RECEIPTS 8

static struct error error;
static struct signing_key host;
static struct key_list keys;
static const char *folder;
static struct buffer genuine_receipt, genuine_report;
static FILE *nowhere;

static void read_receipt(struct span line)
{
    struct public_key signer;
    AUTO_JSON cJSON *payload = receipt_verify(line, &keys, &signer, &error);
    INVARIANT(!payload == !span_equal(line, buffer_span(&genuine_receipt)));
}

static void read_report(struct span token)
{
    AUTO_JSON cJSON *claims = report_verify(token, &keys, &(struct public_key){0}, &error);
    INVARIANT(!claims == !span_equal(token, buffer_span(&genuine_report)));
}

/* Reference values, and the claims to hold against them. */
static void read_reference(struct span pieces)
{
    struct reader rest = reader_of(pieces);
    AUTO_JSON cJSON *reference = json_parse(fuzz_take(&rest), &error);
    if (!reference || !reference_check(reference, &error))
        return;
    AUTO_JSON cJSON *claims = json_parse(rest.rest, &error);
    AUTO_JSON cJSON *mismatches = json_new_array();
    appraise(claims, reference, clock_wall(), mismatches);
    INVARIANT(appraise_conclude(mismatches, &error) == !mismatches->child);
}

struct chain {
    struct buffer text;
    struct merkle tree;
    struct digest last;
    struct span report, description;
    struct chain *custody;
    char *origin;
};

static void chain_release(struct chain *chain)
{
    buffer_release(&chain->text);
    memory_release(&chain->origin);
}

static void fill_in(const struct chain *chain, cJSON *payload)
{
    const cJSON *attachments = json_get(payload, "attachments");
    json_add_string(payload, "issuer_id", key_issuer_id(&host.public_key).text);
    if (!json_get(payload, "seq"))
        json_add_u64(payload, "seq", chain->tree.size);
    if (chain->tree.size > 0)
        json_add_string(payload, "previousReceiptHash", digest_name(&chain->last).text);
    forge_member(payload, "public_key", key_hex(&host.public_key).text);
    forge_digest(payload, "report_digest", chain->report);
    forge_digest(attachments, WITNESS_LAUNCH_FILE, chain->description);
    if (chain->custody) {
        forge_digest(attachments, WITNESS_CUSTODY_FILE, buffer_span(&chain->custody->text));
        forge_member(json_get(payload, "custody"), "head", digest_name(&chain->custody->last).text);
    }
}

/* Signs each line of `payloads` in its place, and writes the file `name` if there is any. */
static void write_chain(struct chain *chain, struct span payloads, const char *name)
{
    struct reader rest = reader_of(payloads);
    for (int i = 0; i < MAX_RECEIPTS && !reader_done(&rest); i++) {
        AUTO_JSON cJSON *payload = forge_parse(reader_until(&rest, '\n'));
        AUTO_BUFFER struct buffer line = {0};
        if (!payload)
            continue;
        if (!chain->origin)
            chain->origin = checkpoint_origin(json_get_string(payload, "partition") ?: "");
        fill_in(chain, payload);
        receipt_put(&line, payload, &host, key_issuer_id(&host.public_key).text);
        merkle_add(&chain->tree, buffer_span(&line));
        chain->last = digest_of(buffer_span(&line));
        buffer_put_format(&chain->text, "%s\n", buffer_string(&line));
    }
    if (chain->tree.size > 0)
        forge_file(folder, name, buffer_span(&chain->text));
}

/* The pieces are the receipts, the report's claims, launch.json and the chain of custody. */
static void write_folder(struct span pieces, bool is_closed)
{
    struct reader rest = reader_of(pieces);
    struct span receipts = fuzz_take(&rest);
    AUTO_JSON cJSON *claims = forge_parse(fuzz_take(&rest));
    AUTO_BUFFER struct buffer report = {0}, note = {0};
    AUTO(chain_release) struct chain custody = {0};
    AUTO(chain_release) struct chain log = {.description = fuzz_take(&rest), .custody = &custody};
    forge_empty(folder);
    if (claims) {
        report_put(&report, claims, &host);
        log.report = buffer_span(&report);
        forge_file(folder, WITNESS_REPORT_FILE, log.report);
    }
    if (log.description.length > 0)
        forge_file(folder, WITNESS_LAUNCH_FILE, log.description);
    write_chain(&custody, rest.rest, WITNESS_CUSTODY_FILE);
    write_chain(&log, receipts, WITNESS_RECEIPTS_FILE);
    if (is_closed && log.origin) {
        checkpoint_put(&note, log.origin,
                       &(struct checkpoint){log.tree.size, merkle_root(&log.tree)}, &host);
        forge_file(folder, WITNESS_CHECKPOINT_FILE, buffer_span(&note));
    }
}

static void read_folder(struct span pieces)
{
    write_folder(pieces, true);
    AUTO_AUDIT struct audit audit = {0};
    AUTO_HISTORY struct history history = {0};
    if (!audit_folder(folder, &(struct audit_options){.keys = &keys}, &audit, &error))
        return;
    INVARIANT(audit.launch && audit.exit);
    history_add(&history, folder, &audit);
    (void)!history_check(&history, &error);
}

/* The verbs that tell a person of a run read much that an audit passes over. */
static void show_folder(struct span pieces)
{
    write_folder(pieces, true);
    struct key_text key = key_hex(&host.public_key);
    FILE *out = stdout, *complaints = stderr;
    stdout = stderr = nowhere;
    verb_witness(3, (char *[]){"witness", "show", (char *)folder, NULL});
    verb_witness(5, (char *[]){"witness", "report", (char *)folder, "--key", key.text, NULL});
    stdout = out;
    stderr = complaints;
}

static void recover_folder(struct span pieces)
{
    struct reader rest = reader_of(pieces);
    AUTO_JSON cJSON *launch = forge_parse(reader_until(&rest, '\n'));
    write_folder(pieces, false);
    cJSON_Delete(recover_log(folder, json_get_string(launch, "partition") ?: "", &error));
}

static void resume_hook_log(struct span pieces)
{
    write_folder(pieces, true);
    AUTO_HOOK_CHAIN struct hook_chain chain = HOOK_CHAIN_EMPTY;
    if (hook_chain_open(&chain, folder, O_RDWR, &error))
        (void)!hook_chain_resume(&chain, &host, &error);
}

static void read_plain_chain(struct span payloads)
{
    AUTO(chain_release) struct chain chain = {0};
    uint64_t sound;
    forge_empty(folder);
    write_chain(&chain, payloads, WITNESS_RECEIPTS_FILE);
    if (plain_chain_is_at(folder) && plain_chain_check(folder, &keys, &sound, &error))
        INVARIANT(sound == chain.tree.size);
}

static const struct fuzz_part parts[] = {
    {'r', read_receipt}, {'j', read_report},    {'a', read_reference},   {'f', read_folder},
    {'s', show_folder},  {'k', recover_folder}, {'p', read_plain_chain}, {'c', resume_hook_log},
};

static void put_line(struct buffer *out, const cJSON *json)
{
    json_put_compact(out, json);
    buffer_put_u8(out, '\n');
}

static void keep_payload(void *receipts, const cJSON *signed_payload)
{
    static const char *const filled[] = {"issuer_id", "seq", "previousReceiptHash"};
    cJSON *payload = json_add(receipts, NULL, json_copy_object(signed_payload));
    for (size_t i = 0; i < COUNT_OF(filled); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(payload, filled[i]);
    if (json_get(payload, "report_digest")) {
        json_add_string(payload, "report_digest", BLANK);
        json_add_string((cJSON *)json_get(payload, "attachments"), WITNESS_LAUNCH_FILE, BLANK);
    }
}

static void seed_folder(const cJSON *receipts, const struct audit *audit, const char *custody)
{
    AUTO_BUFFER struct buffer seed = {0};
    for (const cJSON *payload = receipts->child; payload; payload = payload->next)
        put_line(&seed, payload);
    const cJSON *const others[] = {audit->claims, audit->description};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        buffer_put_string(&seed, FUZZ_BREAK);
        if (others[i])
            json_put_compact(&seed, others[i]);
    }
    buffer_put_format(&seed, FUZZ_BREAK "%s", custody);
    for (const char *tag = "fskc"; *tag; tag++)
        fuzz_seed_part(*tag, buffer_span(&seed));
}

static void merge_text(cJSON *object, const char *text)
{
    AUTO_JSON cJSON *more = forge_parse(span_of_string(text));
    INVARIANT(more);
    json_merge(object, more);
}

/* The same run with a chain of custody and a link; then with a quote; then as a hook log. */
static void seed_variants(cJSON *receipts, const struct audit *audit)
{
    cJSON *launch = receipts->child;
    const char *artifact = json_get_string(launch, "artifact");
    const char *place = harness_path("{\"partition\":\"%s\",\"seq\":1,\"receipt\":\"%s\"}",
                                     json_get_string(launch, "partition"), artifact);
    merge_text(launch,
               harness_path("{\"custody\":{\"links\":1,\"head\":\"@\"},\"state\":{\"notes\":"
                            "{\"generation\":1,\"writable\":true,\"log\":%s}}}",
                            place));
    json_add_string((cJSON *)json_get(launch, "attachments"), WITNESS_CUSTODY_FILE, BLANK);
    merge_text(cJSON_GetArrayItem(receipts, 3),
               "{\"type\":\"rvm:lifecycle\",\"event\":\"state_committed\",\"name\":\"notes\"}");
    seed_folder(receipts, audit,
                harness_path("{\"type\":\"rvm:custody\",\"custody_version\":1,\"step\":\"test\","
                             "\"outcome\":\"pass\",\"role\":\"publisher\",\"public_key\":\"@\","
                             "\"issued_at\":\"2026-01-02T03:04:05Z\",\"artifact\":\"%s\"}",
                             artifact));
    merge_text(audit->claims,
               "{\"trust\":\"tpm\",\"rvm_tpm\":{\"quote\":\"\",\"signature\":\"\"}}");
    seed_folder(receipts, audit, "");
    for (cJSON *payload = launch; payload; payload = payload->next)
        json_add_string(payload, "sandbox_backend", "none");
    json_add_integer(launch, "log_version", RECEIPT_HOOK_LOG_VERSION);
    struct digest peaks[__builtin_popcount(SAMPLE_RECEIPTS - 1)] = {0};
    base64_add(cJSON_GetArrayItem(receipts, SAMPLE_RECEIPTS - 1), HOOK_CHAIN_PEAKS,
               span_of(peaks, sizeof peaks));
    seed_folder(receipts, &(struct audit){0}, "");
}

static void seed_run(const char *run)
{
    AUTO_JSON cJSON *receipts = json_new_array();
    AUTO_AUDIT struct audit audit = {0};
    struct audit_options options = {.keys = &keys, .visit = keep_payload, .visitor = receipts};
    FUZZ_OK(audit_folder(run, &options, &audit, &error), &error);
    seed_folder(receipts, &audit, "");
    if (audit.claims)
        seed_variants(receipts, &audit);
}

/* These two are the same in every run, so that a corpus never holds another that is genuine. */
static void seed_genuine(void)
{
    struct launch_claims launch = sample_claims();
    AUTO_JSON cJSON *claims = report_new_claims(&launch, "partition", "kvm", &host.public_key);
    merge_text(claims, "{\"iat\":1800000000,\"swversion\":[],\"jail\":[\"seccomp\"]}");
    report_put(&genuine_report, claims, &host);
    fuzz_seed_part('j', buffer_span(&genuine_report));

    AUTO_BUFFER struct buffer seed = {0};
    buffer_put_string(&seed, "{\"version\":1,\"weakest_wall\":\"kvm\",\"jail\":[\"seccomp\"],"
                             "\"waivable\":[],\"origin\":[\"boot\"],\"max_age\":\"10m\","
                             "\"rvm_measurements\":{\"base\":null}}" FUZZ_BREAK);
    put_line(&seed, claims);
    fuzz_seed_part('a', buffer_span(&seed));

    AUTO_JSON cJSON *payload = json_new_object();
    struct key_text issuer = key_issuer_id(&host.public_key);
    merge_text(payload, "{\"seq\":10,\"resource\":\"/é\\n\"}");
    json_add_string(payload, "issuer_id", issuer.text);
    receipt_put(&genuine_receipt, payload, &host, issuer.text);
    fuzz_seed_part('r', buffer_span(&genuine_receipt));
}

void fuzz_start(void)
{
    const char *home = forge_host(&host);
    const char *run = harness_path("%s/run", home), *refusal = harness_path("%s/refusal", home);
    key_list_add(&keys, &host.public_key);
    folder = harness_scratch();
    nowhere = fopen("/dev/null", "we");
    FUZZ_OK(sample_run(run, &host, &error) && sample_refusal(refusal, &host, &error), &error);
    seed_run(run);
    seed_run(refusal);
    seed_genuine();
    fuzz_seed_text('p', "{\"type\":\"a:b\",\"issued_at\":\"2026-01-02T03:04:05Z\"}\n"
                        "{\"type\":\"a:c\",\"issued_at\":\"2026-01-02T03:04:06Z\"}");
    notes_start(&host, run);
    quotes_start();
}

void fuzz_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
    notes_one(input);
    quotes_one(input);
}
