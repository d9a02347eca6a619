#include "supply/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/receipt.h"
#include "rvf/project.h"
#include "support/file.h"

#define CHAIN_MODE 0644

void handover_release(struct handover *handover)
{
    if (handover->file) {
        /* Locking may have made it. */
        if (file_is_at(handover->lock, handover->file) && lseek(handover->lock, 0, SEEK_END) == 0)
            unlink(handover->file);
        fd_release(&handover->lock);
    }
    memory_release(&handover->file);
    custody_release(&handover->chain);
}

/* A commit puts a new file in the old one's place. */
static bool lock_file(struct handover *handover, const char *file, struct error *error)
{
    handover->lock =
        file_lock_current(AT_FDCWD, file, O_RDWR | O_CREAT | O_NOFOLLOW, CHAIN_MODE, LOCK_EX);
    if (handover->lock < 0)
        return fail_errno(error, "cannot lock %s", file);
    handover->file = string_copy(file);
    return true;
}

static char *prepare_kept(const struct digest *name, struct error *error)
{
    AUTO_FREE char *kept = custody_kept_path(name, error);
    AUTO_FREE char *parent = kept ? file_folder_of(kept) : NULL;
    return kept && file_make_folders(parent, S_IRWXU, error) ? TAKE(kept) : NULL;
}

static bool lock_chain(struct handover *handover, const char *path, const struct digest *artifact,
                       struct error *error)
{
    handover->artifact = *artifact;
    if (path) {
        AUTO_FREE char *beside = string_format("%s" CUSTODY_SUFFIX, path);
        AUTO_FREE char *parent = file_folder_of(path);
        if (eaccess(parent, W_OK) == 0 && lock_file(handover, beside, error))
            return true;
    }
    AUTO_FREE char *kept = prepare_kept(artifact, error);
    return kept && lock_file(handover, kept, error);
}

/* Under the digest of its bytes, so that nothing that is set aside replaces anything else. */
static bool set_aside(struct span text, struct error *error)
{
    struct digest name = digest_of(text);
    AUTO_FREE char *kept = prepare_kept(&name, error);
    return kept && file_publish(kept, text, CHAIN_MODE, FILE_REPLACE_EXISTING, error);
}

bool handover_open(struct handover *handover, const char *path, const struct digest *artifact,
                   struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!lock_chain(handover, path, artifact, error) || !custody_find(path, artifact, &text, error))
        return false;
    if (custody_parse(&handover->chain, buffer_span(&text), artifact, error))
        return true;
    error_advise(error, "restore that file, or move it away to begin a new chain");
    return fail_within(error, "%s" CUSTODY_SUFFIX, path);
}

bool handover_adopt(struct handover *handover, const char *path, const struct digest *artifact,
                    struct span given, struct error *error)
{
    AUTO_BUFFER struct buffer found = {0};
    if (!lock_chain(handover, path, artifact, error) ||
        !(path ? custody_find(path, artifact, &found, error)
               : custody_read(handover->file, &found, error)))
        return false;
    struct error unfit;
    if (custody_goes_on_from(buffer_span(&found), given) &&
        custody_parse(&handover->chain, buffer_span(&found), artifact, &unfit))
        return true;
    custody_release(&handover->chain);
    return custody_parse(&handover->chain, given, artifact, error);
}

bool handover_find_key(const char *file, const struct public_key *publisher,
                       struct signing_key *key)
{
    struct error none;
    AUTO_PROJECT struct project project = {0};
    return publisher && project_read(&project, file, &none) &&
           key_file_read(project.key_file, key, &none) && key_equal(&key->public_key, publisher);
}

static cJSON *describe(const struct handover *handover, const struct handover_step *step,
                       const struct public_key *signer)
{
    const struct custody *chain = &handover->chain;
    bool is_publisher = step->publisher && key_equal(step->publisher, signer);
    cJSON *payload = json_new_object();
    receipt_stamp(payload, RECEIPT_CUSTODY, key_issuer_id(signer).text, chain->count,
                  chain->count > 0 ? &chain->links[chain->count - 1].digest : NULL);
    json_add_integer(payload, "custody_version", CUSTODY_VERSION);
    json_add_string(payload, "public_key", key_hex(signer).text);
    json_add_string(payload, "artifact", digest_name(&handover->artifact).text);
    json_add_string(payload, "step", step->name);
    json_add_string(payload, "outcome", step->failed ? "fail" : "pass");
    json_add_string(payload, "role", is_publisher ? CUSTODY_PUBLISHER : CUSTODY_OPERATOR);
    json_add(payload, "details", json_copy_object(step->details));
    return payload;
}

bool handover_add(struct handover *handover, const struct handover_step *step, struct error *error)
{
    AUTO_KEY struct signing_key at_hand = {0};
    if (!step->key && !handover_find_key(step->project, step->publisher, &at_hand) &&
        !key_load_host(&at_hand, error))
        return false;
    const struct signing_key *key = step->key ?: &at_hand;
    /* A publisher's link must not lend its weight to an impostor's. */
    if (step->publisher &&
        !custody_check_publisher(&handover->chain, KEY_LIST_OF(step->publisher), error))
        return fail_within(error, "%s", handover->file);

    AUTO_JSON cJSON *payload = describe(handover, step, &key->public_key);
    AUTO_BUFFER struct buffer line = {0};
    receipt_put(&line, payload, key, key_issuer_id(&key->public_key).text);
    buffer_put_u8(&line, '\n');
    if (handover->chain.text.length + line.length > CUSTODY_MAX_SIZE)
        return fail(error, ERROR_IO, "%s is full; move it away to begin a new chain",
                    handover->file);
    return custody_parse(&handover->chain, buffer_span(&line), &handover->artifact, error);
}

bool handover_commit(struct handover *handover, struct error *error)
{
    struct span text = buffer_span(&handover->chain.text);
    AUTO_BUFFER struct buffer old = {0};
    return custody_read(handover->file, &old, error) &&
           (custody_goes_on_from(text, buffer_span(&old)) || set_aside(buffer_span(&old), error)) &&
           file_publish(handover->file, text, CHAIN_MODE, FILE_REPLACE_EXISTING, error);
}

bool handover_record(const char *path, const struct digest *artifact,
                     const struct handover_step *step, struct error *error)
{
    AUTO_HANDOVER struct handover handover = {0};
    return handover_open(&handover, path, artifact, error) &&
           handover_add(&handover, step, error) && handover_commit(&handover, error);
}
