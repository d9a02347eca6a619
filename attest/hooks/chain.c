#include "attest/hooks/chain.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/checkpoint.h"
#include "attest/log_lock.h"
#include "attest/receipt.h"
#include "crypto/base64.h"
#include "support/file.h"

void hook_chain_release(struct hook_chain *chain)
{
    fd_release(&chain->checkpoint);
    fd_release(&chain->log);
    key_release(&chain->key);
    buffer_release(&chain->pending);
}

static int open_part(const char *folder, const char *name, int flags, struct error *error)
{
    if (!(flags & O_CREAT))
        return folder_open(folder, name, O_RDWR | flags, error);
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    int fd = open(path, O_RDWR | O_EXCL | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    if (fd < 0)
        error_set_errno(error, "cannot create %s", path);
    return fd;
}

bool hook_chain_open(struct hook_chain *chain, const char *folder, int flags, struct error *error)
{
    chain->log = open_part(folder, WITNESS_RECEIPTS_FILE, flags | O_APPEND, error);
    if (chain->log < 0)
        return false;
    chain->checkpoint = open_part(folder, WITNESS_CHECKPOINT_FILE, flags, error);
    return chain->checkpoint >= 0 && (log_lock_take(chain->log, LOG_LOCK_APPEND) ||
                                      fail_errno(error, "cannot lock the log in %s", folder));
}

bool hook_chain_add(struct hook_chain *chain, const char *type, const cJSON *members,
                    struct error *error)
{
    struct log_head *head = &chain->head;
    const char *policy = head->policy_digest.text;
    struct key_text issuer = key_issuer_id(&chain->key.public_key);
    AUTO_JSON cJSON *payload = json_copy_object(members);
    receipt_stamp(payload, type, issuer.text, head->tree.size, &head->last_line);
    json_add_string(payload, "partition", chain->partition.text);
    json_add_string(payload, "artifact", NULL);
    json_add_string(payload, "policy_digest", *policy ? policy : NULL);
    json_add_string(payload, "sandbox_backend", "none");

    AUTO_BUFFER struct buffer line = {0};
    receipt_put(&line, payload, &chain->key, issuer.text);
    if (line.length > RECEIPT_MAX_LINE)
        return fail(error, ERROR_INTERNAL, "a receipt of %zu bytes is too long", line.length);
    log_head_advance(head, buffer_span(&line), payload);
    buffer_put(&chain->pending, buffer_span(&line));
    buffer_put_u8(&chain->pending, '\n');
    return true;
}

static bool write_pending(struct hook_chain *chain, struct error *error)
{
    off_t sound = (off_t)(chain->head.bytes - chain->pending.length);
    if (chain->torn_bytes && ftruncate(chain->log, sound) < 0)
        return fail_errno(error, "cannot cut a torn line off " WITNESS_RECEIPTS_FILE);
    if (file_write_fd(chain->log, WITNESS_RECEIPTS_FILE, buffer_span(&chain->pending), error))
        return true;
    if (ftruncate(chain->log, sound) < 0)
        error_advise(error, "its last line may be torn");
    return false;
}

/* In place: a note never gets shorter, and no kill can split one write within a page. */
static bool write_checkpoint(const struct hook_chain *chain, struct error *error)
{
    struct checkpoint checkpoint = checkpoint_of(&chain->head.tree);
    AUTO_FREE char *origin = checkpoint_origin(chain->partition.text);
    AUTO_BUFFER struct buffer note = {0};
    checkpoint_put(&note, origin, &checkpoint, &chain->key);
    return pwrite(chain->checkpoint, note.data, note.length, 0) == (ssize_t)note.length ||
           fail_errno(error, "cannot write the " WITNESS_CHECKPOINT_FILE);
}

bool hook_chain_commit(struct hook_chain *chain, int exit_code, const char *reason,
                       struct error *error)
{
    const struct merkle *tree = &chain->head.tree;
    AUTO_JSON cJSON *exit = json_new_object();
    json_add_string(exit, "status", "exited");
    json_add_integer(exit, "exit_code", exit_code);
    base64_add(exit, HOOK_CHAIN_PEAKS, span_of(tree->peaks, hook_chain_peak_bytes(tree)));
    if (reason)
        json_add_string(exit, "reason", reason);
    if (chain->torn_bytes)
        json_add_u64(exit, "torn_bytes", chain->torn_bytes);
    return hook_chain_add(chain, RECEIPT_EXIT, exit, error) && write_pending(chain, error) &&
           write_checkpoint(chain, error);
}
