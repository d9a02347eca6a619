#include "partition/snapshot_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "attest/signer.h"
#include "crypto/host_key.h"
#include "crypto/vault.h"
#include "support/clock.h"
#include "support/file.h"

enum section {
    SECTION_RECORD,
    SECTION_MACHINE,
    SECTION_COUNT
};

static const struct vault_kind snapshot_vault = {SNAPSHOT_FILE_MAGIC, 1, "a snapshot",
                                                 SECTION_COUNT};

static bool lock_entry(struct ledger_entry *entry, const struct snapshot *snapshot,
                       uint64_t *restores, struct error *error)
{
    AUTO_FREE char *name =
        string_format("snapshots/%s", digest_hex(&snapshot->machine.identity).text);
    *restores = 0;
    return ledger_open(entry, name, LEDGER_WAIT, error) &&
           (!entry->value || json_get_u64(entry->value, "restores", restores) ||
            ledger_damaged(entry, error));
}

/* Two files of one suspension hold one snapshot, so they share an entry and its count. */
static bool enter(const struct snapshot *snapshot, const struct log_position *log,
                  struct error *error)
{
    AUTO_LEDGER_ENTRY struct ledger_entry entry = {0};
    uint64_t restores;
    if (!lock_entry(&entry, snapshot, &restores, error))
        return false;
    AUTO_JSON cJSON *value = json_new_object();
    json_add_string(value, "lineage", snapshot->lineage.text);
    position_add(value, "log", log);
    json_add_u64(value, "restores", restores);
    return ledger_write(&entry, value, error);
}

static bool open_head(struct ledger_entry *head, const struct log_position *log,
                      enum ledger_access access, struct error *error)
{
    AUTO_FREE char *name = string_format("heads/%s", log->partition.text);
    return ledger_open(head, name, access, error);
}

static bool advance_head(const struct snapshot *snapshot, const struct log_position *log,
                         struct error *error)
{
    AUTO_LEDGER_ENTRY struct ledger_entry head = {0};
    AUTO_JSON cJSON *value = json_new_object();
    json_add_string(value, "snapshot", digest_name(&snapshot->machine.identity).text);
    position_add(value, "log", log);
    return open_head(&head, log, LEDGER_WAIT, error) && ledger_write(&head, value, error);
}

/* The head is written after the file, so a crash may have left it behind, or absent. */
static bool check_head(const struct snapshot *snapshot, const struct log_position *log,
                       struct snapshot_standing *standing, struct error *error)
{
    AUTO_LEDGER_ENTRY struct ledger_entry head = {0};
    if (!open_head(&head, log, LEDGER_LOOK, error))
        return false;
    if (head.value && !position_parse(json_get(head.value, "log"), &standing->head))
        return ledger_damaged(&head, error);
    standing->is_superseded =
        standing->head.seq > log->seq &&
        !json_string_is(head.value, "snapshot", digest_name(&snapshot->machine.identity).text);
    return true;
}

bool snapshot_entry_open(struct ledger_entry *entry, const struct snapshot *snapshot,
                         const struct log_position *log, struct snapshot_standing *standing,
                         struct error *error)
{
    *standing = (struct snapshot_standing){0};
    if (!lock_entry(entry, snapshot, &standing->restores, error))
        return false;
    if (!json_string_is(entry->value, "lineage", snapshot->lineage.text))
        return fail(
            error, ERROR_VERIFICATION,
            "this host's ledger does not have the snapshot, so what it has spent is unknown");
    return check_head(snapshot, log, standing, error);
}

bool snapshot_entry_count(struct ledger_entry *entry, struct error *error)
{
    uint64_t restores;
    INVARIANT(json_get_u64(entry->value, "restores", &restores));
    json_add_u64(entry->value, "restores", restores + 1);
    bool is_counted = ledger_write(entry, entry->value, error);
    ledger_release(entry);
    return is_counted;
}

static bool fill(int fd, const void *contents, struct error *error)
{
    struct digest digest;
    return vault_write(fd, "the file", &snapshot_vault, contents, &digest, error);
}

bool snapshot_file_write(const char *path, const struct snapshot *snapshot,
                         const struct log_position *log, const struct signing_key *key,
                         struct error *error)
{
    AUTO_JSON cJSON *header = json_new_object();
    json_add_string(header, "artifact", digest_name(&snapshot->artifact).text);
    json_add_string(header, "snapshot", digest_name(&snapshot->machine.identity).text);
    position_add(header, "log", log);
    json_add_string(header, "issuer_id", key_issuer_id(&key->public_key).text);
    json_add_string(header, "issued_at", clock_timestamp(clock_wall()).text);
    struct vault_contents contents = {
        header, {buffer_span(&snapshot->record), snapshot->machine.bytes}, key};
    return enter(snapshot, log, error) &&
           file_publish_filled(path, fill, &contents, 0600, FILE_REPLACE_EXISTING, error) &&
           advance_head(snapshot, log, error);
}

static bool find_signer(const cJSON *header, struct public_key *signer, struct error *error)
{
    AUTO_KEY_LIST struct key_list list = {0};
    if (!host_keys_load_public(&list, error))
        return false;
    uint64_t time;
    for (size_t i = 0; i < list.count; i++) {
        *signer = list.keys[i];
        if (json_string_is(header, "issuer_id", key_issuer_id(signer).text) &&
            clock_parse_timestamp(json_get_string(header, "issued_at"), &time))
            return signer_check_term(&list, signer, time, SIGNER_GOES_ON, error);
    }
    return fail(error, ERROR_KEY, "none of this host's keys signed it");
}

static bool read_machine(struct vault *vault, struct image *machine, struct error *error)
{
    uint64_t size = vault->sizes[SECTION_MACHINE];
    AUTO_FD int memory = memfd_create("rvm-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    uint8_t *bytes = MAP_FAILED;
    if (memory >= 0 && fallocate(memory, 0, 0, (off_t)size) == 0)
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memory, 0);
    if (bytes == MAP_FAILED)
        return fail_errno(error, "cannot get memory for %s", vault->path);
    bool is_read = vault_read(vault, SECTION_MACHINE, bytes, error);
    munmap(bytes, size);
    return is_read && image_seal(machine, fd_take(&memory), size, error);
}

static bool read_record(struct vault *vault, struct buffer *record, struct error *error)
{
    uint64_t size = vault->sizes[SECTION_RECORD];
    if (!vault_read(vault, SECTION_RECORD, buffer_reserve(record, size), error))
        return false;
    buffer_commit(record, size);
    return true;
}

bool snapshot_file_read(const char *path, struct snapshot *snapshot, struct log_position *log,
                        struct error *error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    AUTO_VAULT struct vault vault = {0};
    struct public_key signer;
    struct digest digest;
    if (!vault_open(&vault, fd, path, &snapshot_vault, error))
        return false;
    if (!find_signer(vault.header, &signer, error))
        return fail_within(error, "%s", path);
    if (!read_record(&vault, &snapshot->record, error) ||
        !read_machine(&vault, &snapshot->machine, error) ||
        !vault_finish(&vault, &signer, &digest, error) || !snapshot_open(snapshot, error))
        return false;
    return (json_string_is(vault.header, "artifact", digest_name(&snapshot->artifact).text) &&
            json_string_is(vault.header, "snapshot",
                           digest_name(&snapshot->machine.identity).text) &&
            position_parse(json_get(vault.header, "log"), log)) ||
           fail(error, ERROR_VERIFICATION, "%s does not hold the snapshot that it names", path);
}
