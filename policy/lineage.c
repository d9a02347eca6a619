#include "policy/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "attest/syncer.h"
#include "policy/ledger.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/home.h"

/* A budget is the magic, the version, then two numbers for each period of each quota. */
#define MAGIC "rvmquota"
#define BUDGET_VERSION 1
#define BUDGET_SIZE (sizeof MAGIC - 1 + sizeof(uint32_t) + sizeof(struct quota_uses))
#define LINEAGES LEDGER_FOLDER "/lineages"

_Static_assert(BUDGET_SIZE <= 512, "one sector holds it, so a power cut cannot tear it");
_Static_assert(QUOTA_COUNT == 9 && PERIOD_COUNT == 3, "another quota needs another version");

/* A budget outlasts the host's boot, so it gives the ends of periods by the calendar. */
static uint64_t change_clock(uint64_t end, uint64_t from_now, uint64_t to_now)
{
    if (end == UINT64_MAX)
        return end;
    return end > from_now ? to_now + (end - from_now) : 0;
}

static void put_budget(struct buffer *out, const struct quota_uses *uses)
{
    uint64_t now = clock_monotonic();
    uint64_t wall = clock_wall();
    buffer_put_string(out, MAGIC);
    buffer_put_u32(out, BUDGET_VERSION);
    for (size_t quota = 0; quota < QUOTA_COUNT; quota++) {
        for (size_t period = 0; period < PERIOD_COUNT; period++) {
            buffer_put_u64(out, uses->of[quota][period].used);
            buffer_put_u64(out, change_clock(uses->of[quota][period].period_end, now, wall));
        }
    }
}

static bool read_budget(struct lineage *lineage, struct error *error)
{
    uint8_t bytes[BUDGET_SIZE + 1];
    ssize_t length = pread(lineage->fd, bytes, sizeof bytes, 0);
    if (length < 0)
        return fail_errno(error, "cannot read %s", lineage->path);
    uint64_t now = clock_monotonic();
    uint64_t wall = clock_wall();
    struct reader reader = reader_of(span_of(bytes, (size_t)length));
    bool is_ours = reader_accept(&reader, MAGIC) && reader_u32(&reader) == BUDGET_VERSION;
    for (size_t quota = 0; quota < QUOTA_COUNT; quota++) {
        for (size_t period = 0; period < PERIOD_COUNT; period++) {
            struct quota_use *use = &lineage->pool.uses.of[quota][period];
            use->used = reader_u64(&reader);
            use->period_end = change_clock(reader_u64(&reader), wall, now);
        }
    }
    return (is_ours && reader_done(&reader)) ||
           fail(error, ERROR_VERIFICATION, "the budget %s is damaged, or a later rvm wrote it",
                lineage->path);
}

static void fail_closed(struct lineage *lineage, const struct error *error)
{
    lineage->failed = true;
    memset(&lineage->pool.uses, UINT8_MAX, sizeof lineage->pool.uses);
    if (lineage->on_failure)
        lineage->on_failure(lineage, error);
}

void lineage_let_go(struct lineage *lineage)
{
    if (TAKE(lineage->locked))
        flock(lineage->fd, LOCK_UN);
}

static void on_turn_over(struct timer *timer)
{
    lineage_let_go(CONTAINER_OF(timer, struct lineage, unlock));
}

static bool lock_and_read(struct lineage *lineage, struct error *error)
{
    if (TEMP_FAILURE_RETRY(flock(lineage->fd, LOCK_EX)) < 0)
        return fail_errno(error, "cannot lock %s", lineage->path);
    lineage->locked = true;
    loop_arm(lineage->loop, &lineage->unlock, 0);
    return read_budget(lineage, error);
}

static bool check_synced(const struct lineage *lineage, struct error *error)
{
    errno = syncer_failure(lineage->syncer);
    return !errno || fail_errno(error, "cannot sync %s", lineage->path);
}

static bool write_budget(struct lineage *lineage, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    put_budget(&bytes, &lineage->pool.uses);
    errno = ENOSPC;
    if (pwrite(lineage->fd, bytes.data, bytes.length, 0) != (ssize_t)bytes.length)
        return fail_errno(error, "cannot write %s", lineage->path);
    syncer_schedule(lineage->syncer);
    return check_synced(lineage, error);
}

static void store(struct quota_pool *pool)
{
    struct lineage *lineage = CONTAINER_OF(pool, struct lineage, pool);
    struct error error;
    if (!lineage->failed && !write_budget(lineage, &error))
        fail_closed(lineage, &error);
}

static void hold(struct quota_pool *pool)
{
    struct lineage *lineage = CONTAINER_OF(pool, struct lineage, pool);
    struct error error;
    if (lineage->locked || lineage->failed)
        return;
    if (!lock_and_read(lineage, &error))
        fail_closed(lineage, &error);
    /* A calendar that has stepped back would draw each period out by as much. */
    else if (quota_uses_cap_periods(&pool->uses, clock_monotonic()))
        store(pool);
}

void lineage_release(struct lineage *lineage)
{
    if (!lineage->path)
        return;
    lineage_let_go(lineage);
    loop_disarm(lineage->loop, &lineage->unlock);
    syncer_release(&lineage->syncer);
    fd_release(&lineage->fd);
    memory_release(&lineage->path);
}

static char *path_of(const struct partition_id *id, struct error *error)
{
    AUTO_FREE char *name = string_format(LINEAGES "/%s", id->text);
    return home_path(name, error);
}

bool lineage_join(struct lineage *lineage, const struct partition_id *id, struct quotas *quotas,
                  struct loop *loop, struct error *error)
{
    lineage_release(lineage);
    lineage->loop = loop;
    lineage->unlock.expired = on_turn_over;
    lineage->pool = (struct quota_pool){.hold = hold, .store = store};
    lineage->path = path_of(id, error);
    if (!lineage->path)
        return false;
    lineage->fd = open(lineage->path, O_RDWR | O_CLOEXEC);
    if (lineage->fd < 0)
        return fail_errno(error, "cannot open the lineage's budget %s", lineage->path);
    bool is_sound = lock_and_read(lineage, error);
    lineage_let_go(lineage);
    if (!is_sound)
        return false;
    lineage->syncer = syncer_new(lineage->fd);
    lineage->id = *id;
    quotas->pool = &lineage->pool;
    return true;
}

bool lineage_found(struct lineage *lineage, const struct partition_id *id, struct quotas *quotas,
                   struct loop *loop, struct error *error)
{
    if (lineage->id.text[0]) {
        syncer_wait(lineage->syncer, false);
        return check_synced(lineage, error);
    }
    AUTO_FREE char *folder = home_path(LINEAGES, error);
    AUTO_FREE char *path = path_of(id, error);
    AUTO_BUFFER struct buffer bytes = {0};
    put_budget(&bytes, &quotas->uses);
    return folder && path && file_make_lasting_folders(folder, 0700, error) &&
           file_publish(path, buffer_span(&bytes), 0600, FILE_REPLACE_EXISTING, error) &&
           lineage_join(lineage, id, quotas, loop, error);
}
