/*
 * The journal is taken under the name log.batch.N, where N is the size of the log that it is to
 * follow. So after a crash, the checkpoint alone says whether a batch is in.
 */
#include "attest/host_log/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "attest/folder.h"
#include "attest/host_log/entry.h"
#include "attest/host_log/journal.h"
#include "attest/tlog/appender.h"
#include "crypto/host_key.h"
#include "support/file.h"
#include "support/home.h"
#include "support/listing.h"
#include "support/text.h"

#define HOST_LOG_FOLDER "log"
#define LOCK_FILE "log.lock"
#define BATCH_PREFIX "log.batch."
#define ORIGIN_DIGITS 32

void host_log_release(struct host_log *log)
{
    memory_release(&log->folder);
    memory_release(&log->origin);
    buffer_release(&log->note);
}

char *host_log_origin(const struct public_key *first)
{
    struct digest digest = digest_of(span_of(first->bytes, KEY_SIZE));
    return string_format(HOST_LOG_ORIGIN_PREFIX "%.*s", ORIGIN_DIGITS, digest_hex(&digest).text);
}

static bool read_head(struct host_log *log, const struct host_keys *keys, struct error *error)
{
    log->head = appender_empty_head();
    if (!folder_has(log->folder, TILES_CHECKPOINT_FILE))
        return !folder_has(log->folder, "tile") ||
               fail(error, ERROR_VERIFICATION, "it has tiles and no checkpoint");
    AUTO_KEY_LIST struct key_list signers = {0};
    host_keys_list(keys, &signers);
    struct checkpoint_note note;
    if (!folder_read(log->folder, TILES_CHECKPOINT_FILE, CHECKPOINT_MAX_SIZE, &log->note, error))
        return false;
    if (!checkpoint_parse(buffer_span(&log->note), &note, error) ||
        !checkpoint_find_signer(&note, &signers, &log->signer, error))
        return fail_within(error, "its checkpoint");
    log->head = note.head;
    return true;
}

/* What is not an entry is what a full disk or a power cut left of one. */
static bool add_line(void *appender, struct span line, struct error *error)
{
    struct error torn;
    AUTO_JSON cJSON *entry = json_parse(line, &torn);
    return !entry || appender_add(appender, line, error);
}

/* With no `batch`, signs the head as it is. */
static bool append(struct host_log *log, const char *home, const char *batch,
                   const struct signing_key *key, struct error *error)
{
    AUTO_APPENDER struct appender appender = {0};
    uint64_t line;
    if (!appender_open(&appender, log->folder, &log->head, error))
        return false;
    if (batch && !folder_each_line_of(home, batch, add_line, &appender, &line, error) &&
        !(error->kind == ERROR_NOT_FOUND && error->system_code == 0))
        return false;
    buffer_truncate(&log->note, 0);
    if (!appender_commit(&appender, log->origin, key, &log->note, error))
        return false;
    log->head = appender.tiles.head;
    log->signer = key->public_key;
    return true;
}

static bool add_batch(struct host_log *log, const char *home, const struct signing_key *key,
                      struct error *error)
{
    AUTO_FREE char *name = string_format(BATCH_PREFIX "%" PRIu64, log->head.size);
    AUTO_FREE char *path = string_format("%s/%s", home, name);
    if (!journal_take(path, error))
        return false;
    return !folder_has(home, name) ||
           (append(log, home, name, key, error) &&
            (unlink(path) == 0 || fail_errno(error, "cannot remove %s", path)));
}

/* Removes the batches that are in, and says whether one was left that is not. */
static bool tidy(const struct host_log *log, const char *home, bool *unfinished,
                 struct error *error)
{
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, AT_FDCWD, home, home, error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        struct reader name = reader_of(span_of_string(listing.entries[i]->d_name));
        uint64_t size;
        if (!reader_accept(&name, BATCH_PREFIX) || !text_parse_u64(name.rest, &size))
            continue;
        AUTO_FREE char *path = string_format("%s/%s", home, listing.entries[i]->d_name);
        *unfinished |= size == log->head.size;
        if (size < log->head.size)
            unlink(path);
    }
    return true;
}

bool host_log_publish(struct host_log *log, struct error *error)
{
    AUTO_HOST_KEYS struct host_keys keys = {0};
    AUTO_FREE char *home = host_keys_load(&keys, error) ? home_path("", error) : NULL;
    if (!home)
        return false;
    AUTO_FD int lock = home_lock(LOCK_FILE, error);
    if (lock < 0)
        return false;
    log->folder = home_path(HOST_LOG_FOLDER, error);
    log->origin = host_log_origin(&keys.items[keys.count - 1].key.public_key);

    /* The head is signed first, so that no crash leaves a new log with tiles and none. */
    const struct signing_key *key = &keys.items[0].key;
    bool unfinished = false;
    return (read_head(log, &keys, error) &&
            (key_equal(&log->signer, &key->public_key) || append(log, home, NULL, key, error)) &&
            tidy(log, home, &unfinished, error) &&
            (!unfinished || add_batch(log, home, key, error)) &&
            add_batch(log, home, key, error)) ||
           fail_within(error, "this host's log, %s", log->folder);
}

bool host_log_is_own(const char *folder)
{
    struct error error;
    AUTO_FREE char *home = home_path("", &error);
    AUTO_FREE char *real_home = home ? realpath(home, NULL) : NULL;
    AUTO_FREE char *place = realpath(folder, NULL) ?: string_copy(folder);
    AUTO_FREE char *parent = file_folder_of(place);
    AUTO_FREE char *real_parent = realpath(parent, NULL);
    return real_home && real_parent && !strcmp(real_home, real_parent) &&
           !strcmp(basename(place), HOST_LOG_FOLDER);
}
