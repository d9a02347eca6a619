#include "attest/recover.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/audit.h"
#include "attest/log_lock.h"
#include "attest/receipt.h"
#include "attest/witness.h"
#include "crypto/host_key.h"
#include "support/file.h"

/* By the first line, unchecked. A folder may have been emptied and given to another run. */
static bool check_owner(int log, const char *partition, struct error *error)
{
    AUTO_BUFFER struct buffer start = {0};
    size_t room = RECEIPT_MAX_LINE + 1;
    ssize_t count = pread(log, buffer_reserve(&start, room), room, 0);
    if (count < 0)
        return fail_errno(error, "cannot read " WITNESS_RECEIPTS_FILE);
    buffer_commit(&start, (size_t)count);
    struct reader lines = reader_of(buffer_span(&start));
    struct span first = reader_until(&lines, '\n');
    if (first.length == start.length && start.length < room) {
        error_set(error, ERROR_NOT_FOUND, "it has no launch receipt, so the agent never ran");
        error->system_code = ENODATA;
        return false;
    }
    AUTO_JSON cJSON *launch = receipt_peek(first, error);
    return launch && (json_string_is(launch, "partition", partition) ||
                      fail_invalid(error, "it is another partition's"));
}

static bool take_turn(int log, struct error *error)
{
    /* A process that is dying lets go of its files one at a time. */
    if (!log_lock_take(log, LOG_LOCK_RECOVERY) || !log_lock_take(log, LOG_LOCK_RUN))
        return fail_errno(error, "cannot lock " WITNESS_RECEIPTS_FILE);
    log_lock_drop(log, LOG_LOCK_RUN);
    return true;
}

/* An open log may lack its report after a power cut. A closed one that does is invalid. */
static bool check_report_kept(const char *folder, const struct audit *audit, struct error *error)
{
    AUTO_BUFFER struct buffer report = {0};
    if (!json_get(audit->launch, "report_digest"))
        return true;
    return folder_read(folder, WITNESS_REPORT_FILE, REPORT_MAX_SIZE, &report, error) &&
           (report.length > 0 || fail_undecidable(error, WITNESS_REPORT_FILE " is empty"));
}

static cJSON *describe_interruption(int log, uint64_t sound_bytes, struct error *error)
{
    AUTO_BUFFER struct buffer torn = {0};
    INVARIANT(lseek(log, (off_t)sound_bytes, SEEK_SET) >= 0);
    if (!file_read_fd(log, WITNESS_RECEIPTS_FILE, RECEIPT_MAX_LINE, &torn, error))
        return NULL;
    cJSON *details = json_new_object();
    json_add_string(details, "reason", "supervisor_died");
    json_add_u64(details, "torn_bytes", torn.length);
    if (torn.length > 0) {
        struct digest digest = digest_of(buffer_span(&torn));
        json_add_string(details, "torn_sha256", digest_hex(&digest).text);
    }
    return details;
}

/* Returns the members of the exit receipt. */
static cJSON *close_log(const char *folder, int log, struct audit *audit, struct error *error)
{
    AUTO_KEY struct signing_key key = {0};
    AUTO_JSON cJSON *details = describe_interruption(log, audit->head.bytes, error);
    if (!details || !check_report_kept(folder, audit, error) ||
        !host_key_load_issuer(json_get_string(audit->launch, "issuer_id"), &key, error))
        return NULL;
    AUTO_WITNESS struct witness *witness =
        witness_reopen(folder, &key, audit->launch, &audit->head, error);
    if (!witness)
        return NULL;
    if (audit->exit)
        return witness_seal(witness, error) ? TAKE(audit->exit) : NULL;

    struct exit_receipt exit = {WITNESS_INTERRUPTED, WITNESS_EXIT_FAILED, .details = details};
    if (!witness_exit(witness, &exit, error))
        return NULL;
    json_add_string(details, "status", exit.status);
    json_add_integer(details, "exit_code", exit.exit_code);
    return TAKE(details);
}

cJSON *recover_log(const char *folder, const char *partition, struct error *error)
{
    AUTO_FD int log = folder_open(folder, WITNESS_RECEIPTS_FILE, O_RDWR, error);
    AUTO_KEY_LIST struct key_list keys = {0};
    if (log < 0 || !check_owner(log, partition, error) || !take_turn(log, error) ||
        !host_keys_load_public(&keys, error))
        return NULL;
    AUTO_AUDIT struct audit audit = {0};
    if (audit_folder(folder, &(struct audit_options){.keys = &keys}, &audit, error))
        return TAKE(audit.exit);
    return audit.is_open && audit.launch ? close_log(folder, log, &audit, error) : NULL;
}
