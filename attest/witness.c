#include "attest/witness.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>

#include "attest/checkpoint.h"
#include "attest/host_log/entry.h"
#include "attest/host_log/journal.h"
#include "attest/position.h"
#include "attest/receipt.h"
#include "attest/store.h"
#include "attest/syncer.h"
#include "attest/tpm/client.h"
#include "crypto/base64.h"
#include "crypto/merkle.h"
#include "crypto/random.h"
#include "support/clock.h"
#include "support/text.h"

struct witness {
    struct store store;
    const struct signing_key *key;
    struct key_text issuer;
    enum witness_sync sync;
    char *partition;
    char *backend;
    char *artifact;      /* NULL while it is not known */
    char *policy_digest; /* the same */
    cJSON *attachments;  /* name to digest, for the launch receipt */
    cJSON *claims;       /* of the launch's report */
    cJSON *events;       /* a member for each lifecycle event that has come */
    struct digest last_line;
    struct merkle tree; /* its size is the next seq */
    bool in_host_log;
    bool ended;
};

struct partition_id witness_new_partition_id(void)
{
    struct partition_id id;
    random_hex(id.text, sizeof id.text);
    return id;
}

static struct witness *witness_new(const struct witness_options *options)
{
    struct witness *witness = memory_new(1, sizeof *witness);
    witness->key = options->key;
    witness->issuer = key_issuer_id(&options->key->public_key);
    witness->sync = options->sync;
    witness->partition = string_copy(options->partition);
    witness->backend = string_copy(options->backend);
    witness->attachments = json_new_object();
    witness->events = json_new_object();
    return witness;
}

struct witness *witness_open(const struct witness_options *options, struct error *error)
{
    AUTO_WITNESS struct witness *witness = witness_new(options);
    return store_open(&witness->store, options->folder, error) ? TAKE(witness) : NULL;
}

void witness_join_host_log(struct witness *witness)
{
    witness->in_host_log = true;
}

struct witness *witness_reopen(const char *folder, const struct signing_key *key,
                               const cJSON *launch, const struct log_head *head,
                               struct error *error)
{
    struct witness_options options = {
        .key = key,
        .partition = json_get_string(launch, "partition"),
        .backend = json_get_string(launch, "sandbox_backend") ?: "",
    };
    AUTO_WITNESS struct witness *witness = witness_new(&options);
    const char *artifact = json_get_string(launch, "artifact");
    const char *policy = head->policy_digest.text;
    witness->artifact = artifact ? string_copy(artifact) : NULL;
    witness->policy_digest = *policy ? string_copy(policy) : NULL;
    witness->last_line = head->last_line;
    witness->tree = head->tree;
    witness_join_host_log(witness);
    return store_reopen(&witness->store, folder, head->bytes, error) ? TAKE(witness) : NULL;
}

void witness_release(struct witness **address)
{
    AUTO_FREE struct witness *witness = TAKE(*address);
    if (!witness)
        return;
    store_close(&witness->store);
    free(witness->partition);
    free(witness->backend);
    free(witness->artifact);
    free(witness->policy_digest);
    json_release(&witness->attachments);
    json_release(&witness->claims);
    json_release(&witness->events);
}

const char *witness_partition(const struct witness *witness)
{
    return witness->partition;
}

int witness_folder(const struct witness *witness)
{
    return witness->store.folder;
}

static bool check_unlaunched(const struct witness *witness, struct error *error)
{
    return witness->tree.size == 0 ||
           fail(error, ERROR_INTERNAL, "the witness log has its launch receipt already");
}

bool witness_attach(struct witness *witness, const char *name, struct span bytes,
                    struct error *error)
{
    if (!check_unlaunched(witness, error) || !store_add_note(&witness->store, name, bytes, error))
        return false;
    struct digest digest = digest_of(bytes);
    json_add_string(witness->attachments, name, digest_name(&digest).text);
    return true;
}

uint64_t witness_size(const struct witness *witness)
{
    return witness->store.log_size;
}

struct log_position witness_position(const struct witness *witness)
{
    struct log_position position = {.seq = witness->tree.size - 1, .receipt = witness->last_line};
    INVARIANT(witness->tree.size > 0 &&
              partition_id_parse(witness->partition, &position.partition));
    return position;
}

bool witness_sync(struct witness *witness, struct error *error)
{
    return store_sync(&witness->store, error);
}

static void add_run_members(const struct witness *witness, cJSON *payload)
{
    json_add_string(payload, "partition", witness->partition);
    json_add_string(payload, "artifact", witness->artifact);
    json_add_string(payload, "policy_digest", witness->policy_digest);
    json_add_string(payload, "sandbox_backend", witness->backend);
}

/* Adds the common members, signs, and makes the result the chain's end. It is not yet written. */
static bool chain(struct witness *witness, const char *type, cJSON *payload, struct buffer *line,
                  struct error *error)
{
    if (witness->ended)
        return fail(error, ERROR_INTERNAL, "the witness log has ended, and takes no %s", type);
    json_add_string(payload, "type", type);
    json_add_u64(payload, "seq", witness->tree.size);
    json_add_string(payload, "issued_at", clock_timestamp(clock_wall()).text);
    json_add_string(payload, "issuer_id", witness->issuer.text);
    add_run_members(witness, payload);
    if (witness->tree.size > 0)
        json_add_string(payload, "previousReceiptHash", digest_name(&witness->last_line).text);

    receipt_put(line, payload, witness->key, witness->issuer.text);
    if (line->length > RECEIPT_MAX_LINE)
        return fail(error, ERROR_INTERNAL, "a receipt of %zu bytes is too long for the witness log",
                    line->length);
    witness->last_line = digest_of(buffer_span(line));
    merkle_add(&witness->tree, buffer_span(line));
    buffer_put_u8(line, '\n');
    return true;
}

static bool append(struct witness *witness, const char *type, cJSON *payload, struct error *error)
{
    AUTO_BUFFER struct buffer line = {0};
    return chain(witness, type, payload, &line, error) &&
           store_append(&witness->store, buffer_span(&line), witness->sync == WITNESS_SYNC_EVERY,
                        error);
}

static void set_name(char **name, const struct digest *digest)
{
    free(*name);
    *name = digest ? string_copy(digest_name(digest).text) : NULL;
}

/* Before the receipt, so that no agent runs without it. It is synced with the first group. */
static bool journal_launch(struct witness *witness, cJSON *payload, struct error *error)
{
    if (!witness->in_host_log)
        return true;
    add_run_members(witness, payload);
    AUTO_JSON cJSON *entry = host_entry_of_launch(payload);
    int journal = journal_add(entry, error);
    if (journal < 0) {
        /* The launch is refused now, and that should still leave its receipts. */
        witness->in_host_log = false;
        return json_string_is(payload, "decision", "deny");
    }
    syncer_adopt(witness->store.syncer, journal);
    return true;
}

static bool append_launch(struct witness *witness, const struct digest *artifact,
                          const struct digest *policy, cJSON *payload, struct span report,
                          struct error *error)
{
    set_name(&witness->artifact, artifact);
    set_name(&witness->policy_digest, policy);
    json_add_integer(payload, "log_version", RECEIPT_LOG_VERSION);
    json_add(payload, "attachments", json_copy_object(witness->attachments));
    return journal_launch(witness, payload, error) &&
           (report.length == 0 ||
            store_add_vouched(&witness->store, WITNESS_REPORT_FILE, report, error)) &&
           append(witness, RECEIPT_LAUNCH, payload, error);
}

bool witness_launch(struct witness *witness, const struct launch_claims *claims,
                    const cJSON *details, struct error *error)
{
    if (!check_unlaunched(witness, error) ||
        (claims->nonce && !report_check_nonce(claims->nonce, error)))
        return false;
    const struct public_key *signer = &witness->key->public_key;
    witness->claims = report_new_claims(claims, witness->partition, witness->backend, signer);
    if (claims->tpm && !tpm_vouch(witness->claims, signer, error))
        return false;
    AUTO_BUFFER struct buffer report = {0};
    report_put(&report, witness->claims, witness->key);

    const struct digest *measured = claims->measurements.of;
    struct digest launch_digest = measure_launch(&claims->measurements);
    struct digest report_digest = digest_of(buffer_span(&report));
    AUTO_JSON cJSON *payload = json_copy_object(details);
    json_add_string(payload, "decision", "allow");
    json_add_string(payload, "launch_digest", digest_name(&launch_digest).text);
    json_add_string(payload, "report_digest", digest_name(&report_digest).text);
    return append_launch(witness, &measured[MEASURE_CONTAINER], &measured[MEASURE_POLICY], payload,
                         buffer_span(&report), error);
}

bool witness_report(const struct witness *witness, const struct later_report *report,
                    struct buffer *out, struct error *error)
{
    AUTO_JSON cJSON *claims = json_copy_object(witness->claims);
    report_renew(claims, report->nonce);
    json_add_string(claims, "occasion", report->nonce ? REPORT_FOR_QUOTE : REPORT_FOR_AGENT);
    if (!report->nonce)
        base64_add(claims, "agent_data", report->agent_data);

    struct digest root = merkle_root(&witness->tree);
    cJSON *head = json_add_object(claims, "log");
    json_add_u64(head, "size", witness->tree.size);
    json_add_string(head, "root", digest_name(&root).text);
    json_add_string(claims, "policy_digest", witness->policy_digest);
    cJSON *events = json_add_array(claims, "events");
    for (const cJSON *event = witness->events->child; event; event = event->next)
        json_add_string(events, NULL, event->string);

    if (report->nonce && json_get(claims, "rvm_tpm") &&
        !tpm_vouch(claims, &witness->key->public_key, error))
        return false;
    report_put(out, claims, witness->key);
    return true;
}

bool witness_refuse(struct witness *witness, const struct refusal *refusal, struct error *error)
{
    AUTO_JSON cJSON *payload = json_new_object();
    json_add_string(payload, "decision", "deny");
    json_add_string(payload, "reason", refusal->reason);
    json_add_string(payload, "message", refusal->message);

    struct digest nothing = digest_of(span_of_string(""));
    struct exit_receipt exit = {"refused", WITNESS_EXIT_FAILED, nothing, nothing, nothing, NULL};
    return check_unlaunched(witness, error) &&
           append_launch(witness, refusal->artifact, refusal->policy, payload, (struct span){0},
                         error) &&
           witness_exit(witness, &exit, error);
}

cJSON *witness_describe_decision(const struct decision_receipt *decision)
{
    cJSON *payload = json_copy_object(decision->details);
    json_add_string(payload, "tool_name", decision->tool_name);
    witness_add_name(payload, "resource", decision->resource);
    json_add_string(payload, "decision", decision->decision);
    if (decision->check)
        json_add_string(payload, "check", decision->check);
    if (decision->reason)
        json_add_string(payload, "reason", decision->reason);
    return payload;
}

bool witness_decision(struct witness *witness, const struct decision_receipt *decision,
                      uint64_t *seq, struct error *error)
{
    AUTO_JSON cJSON *payload = witness_describe_decision(decision);
    if (seq)
        *seq = witness->tree.size;
    return append(witness, RECEIPT_DECISION, payload, error);
}

bool witness_outcome(struct witness *witness, uint64_t decision_seq, const cJSON *details,
                     struct error *error)
{
    AUTO_JSON cJSON *payload = json_copy_object(details);
    json_add_u64(payload, "decision_seq", decision_seq);
    return append(witness, RECEIPT_OUTCOME, payload, error);
}

bool witness_lifecycle(struct witness *witness, const char *event, const cJSON *details,
                       struct error *error)
{
    AUTO_JSON cJSON *payload = json_copy_object(details);
    json_add_string(payload, "event", event);
    json_add_bool(witness->events, event, true);
    return append(witness, RECEIPT_LIFECYCLE, payload, error);
}

static char *replaced_name(uint64_t seq, const struct witness_file *file)
{
    return string_format(WITNESS_REPLACED_FOLDER "/%" PRIu64 "-%s", seq, file->name);
}

/* The receipt comes first: a crash may leave a named file absent, but never one unnamed. */
bool witness_replace_policy(struct witness *witness, const struct digest *digest,
                            const struct witness_file *files, size_t count, struct error *error)
{
    uint64_t seq = witness->tree.size;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "previous_policy_digest", witness->policy_digest);
    cJSON *attachments = json_add_object(details, "attachments");
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = replaced_name(seq, &files[i]);
        struct digest stored = digest_of(files[i].bytes);
        json_add_string(attachments, name, digest_name(&stored).text);
    }
    set_name(&witness->policy_digest, digest);
    bool ok = witness_lifecycle(witness, WITNESS_POLICY_REPLACED, details, error) &&
              witness_sync(witness, error);
    for (size_t i = 0; ok && i < count; i++) {
        AUTO_FREE char *name = replaced_name(seq, &files[i]);
        ok = store_add_note(&witness->store, name, files[i].bytes, error);
    }
    return ok;
}

static bool finish(struct witness *witness, struct span last_line, struct error *error)
{
    witness->ended = true;
    struct checkpoint checkpoint = {witness->tree.size, merkle_root(&witness->tree)};
    AUTO_FREE char *origin = checkpoint_origin(witness->partition);
    AUTO_BUFFER struct buffer note = {0};
    checkpoint_put(&note, origin, &checkpoint, witness->key);
    if (!store_finish(&witness->store, last_line, buffer_span(&note), error))
        return false;
    if (!witness->in_host_log)
        return true;
    /* Only now: an entry that outlived its checkpoint in a crash would look like tampering. */
    AUTO_JSON cJSON *entry = host_entry_of_close(witness->partition, &checkpoint);
    AUTO_FD int journal = journal_add(entry, error);
    return journal >= 0;
}

bool witness_seal(struct witness *witness, struct error *error)
{
    return finish(witness, (struct span){0}, error);
}

bool witness_exit(struct witness *witness, const struct exit_receipt *exit, struct error *error)
{
    bool known = strcmp(exit->status, WITNESS_INTERRUPTED) != 0;
    AUTO_JSON cJSON *payload = json_copy_object(exit->details);
    json_add_string(payload, "status", exit->status);
    json_add_integer(payload, "exit_code", exit->exit_code);
    json_add_string(payload, "stdin_sha256", known ? digest_hex(&exit->stdin_sha256).text : NULL);
    json_add_string(payload, "stdout_sha256", known ? digest_hex(&exit->stdout_sha256).text : NULL);
    json_add_string(payload, "stderr_sha256", known ? digest_hex(&exit->stderr_sha256).text : NULL);
    AUTO_BUFFER struct buffer line = {0};
    return chain(witness, RECEIPT_EXIT, payload, &line, error) &&
           finish(witness, buffer_span(&line), error);
}

void witness_add_name(cJSON *members, const char *name, struct span value)
{
    json_add_bytes(members, name, span_of(value.data, size_min(value.length, WITNESS_MAX_NAME)));
    if (value.length > WITNESS_MAX_NAME) {
        AUTO_FREE char *digest_member = string_format("%s_sha256", name);
        struct digest whole = digest_of(value);
        json_add_string(members, digest_member, digest_hex(&whole).text);
    }
}

void witness_salted_start(struct salted_hasher *salted)
{
    randombytes_buf(salted->salt, sizeof salted->salt);
    hasher_start(&salted->hasher);
    hasher_add(&salted->hasher, span_of(salted->salt, sizeof salted->salt));
}

void witness_add_salted_stream(cJSON *members, const char *name, const struct salted_hasher *salted)
{
    char salt_hex[2 * WITNESS_SALT_SIZE + 1];
    text_to_hex(salt_hex, span_of(salted->salt, sizeof salted->salt));
    struct digest digest = hasher_digest(&salted->hasher);

    cJSON *member = json_add_object(members, name);
    json_add_string(member, "salt", salt_hex);
    json_add_string(member, "sha256", digest_hex(&digest).text);
}

void witness_add_salted(cJSON *members, const char *name, struct span value)
{
    struct salted_hasher salted;
    witness_salted_start(&salted);
    hasher_add(&salted.hasher, value);
    witness_add_salted_stream(members, name, &salted);
}

void witness_add_salted_with(cJSON *members, const char *name,
                             const uint8_t salt[WITNESS_SALT_SIZE], struct span value)
{
    struct salted_hasher salted;
    memcpy(salted.salt, salt, sizeof salted.salt);
    hasher_start(&salted.hasher);
    hasher_add(&salted.hasher, span_of(salt, sizeof salted.salt));
    hasher_add(&salted.hasher, value);
    witness_add_salted_stream(members, name, &salted);
}
