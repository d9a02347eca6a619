#include "attest/witness.h"

#include <inttypes.h>
#include <stdlib.h>

#include "attest/checkpoint.h"
#include "attest/host_log/entry.h"
#include "attest/host_log/journal.h"
#include "attest/position.h"
#include "attest/receipt.h"
#include "attest/witness_state.h"
#include "crypto/random.h"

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
        .backend = json_get_text(launch, "sandbox_backend"),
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

void witness_add_run_members(const struct witness *witness, cJSON *payload)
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
    receipt_stamp(payload, type, witness->issuer.text, witness->tree.size, &witness->last_line);
    witness_add_run_members(witness, payload);

    receipt_put(line, payload, witness->key, witness->issuer.text);
    if (line->length > RECEIPT_MAX_LINE)
        return fail(error, ERROR_INTERNAL, "a receipt of %zu bytes is too long for the witness log",
                    line->length);
    witness->last_line = digest_of(buffer_span(line));
    merkle_add(&witness->tree, buffer_span(line));
    buffer_put_u8(line, '\n');
    return true;
}

bool witness_append(struct witness *witness, const char *type, cJSON *payload, struct error *error)
{
    AUTO_BUFFER struct buffer line = {0};
    return chain(witness, type, payload, &line, error) &&
           store_append(&witness->store, buffer_span(&line), witness->sync == WITNESS_SYNC_EVERY,
                        error);
}

void witness_set_digest(char **member, const struct digest *digest)
{
    free(*member);
    *member = digest ? string_copy(digest_name(digest).text) : NULL;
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
    return witness_append(witness, RECEIPT_DECISION, payload, error);
}

bool witness_outcome(struct witness *witness, uint64_t decision_seq, const cJSON *details,
                     struct error *error)
{
    AUTO_JSON cJSON *payload = json_copy_object(details);
    json_add_u64(payload, "decision_seq", decision_seq);
    return witness_append(witness, RECEIPT_OUTCOME, payload, error);
}

bool witness_lifecycle(struct witness *witness, const char *event, const cJSON *details,
                       struct error *error)
{
    AUTO_JSON cJSON *payload = json_copy_object(details);
    json_add_string(payload, "event", event);
    json_add_bool(witness->events, event, true);
    return witness_append(witness, RECEIPT_LIFECYCLE, payload, error);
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
    witness_set_digest(&witness->policy_digest, digest);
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
    struct checkpoint checkpoint = checkpoint_of(&witness->tree);
    AUTO_FREE char *origin = checkpoint_origin(witness->partition);
    AUTO_BUFFER struct buffer note = {0};
    checkpoint_put(&note, origin, &checkpoint, witness->key);
    if (!store_finish(&witness->store, last_line, buffer_span(&note), error))
        return false;
    if (!witness->in_host_log)
        return true;
    /* Only now: an entry that outlived its checkpoint in a crash would look like tampering. */
    AUTO_JSON cJSON *entry = host_entry_of_close(witness->partition, &checkpoint);
    return journal_add(entry, error);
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
