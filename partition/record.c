#include "partition/record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/recover.h"
#include "partition/transcript.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define DRAFT_SUFFIX ".draft"
#define MAX_SIZE MIB
#define READ_FLAGS (O_NOFOLLOW | O_CLOEXEC)
#define OPEN_FLAGS (READ_FLAGS | O_RDWR | O_APPEND)

static struct run_file file_of(const struct record *record)
{
    return run_file(record->id.text, RUN_RECORD_SUFFIX);
}

void record_release(struct record *record)
{
    fd_release(&record->folder);
    fd_release(&record->fd);
    json_release(&record->facts);
}

bool record_add(struct record *record, const cJSON *facts, struct error *error)
{
    /* The newline comes first, so that a line that was torn spoils no other. */
    AUTO_BUFFER struct buffer line = {0};
    buffer_put_u8(&line, '\n');
    json_put_compact(&line, facts);
    return file_write_fd(record->fd, "the partition's record", buffer_span(&line), error);
}

/* flock's lock says that the supervisor lives. Only the other kind says which process it is. */
static bool lock(int fd)
{
    if (flock(fd, LOCK_EX) < 0)
        return false;
    /* It fails on NFS, where the two are one. */
    fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    return true;
}

bool record_create(struct record *record, const struct partition_id *id, const char *evidence,
                   const cJSON *facts, struct error *error)
{
    *record = (struct record){.id = *id, .folder = run_folder_make(error), .fd = -1};
    if (record->folder < 0)
        return false;
    AUTO_JSON cJSON *first = json_copy_object(facts);
    json_add_integer(first, "version", RECORD_VERSION);
    json_add_bytes(first, "evidence", span_of_string(evidence));

    struct run_file draft = run_file(id->text, DRAFT_SUFFIX);
    record->fd =
        openat(record->folder, draft.text, OPEN_FLAGS | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    bool made = (record->fd >= 0 && lock(record->fd)) ||
                fail_errno(error, "cannot make the partition's record");
    made = made && record_add(record, first, error) &&
           (renameat(record->folder, draft.text, record->folder, file_of(record).text) == 0 ||
            fail_errno(error, "cannot name the partition's record"));
    if (!made) {
        unlinkat(record->folder, draft.text, 0);
        record_release(record);
    }
    return made;
}

static bool read_facts(struct record *record, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    INVARIANT(lseek(record->fd, 0, SEEK_SET) == 0);
    if (!file_read_fd(record->fd, file_of(record).text, MAX_SIZE, &text, error))
        return false;
    json_release(&record->facts);
    record->facts = json_new_object();
    for (struct reader lines = reader_of(buffer_span(&text)); !reader_done(&lines);) {
        struct error torn;
        AUTO_JSON cJSON *line = json_parse(reader_until(&lines, '\n'), &torn);
        json_merge(record->facts, line);
    }
    json_add_string(record->facts, "partition", record->id.text);
    uint64_t version;
    return !json_get_u64(record->facts, "version", &version) || version == RECORD_VERSION ||
           fail(error, ERROR_CONFIG,
                "the record of %s is of version %" PRIu64 "; use the rvm that started it",
                record->id.text, version);
}

bool record_open(struct record *record, const struct partition_id *id, struct error *error)
{
    *record = (struct record){.id = *id, .folder = run_folder_open(error), .fd = -1};
    if (record->folder < 0)
        return false;
    record->fd = openat(record->folder, file_of(record).text, OPEN_FLAGS);
    if (record->fd < 0 && (errno == EROFS || errno == EACCES))
        record->fd = openat(record->folder, file_of(record).text, READ_FLAGS);
    if (record->fd >= 0)
        return read_facts(record, error);
    if (errno != ENOENT)
        return fail_errno(error, "cannot open the record of %s", id->text);
    error_set(error, ERROR_NOT_FOUND,
              "there is no record of the partition %s: it is gone, or an older rvm started it",
              id->text);
    error->system_code = ESRCH;
    return false;
}

bool record_find(struct record *record, const char *who, struct error *error)
{
    struct partition_id id;
    return run_folder_find(who, &id, error) && record_open(record, &id, error);
}

bool record_is_live(const struct record *record)
{
    return flock(record->fd, LOCK_SH | LOCK_NB) < 0;
}

pid_t record_supervisor(const struct record *record)
{
    struct flock held = {.l_type = F_RDLCK};
    return fcntl(record->fd, F_GETLK, &held) == 0 && held.l_type != F_UNLCK ? held.l_pid : 0;
}

void record_await(const struct record *record)
{
    TEMP_FAILURE_RETRY(flock(record->fd, LOCK_SH));
}

/* The log's exit receipt, or NULL. */
static cJSON *close_log(const struct record *record, struct error *error)
{
    AUTO_BUFFER struct buffer folder = {0};
    const char *escaped = json_get_string(record->facts, "evidence");
    if (!escaped || !text_unescape(span_of_string(escaped), &folder)) {
        error_set(error, ERROR_NOT_FOUND, "the record of %s does not say where its log is",
                  record->id.text);
        return NULL;
    }
    cJSON *exit = recover_log(buffer_string(&folder), record->id.text, error);
    if (!exit)
        error_prefix(error, "the supervisor of %s died, and the log in %s cannot be closed",
                     record->id.text, buffer_string(&folder));
    return exit;
}

bool record_settle(struct record *record, struct error *error)
{
    bool readable = read_facts(record, error);
    if (readable && json_get(record->facts, "status"))
        return true;
    AUTO_JSON cJSON *exit = readable ? close_log(record, error) : NULL;
    uint64_t code;
    AUTO_JSON cJSON *end = json_new_object();
    json_add_string(end, "status", json_get_string(exit, "status") ?: WITNESS_INTERRUPTED);
    json_add_string(end, "reason", json_get_string(exit, "reason"));
    json_add_u64(end, "exit_code",
                 json_get_u64(exit, "exit_code", &code) ? code : WITNESS_EXIT_FAILED);
    json_add_string(end, "ended_at",
                    json_get_string(exit, "issued_at") ?: clock_timestamp(clock_wall()).text);
    json_merge(record->facts, end);
    /* After any other failure the record stays as it is, so that the next command tries again. */
    return (exit || error->system_code == ENODATA) && record_add(record, end, error);
}

bool record_remove(struct record *record, struct error *error)
{
    run_folder_forget(record->folder, record->id.text, json_get_string(record->facts, "name"));
    return transcript_remove(record->folder, record->id.text, error) &&
           (unlinkat(record->folder, file_of(record).text, 0) == 0 || errno == ENOENT ||
            fail_errno(error, "cannot remove the record of %s", record->id.text));
}
