#include "attest/host_log/head.h"

#include "attest/finding.h"
#include "attest/folder.h"
#include "attest/host_log/publish.h"

void host_head_release(struct host_head *head)
{
    buffer_release(&head->text);
    proof_file_release(&head->file);
}

static bool parse(struct host_head *head, const char *path, struct error *error)
{
    head->is_folder = folder_has(path, ".");
    if (head->is_folder
            ? !folder_read(path, TILES_CHECKPOINT_FILE, CHECKPOINT_MAX_SIZE, &head->text, error)
            : !checkpoint_read_copy(path, PROOF_FILE_MAX_SIZE, &head->text, error))
        return fail_advising(error, "'rvm log head' on the host publishes its log");
    if (!proof_file_parse(buffer_span(&head->text), &head->file, error) ||
        !checkpoint_parse(head->file.note, &head->note, error))
        return fail_within(error, "%s", path);
    return span_starts_with(head->note.origin, HOST_LOG_ORIGIN_PREFIX) ||
           fail_undecidable(error, "%s is not a host's log; 'rvm log head' publishes that", path);
}

bool host_head_read(struct host_head *head, const char *path, const struct key_list *keys,
                    enum head_age age, struct error *error)
{
    if (!parse(head, path, error))
        return false;
    if (!checkpoint_find_signer(&head->note, keys, &head->signer, error))
        return fail_within(error, "%s", path);
    if (age == HEAD_FRESH && key_list_term(keys, &head->signer).revoked)
        return fail_invalid(error,
                            "%s is signed by %s, which is revoked; ask the host for a new one",
                            path, key_issuer_id(&head->signer).text);
    return true;
}

bool host_head_is_in(const char *path)
{
    struct error error;
    AUTO_HOST_HEAD struct host_head head = {0};
    return parse(&head, path, &error);
}
