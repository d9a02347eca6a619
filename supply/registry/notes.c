#include "supply/registry/notes.h"

#include <sys/stat.h>

#include "crypto/digest.h"
#include "support/file.h"
#include "support/home.h"
#include "support/json_equal.h"
#include "support/stored.h"

#define NOTE_VERSION 1
#define NOTE_MAX_SIZE MIB

static const struct stored_format format = {NOTE_VERSION, NOTE_MAX_SIZE, "{}"};

static const char *const folders[] = {
    [NOTE_LOG] = "logs",
    [NOTE_LATEST] = "latest",
    [NOTE_REVOKED] = "revoked",
    [NOTE_SOURCE] = "sources",
};

void note_release(struct note *note)
{
    if (note->path)
        fd_release(&note->lock);
    memory_release(&note->path);
    json_release(&note->json);
    json_release(&note->stored);
}

static bool locate(struct note *note, enum note_kind kind, const char *subject, struct error *error)
{
    struct digest name = digest_of(span_of_string(subject));
    AUTO_FREE char *relative =
        string_format("registries/%s/%s.json", folders[kind], digest_hex(&name).text);
    note->lock = -1;
    note->path = home_path(relative, error);
    return note->path != NULL;
}

static bool load(struct note *note, const char *subject, struct error *error)
{
    note->json = stored_read(note->path, &format, error);
    if (!note->json)
        return fail_advising(error, "mend it, or delete it to forget what was seen");
    if (!stored_fits(note->json, &format))
        return fail(error, ERROR_CONFIG, "%s is damaged, or was written by a newer rvm",
                    note->path);
    json_add_string(note->json, "subject", subject);
    note->stored = json_copy_object(note->json);
    return true;
}

bool note_open(struct note *note, enum note_kind kind, const char *subject, struct error *error)
{
    if (!locate(note, kind, subject, error))
        return false;
    AUTO_FREE char *parent = file_folder_of(note->path);
    AUTO_FREE char *lock = string_format("%s.lock", note->path);
    if (!file_make_lasting_folders(parent, S_IRWXU, error))
        return false;
    note->lock = file_lock(lock, error);
    return note->lock >= 0 && load(note, subject, error);
}

bool note_peek(struct note *note, enum note_kind kind, const char *subject, struct error *error)
{
    return locate(note, kind, subject, error) && load(note, subject, error);
}

bool note_save(struct note *note, struct error *error)
{
    INVARIANT(note->lock >= 0);
    if (json_equal(note->json, note->stored))
        return true;
    if (!json_write_file(note->path, note->json, error))
        return false;
    json_release(&note->stored);
    note->stored = json_copy_object(note->json);
    return true;
}
