/* Finding a hook log's head from its last exit receipt, and what a killed hook left after it. */
#include <sys/stat.h>
#include <unistd.h>

#include "attest/checkpoint.h"
#include "attest/finding.h"
#include "attest/hooks/chain.h"
#include "attest/receipt.h"
#include "crypto/base64.h"
#include "crypto/host_key.h"
#include "support/file.h"

#define FIRST_WINDOW (2 * KIB)
#define MAX_WINDOW (64 * MIB)

/* Canonical JSON escapes every quote within a string, so no name can hold this. */
static const char exit_mark[] = "\"type\":\"" RECEIPT_EXIT "\"";

/* Where in `window` the last whole exit receipt begins. Its first line may be only a part. */
static bool find_exit(struct span window, size_t *start)
{
    struct reader lines = reader_of(window);
    reader_until(&lines, '\n');
    *start = 0;
    for (struct span line; reader_take_line(&lines, &line);) {
        if (span_contains(line, exit_mark))
            *start = window.length - lines.rest.length - line.length - strlen("\n");
    }
    return *start > 0;
}

/* The log from its last exit receipt on. */
static bool read_tail(struct hook_chain *chain, struct buffer *tail, struct error *error)
{
    struct stat status;
    if (fstat(chain->log, &status) < 0)
        return fail_errno(error, "cannot read " WITNESS_RECEIPTS_FILE);
    size_t size = (size_t)status.st_size;
    for (size_t window = FIRST_WINDOW; window <= MAX_WINDOW; window *= 2) {
        size_t length = size_min(window, size);
        buffer_truncate(tail, 0);
        if (pread(chain->log, buffer_reserve(tail, length), length, (off_t)(size - length)) !=
            (ssize_t)length)
            return fail(error, ERROR_IO, "cannot read the end of " WITNESS_RECEIPTS_FILE);
        buffer_commit(tail, length);
        size_t start;
        if (find_exit(buffer_span(tail), &start)) {
            buffer_drop_front(tail, start);
            chain->head.bytes = size - tail->length;
            return true;
        }
        if (length == size)
            break;
    }
    return fail_invalid(error, "it has no exit receipt");
}

static bool take_exit(struct hook_chain *chain, const struct signing_key *newest, struct span line,
                      struct error *error)
{
    AUTO_JSON cJSON *claimed = receipt_peek(line, error);
    const char *issuer = json_get_string(claimed, "issuer_id");
    struct merkle *tree = &chain->head.tree;
    if (!issuer || !json_get_u64(claimed, "seq", &tree->size) ||
        !partition_id_parse(json_get_string(claimed, "partition"), &chain->partition) ||
        !base64_decode_exact(span_of_string(json_get_text(claimed, HOOK_CHAIN_PEAKS)), BASE64_URL,
                             (uint8_t *)tree->peaks, hook_chain_peak_bytes(tree)))
        return fail_invalid(error, "its last exit receipt is malformed");
    log_head_advance(&chain->head, line, claimed);
    if (strcmp(issuer, key_issuer_id(&newest->public_key).text) != 0)
        return host_key_load_issuer(issuer, &chain->key, error);
    chain->key = *newest;
    return true;
}

static cJSON *verify(const struct hook_chain *chain, struct span line, struct error *error)
{
    struct public_key signer;
    return receipt_verify(line, KEY_LIST_OF(&chain->key.public_key), &signer, error);
}

/* What was signed stays, though its hook never answered. Only a part of a line is dropped. */
static bool take_orphans(struct hook_chain *chain, struct reader lines, struct error *error)
{
    for (struct span line; reader_take_line(&lines, &line);) {
        AUTO_JSON cJSON *payload = verify(chain, line, error);
        if (!payload)
            return false;
        if (!json_string_is(payload, "previousReceiptHash",
                            digest_name(&chain->head.last_line).text))
            return fail_invalid(error, "its last receipts are not linked");
        log_head_advance(&chain->head, line, payload);
    }
    chain->torn_bytes = lines.rest.length;
    return true;
}

/* Signing a new checkpoint over a log that was cut short would hide the cut. */
static bool check_covered(const struct hook_chain *chain, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    struct checkpoint_note note;
    if (!file_read_fd(chain->checkpoint, WITNESS_CHECKPOINT_FILE, CHECKPOINT_MAX_SIZE, &text,
                      error) ||
        !checkpoint_parse(buffer_span(&text), &note, error))
        return false;
    struct checkpoint found = checkpoint_of(&chain->head.tree);
    return note.head.size < found.size || checkpoint_equal(&note.head, &found) ||
           fail_invalid(error, "it does not end where its checkpoint says");
}

bool hook_chain_resume(struct hook_chain *chain, const struct signing_key *newest,
                       struct error *error)
{
    AUTO_BUFFER struct buffer tail = {0};
    if (!read_tail(chain, &tail, error))
        return false;
    struct reader lines = reader_of(buffer_span(&tail));
    struct span exit = reader_until(&lines, '\n');
    AUTO_JSON cJSON *payload =
        take_exit(chain, newest, exit, error) ? verify(chain, exit, error) : NULL;
    return payload && take_orphans(chain, lines, error) && check_covered(chain, error);
}
