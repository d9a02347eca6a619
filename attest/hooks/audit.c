#include "attest/hooks/audit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "attest/attachments.h"
#include "attest/log_lock.h"
#include "attest/receipt.h"

/* A checkpoint, and what the log's root was at the size that it claims. */
struct mark {
    const char *name; /* NULL if there is none */
    struct buffer note;
    uint64_t size;
    struct digest root;
};

/* The log as it stood between two hooks. */
struct view {
    struct audit_walk *walk;
    uint64_t bytes;
    struct mark own;
    struct mark given;
    bool ends_in_exit;
    bool is_read;
};

static void view_release(struct view *view)
{
    buffer_release(&view->own.note);
    buffer_release(&view->given.note);
}

static bool look_at_first(void *applies, struct span line, struct error *error)
{
    AUTO_JSON cJSON *launch = receipt_peek(line, error);
    uint64_t version;
    *(bool *)applies = json_get_u64(launch, "log_version", &version) &&
                       version == RECEIPT_HOOK_LOG_VERSION &&
                       json_string_is(launch, "sandbox_backend", "none");
    return false;
}

bool hook_audit_applies(const char *folder)
{
    bool applies = false;
    uint64_t line;
    struct error stop;
    return !folder_each_line(folder, look_at_first, &applies, &line, &stop) && applies;
}

static bool name_mark(struct mark *mark, const char *name, struct error *error)
{
    struct checkpoint_note note;
    if (!checkpoint_parse(buffer_span(&mark->note), &note, error))
        return fail_within(error, "%s", name);
    mark->name = name;
    mark->size = note.head.size;
    return true;
}

/* No hook waits for more than this. */
static bool take_view(struct view *view, struct error *error)
{
    const char *folder = view->walk->folder;
    AUTO_FD int log = folder_open(folder, WITNESS_RECEIPTS_FILE, O_RDONLY, error);
    struct stat status;
    if (log < 0)
        return false;
    log_lock_share(log, LOG_LOCK_APPEND);
    if (fstat(log, &status) < 0)
        return fail_errno(error, "cannot read " WITNESS_RECEIPTS_FILE);
    view->bytes = (uint64_t)status.st_size;
    return !folder_has(folder, WITNESS_CHECKPOINT_FILE) ||
           (folder_read(folder, WITNESS_CHECKPOINT_FILE, CHECKPOINT_MAX_SIZE, &view->own.note,
                        error) &&
            name_mark(&view->own, "the checkpoint", error));
}

static bool read_given(struct view *view, struct error *error)
{
    const struct audit_options *options = view->walk->options;
    const char *path = options->checkpoint_path;
    if (options->stdout_path || options->quoted)
        return fail(error, ERROR_USAGE, "a hook log has no output and no report to compare");
    return !path || (checkpoint_read_copy(path, CHECKPOINT_MAX_SIZE, &view->given.note, error) &&
                     name_mark(&view->given, path, error));
}

static void pass_mark(struct mark *mark, const struct merkle *tree)
{
    if (mark->size == tree->size)
        mark->root = merkle_root(tree);
}

static bool visit(void *context, struct signed_line *line, struct error *error)
{
    struct view *view = context;
    const struct log_head *head = &view->walk->audit->head;
    bool is_exit = json_string_is(line->payload, "type", RECEIPT_EXIT);
    if (!audit_chain_add(view->walk, line, error))
        return false;
    view->ends_in_exit = is_exit;
    pass_mark(&view->own, &head->tree);
    pass_mark(&view->given, &head->tree);
    view->is_read = head->bytes >= view->bytes;
    return !view->is_read;
}

/* The log goes on, so a checkpoint that was kept earlier covers only its start. */
static bool check_mark(const struct audit_walk *walk, const struct mark *mark, struct error *error)
{
    struct audit *audit = walk->audit;
    struct checkpoint checkpoint;
    AUTO_FREE char *origin = checkpoint_origin(json_get_string(audit->launch, "partition"));
    if (!mark->name)
        return true;
    if (!checkpoint_verify(buffer_span(&mark->note), origin, &walk->signer, &checkpoint, error))
        return fail_within(error, "%s", mark->name);
    if (checkpoint.size > audit->receipts) {
        audit->line = audit->receipts + 1;
        return fail_invalid(error,
                            "it is missing or cut short: %s covers %" PRIu64
                            " receipts, and the log has %" PRIu64,
                            mark->name, checkpoint.size, audit->receipts);
    }
    return digest_equal(&mark->root, &checkpoint.root) ||
           fail_invalid(error, "%s covers other receipts than these: the log was rewritten",
                        mark->name);
}

static bool check_log(struct audit_walk *walk, struct error *error)
{
    struct audit *audit = walk->audit;
    AUTO(view_release) struct view view = {.walk = walk};
    if (!take_view(&view, error) || !read_given(&view, error))
        return false;
    uint64_t line;
    bool whole = signed_lines_each(walk->folder, walk->options->keys, visit, &view, &line, error) ||
                 view.is_read;
    if (!audit->launch || (!whole && error->kind != ERROR_NOT_FOUND)) {
        audit->line = line;
        return false;
    }
    if (!check_mark(walk, &view.own, error) || !check_mark(walk, &view.given, error) ||
        !attachments_check(walk->folder, audit->absent, error))
        return false;
    if (whole && view.ends_in_exit &&
        (view.own.size == audit->receipts || view.given.size == audit->receipts))
        return true;
    return fail_undecidable(error, "the chain is intact, but no checkpoint covers its end: a hook "
                                   "was killed (the next one mends that), or this is a copy that "
                                   "was made while one wrote");
}

bool hook_audit(const struct audit_walk *walk, struct error *error)
{
    /* The link to the current log may move on while this one is read. */
    AUTO_FREE char *real = realpath(walk->folder, NULL);
    struct audit_walk pinned = *walk;
    pinned.folder = real ?: walk->folder;
    pinned.is_hook_log = true;
    return check_log(&pinned, error);
}
