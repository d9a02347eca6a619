/*
 * Lines are read a batch at a time. Each thread takes a short run of them, checks their signatures,
 * and visits them itself when their turn comes, so a receipt's tree never leaves one core's cache.
 */
#include "attest/signed_lines.h"

#include <stdatomic.h>

#include "attest/folder.h"
#include "attest/receipt.h"
#include "support/cores.h"
#include "support/thread.h"

#define BATCH_BYTES (2 * MIB)
#define BATCH_LINES 2048
#define RUN_LINES 16
/* So that a slower core does not set the pace of the others. */
#define RUNS_AHEAD 8
#define MOST_THREADS 16

struct run {
    size_t first;
    size_t count;
    struct signed_line lines[RUN_LINES];
};

struct reading {
    const struct key_list *keys;
    signed_visitor *visit;
    void *context;
    struct error *error;
    struct public_key signer; /* of the first line: the one key that is tried out of turn */

    struct buffer text;
    size_t count;
    size_t ends[BATCH_LINES];
    atomic_size_t taken;

    pthread_mutex_t lock;
    pthread_cond_t turned;
    size_t turn; /* the batch's first line that has not had its turn */
    uint64_t visited;
    bool refused; /* the line after those is at fault */
};

static struct span text_of(const struct reading *reading, size_t index)
{
    struct span text;
    size_t start = index ? reading->ends[index - 1] : 0;
    INVARIANT(span_slice(buffer_span(&reading->text), start, reading->ends[index] - start, &text));
    return text;
}

/* A line with no payload yet is checked here, under every key, and so gets its own error. */
static void visit_line(struct reading *reading, struct signed_line *line)
{
    if (reading->refused)
        return;
    if (!line->payload)
        line->payload = receipt_verify(line->text, reading->keys, &line->signer, reading->error);
    reading->refused = !line->payload || !reading->visit(reading->context, line, reading->error);
    reading->visited += !reading->refused;
}

static bool check_next_run(struct reading *reading, struct run *run)
{
    run->first = atomic_fetch_add(&reading->taken, RUN_LINES);
    if (run->first >= reading->count)
        return false;
    run->count = size_min(reading->count - run->first, RUN_LINES);
    for (size_t i = 0; i < run->count; i++) {
        struct error told_later;
        struct signed_line *line = &run->lines[i];
        line->text = text_of(reading, run->first + i);
        line->payload =
            receipt_verify(line->text, KEY_LIST_OF(&reading->signer), &line->signer, &told_later);
    }
    return true;
}

/* Unless it may `wait`, false if the run's turn has not come. */
static bool visit_in_turn(struct reading *reading, struct run *run, bool wait)
{
    pthread_mutex_lock(&reading->lock);
    while (wait && reading->turn != run->first)
        pthread_cond_wait(&reading->turned, &reading->lock);
    size_t count = reading->turn == run->first ? run->count : 0;
    for (size_t i = 0; i < count; i++)
        visit_line(reading, &run->lines[i]);
    reading->turn += count;
    pthread_mutex_unlock(&reading->lock);
    pthread_cond_broadcast(&reading->turned);
    for (size_t i = 0; i < count; i++)
        json_release(&run->lines[i].payload);
    return count > 0;
}

static void *work(void *argument)
{
    struct reading *reading = argument;
    struct run runs[RUNS_AHEAD];
    size_t checked = 0;
    size_t visited = 0;
    for (bool more = true; more;) {
        more = check_next_run(reading, &runs[checked % RUNS_AHEAD]);
        checked += more;
        while (visited < checked && visit_in_turn(reading, &runs[visited % RUNS_AHEAD],
                                                  !more || checked - visited == RUNS_AHEAD))
            visited++;
    }
    return NULL;
}

static bool finish_batch(struct reading *reading)
{
    pthread_t helpers[MOST_THREADS];
    size_t wanted = size_min(size_min(cores_count() - 1, MOST_THREADS), reading->count / RUN_LINES);
    size_t started = 0;
    while (started < wanted && thread_start(&helpers[started], work, reading))
        started++;
    work(reading);
    while (started > 0)
        INVARIANT(pthread_join(helpers[--started], NULL) == 0);

    reading->count = reading->turn = 0;
    atomic_store(&reading->taken, 0);
    buffer_truncate(&reading->text, 0);
    return !reading->refused;
}

static bool gather(void *context, struct span text, struct error *error)
{
    struct reading *reading = context;
    INVARIANT(error == reading->error);
    if (reading->visited == 0) {
        struct signed_line line = {.text = text};
        visit_line(reading, &line);
        reading->signer = line.signer;
        json_release(&line.payload);
        return !reading->refused;
    }
    buffer_put(&reading->text, text);
    reading->ends[reading->count++] = reading->text.length;
    return (reading->count < BATCH_LINES && reading->text.length < BATCH_BYTES) ||
           finish_batch(reading);
}

bool signed_lines_each(const char *folder, const struct key_list *keys, signed_visitor *visit,
                       void *context, uint64_t *number, struct error *error)
{
    struct reading reading = {
        .keys = keys,
        .visit = visit,
        .context = context,
        .error = error,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turned = PTHREAD_COND_INITIALIZER,
    };
    /* A fault among the last lines comes before whatever ended the reading. */
    bool whole = folder_each_line(folder, gather, &reading, number, error);
    if (!finish_batch(&reading))
        *number = reading.visited + 1;
    buffer_release(&reading.text);
    return whole && !reading.refused;
}
