#include "policy/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "support/file.h"
#include "support/home.h"

#define MAX_ENTRY_SIZE (64 * KIB)

void ledger_release(struct ledger_entry *entry)
{
    if (entry->path)
        fd_release(&entry->lock);
    memory_release(&entry->path);
    json_release(&entry->value);
}

/* The lock is a file of its own, since the entry is replaced. No entry's name begins with a dot. */
static bool take_lock(struct ledger_entry *entry, bool waits, struct error *error)
{
    AUTO_FREE char *folder = file_folder_of(entry->path);
    AUTO_FREE char *path = string_format("%s/.%s.lock", folder, strrchr(entry->path, '/') + 1);
    if (!file_make_lasting_folders(folder, 0700, error))
        return false;
    entry->lock =
        file_lock_current(AT_FDCWD, path, O_RDWR | O_CREAT, 0600, LOCK_EX | (waits ? 0 : LOCK_NB));
    return entry->lock >= 0 || fail_errno(error, "cannot lock %s", path);
}

bool ledger_damaged(const struct ledger_entry *entry, struct error *error)
{
    return fail(error, ERROR_VERIFICATION, "the ledger's entry %s is damaged", entry->path);
}

bool ledger_open(struct ledger_entry *entry, const char *name, enum ledger_access access,
                 struct error *error)
{
    AUTO_FREE char *beneath = string_format(LEDGER_FOLDER "/%s", name);
    entry->lock = -1;
    entry->path = home_path(beneath, error);
    if (!entry->path || (access != LEDGER_LOOK && !take_lock(entry, access == LEDGER_WAIT, error)))
        return false;
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read(entry->path, MAX_ENTRY_SIZE, &text, error))
        return error->system_code == ENOENT;
    entry->value = json_parse(buffer_span(&text), error);
    uint64_t version;
    if (!json_get_u64(entry->value, "version", &version))
        return ledger_damaged(entry, error);
    return version == LEDGER_VERSION ||
           fail(error, ERROR_CONFIG, "a later rvm wrote %s; use that one", entry->path);
}

bool ledger_write(struct ledger_entry *entry, const cJSON *value, struct error *error)
{
    INVARIANT(entry->lock >= 0);
    AUTO_JSON cJSON *copy = json_copy_object(value);
    json_add_integer(copy, "version", LEDGER_VERSION);
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, copy);
    if (!file_publish(entry->path, buffer_span(&text), 0600, FILE_REPLACE_EXISTING, error))
        return false;
    json_release(&entry->value);
    entry->value = TAKE(copy);
    return true;
}
