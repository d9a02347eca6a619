/* rvm log head, prove and cosign */
#include <inttypes.h>

#include "attest/folder.h"
#include "attest/host_log/cosigner.h"
#include "attest/host_log/entry.h"
#include "attest/host_log/publish.h"
#include "attest/receipt.h"
#include "cli/evidence.h"
#include "crypto/base64.h"
#include "support/text.h"

static const char help[] =
    "Usage: rvm log head [--json]\n"
    "       rvm log prove RUN [--json]\n"
    "       rvm log prove --since SIZE [--json]\n"
    "       rvm log cosign LOG --key HOSTKEY [--json]\n\n"
    "This host keeps a Merkle log of every launch and every closing checkpoint, so that a\n"
    "whole run cannot vanish. 'rvm witness verify --log' holds evidence against it.\n\n"
    "'head' brings the log's folder up to date, and prints its signed checkpoint. 'prove'\n"
    "prints the proof that a run, given as its evidence folder or its id, is in the log.\n\n"
    "'cosign' is for a second party, with a state folder of its own. LOG is a copy of the\n"
    "log's folder, a checkpoint, or a proof from --since. It prints the checkpoint with its\n"
    "own signature added, unless the log was rewritten or rolled back since the last time.\n\n"
    "  --since SIZE    prove instead that the log extends its first SIZE entries\n"
    "  --key HOSTKEY   the public keys of the one host whose log it is; may be repeated\n"
    "  --json          print one JSON object\n\n"
    "Exit status: 0 done, 1 the log contradicts itself or its past, 2 anything else.\n";

struct request {
    struct invocation invocation;
    struct key_arguments keys;
    const char *since;
    cJSON *facts;       /* what --json prints */
    struct buffer text; /* what is printed otherwise */
};

static void request_release(struct request *request)
{
    invocation_release(&request->invocation);
    key_arguments_release(&request->keys);
    json_release(&request->facts);
    buffer_release(&request->text);
}

static void describe(cJSON *facts, const char *origin, const struct checkpoint *head,
                     struct span note)
{
    AUTO_FREE char *root = base64_string(span_of(head->root.bytes, DIGEST_SIZE), BASE64_PADDED);
    AUTO_FREE char *text = span_to_string(note);
    json_add_string(facts, "origin", origin);
    json_add_u64(facts, "size", head->size);
    json_add_string(facts, "root", root);
    json_add_string(facts, "checkpoint", text);
}

static bool publish(struct request *request, struct host_log *log, struct error *error)
{
    if (!host_log_publish(log, error))
        return false;
    AUTO_FREE char *key = checkpoint_verifier_key(log->origin, &log->signer, CHECKPOINT_SIGNER);
    describe(request->facts, log->origin, &log->head, buffer_span(&log->note));
    json_add_string(request->facts, "verifier_key", key);
    json_add_string(request->facts, "folder", log->folder);
    return true;
}

static bool head(struct request *request, struct error *error)
{
    AUTO_HOST_LOG struct host_log log = {0};
    if (!publish(request, &log, error))
        return false;
    buffer_put(&request->text, buffer_span(&log.note));
    return true;
}

struct search {
    char *partition;
    struct proof_file *file;
};

static bool take_partition(void *context, struct span line, struct error *error)
{
    struct search *search = context;
    AUTO_JSON cJSON *launch = receipt_peek(line, error);
    if (json_get_string(launch, "partition"))
        search->partition = string_copy(json_get_string(launch, "partition"));
    else
        error_set(error, ERROR_USAGE, "the folder's first receipt names no partition");
    return false;
}

/* The last entry is the closing checkpoint, if there is one, and that covers the launch too. */
static bool keep_if_wanted(void *context, uint64_t index, struct span bytes, struct error *error)
{
    struct search *search = context;
    if (!span_contains(bytes, search->partition))
        return true;
    AUTO_JSON cJSON *entry = host_entry_parse(bytes, error);
    if (json_string_is(entry, "partition", search->partition)) {
        search->file->position = index;
        buffer_truncate(&search->file->entry, 0);
        buffer_put(&search->file->entry, bytes);
    }
    return entry != NULL;
}

static bool prove_run(const char *run, struct tiles *tiles, struct proof_file *file,
                      struct error *error)
{
    struct search search = {.file = file};
    uint64_t line;
    if (!folder_has(run, "."))
        search.partition = string_copy(run);
    else if (folder_each_line(run, take_partition, &search, &line, error))
        return fail(error, ERROR_USAGE, "%s holds no receipt", run);
    AUTO_FREE char *partition = search.partition;
    if (!partition || !tiles_each_entry(tiles, keep_if_wanted, &search, error))
        return false;
    if (file->entry.length == 0)
        return fail(error, ERROR_NOT_FOUND,
                    "this host's log has no run %s; give its evidence folder, or its whole id",
                    run);
    file->kind = PROOF_INCLUSION;
    return merkle_prove_inclusion(&tiles->store, file->position, tiles->head.size, &file->proof,
                                  error);
}

static bool prove_growth(const char *since, struct tiles *tiles, struct proof_file *file,
                         struct error *error)
{
    if (!text_parse_u64(span_of_string(since), &file->position) ||
        file->position > tiles->head.size)
        return fail(error, ERROR_USAGE, "--since: '%s' is not a size from 0 to %" PRIu64, since,
                    tiles->head.size);
    file->kind = PROOF_CONSISTENCY;
    return merkle_prove_consistency(&tiles->store, file->position, tiles->head.size, &file->proof,
                                    error);
}

static bool prove(struct request *request, const char *run, struct error *error)
{
    AUTO_HOST_LOG struct host_log log = {0};
    if (!publish(request, &log, error))
        return false;
    struct tiles tiles = tiles_in(log.folder, &log.head);
    AUTO_PROOF_FILE struct proof_file file = {.note = buffer_span(&log.note)};
    if (run ? !prove_run(run, &tiles, &file, error)
            : !prove_growth(request->since, &tiles, &file, error))
        return false;
    proof_file_put(&request->text, &file);
    json_add_u64(request->facts, run ? "index" : "old_size", file.position);
    json_add_string(request->facts, "proof", buffer_string(&request->text));
    return true;
}

static bool cosign(struct request *request, const char *path, struct error *error)
{
    AUTO_HOST_HEAD struct host_head seen = {0};
    AUTO_KEY struct signing_key key = {0};
    if (!key_arguments_load(&request->keys, error) ||
        !key_arguments_check_outside(&request->keys, path, error) ||
        !host_head_read(&seen, path, &request->keys.keys, HEAD_FRESH, error) ||
        !key_load_host(&key, error))
        return false;
    if (!cosigner_sign(&seen, path, &request->keys.keys, &key, &request->text, error))
        return fail_within(error, "%s was not cosigned", path);
    AUTO_FREE char *origin = span_to_string(seen.note.origin);
    AUTO_FREE char *name = cosigner_name(&key.public_key);
    AUTO_FREE char *verifier = checkpoint_verifier_key(name, &key.public_key, CHECKPOINT_COSIGNER);
    describe(request->facts, origin, &seen.note.head, buffer_span(&request->text));
    json_add_string(request->facts, "cosigner_key", verifier);
    return true;
}

static bool act(struct request *request, struct error *error)
{
    const struct string_list *words = &request->invocation.operands;
    const char *action = words->count > 0 ? words->items[0] : "";
    const char *subject = words->count > 1 ? words->items[1] : NULL;
    bool has_keys = request->keys.words.count > 0;
    if (!strcmp(action, "head") && !subject && !request->since && !has_keys)
        return head(request, error);
    if (!strcmp(action, "prove") && !subject != !request->since && !has_keys)
        return prove(request, subject, error);
    if (!strcmp(action, "cosign") && subject && !request->since)
        return cosign(request, subject, error);
    return fail(error, ERROR_USAGE,
                "expected 'head', 'prove RUN', 'prove --since SIZE' or 'cosign LOG --key HOSTKEY'; "
                "see 'rvm log --help'");
}

int verb_log(int argc, char **argv)
{
    AUTO(request_release) struct request request = {.facts = json_new_object()};
    const struct command command = {
        .help = help,
        .options = {{"key", .values = &request.keys.words}, {"since", .value = &request.since}},
        .max_operands = 2,
    };
    struct error error;
    bool understood = command_parse(&command, argc, argv, &request.invocation, &error);
    if (request.invocation.wants_help)
        return 0;
    if (!understood || !act(&request, &error)) {
        enum finding finding = finding_of(false, &error);
        cli_complain(&error);
        AUTO_JSON cJSON *result = evidence_finding_json(finding, &error);
        if (request.invocation.json)
            cli_print_json(result);
        return (int)finding;
    }
    if (request.invocation.json)
        cli_print_json(request.facts);
    else
        cli_print_document(buffer_span(&request.text));
    return 0;
}
