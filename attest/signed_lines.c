/* Two batches take turns: while threads check the signatures of one, the other is visited. */
#include "attest/signed_lines.h"

#include <stdatomic.h>

#include "attest/folder.h"
#include "attest/receipt.h"
#include "support/thread.h"

#define BATCH_BYTES (256 * KIB)
#define BATCH_LINES 1024
#define MOST_THREADS 64
/* Fewer are checked sooner than a thread starts. */
#define LINES_A_THREAD 16

struct batch {
    struct public_key signer; /* the only key that the threads try */
    struct buffer text;
    size_t count;
    size_t ends[BATCH_LINES];
    struct signed_line lines[BATCH_LINES];

    atomic_size_t next;
    size_t helper_count;
    pthread_t helpers[MOST_THREADS];
};

struct reading {
    const struct key_list *keys;
    signed_visitor *visit;
    void *context;
    uint64_t visited;
    bool refused;             /* the line after those is at fault */
    struct public_key signer; /* of the last of those */

    struct batch batches[2];
    struct batch *filling;
    struct batch *checking;
};

static struct span text_of(const struct batch *batch, size_t index)
{
    struct span text;
    size_t start = index ? batch->ends[index - 1] : 0;
    INVARIANT(span_slice(buffer_span(&batch->text), start, batch->ends[index] - start, &text));
    return text;
}

static void *check_some(void *argument)
{
    struct batch *batch = argument;
    for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < batch->count;) {
        struct error told_later;
        struct signed_line *line = &batch->lines[i];
        line->text = text_of(batch, i);
        line->payload =
            receipt_verify(line->text, KEY_LIST_OF(&batch->signer), &line->signer, &told_later);
    }
    return NULL;
}

static void start_checking(struct batch *batch, const struct public_key *signer)
{
    size_t wanted =
        size_min(size_min(thread_count_cores() - 1, MOST_THREADS), batch->count / LINES_A_THREAD);
    batch->signer = *signer;
    atomic_store(&batch->next, 0);
    while (batch->helper_count < wanted &&
           thread_start(&batch->helpers[batch->helper_count], check_some, batch))
        batch->helper_count++;
}

static void finish_checking(struct batch *batch)
{
    check_some(batch);
    while (batch->helper_count > 0)
        INVARIANT(pthread_join(batch->helpers[--batch->helper_count], NULL) == 0);
}

/* A line with no payload yet is checked here, under every key, and so gets its own error. */
static void visit_line(struct reading *reading, struct signed_line *line, struct error *error)
{
    if (!reading->refused && !line->payload)
        line->payload = receipt_verify(line->text, reading->keys, &line->signer, error);
    reading->refused =
        reading->refused || !line->payload || !reading->visit(reading->context, line, error);
    if (!reading->refused) {
        reading->visited++;
        reading->signer = line->signer;
    }
    json_release(&line->payload);
}

static bool turn(struct reading *reading, struct error *error)
{
    struct batch *checked = reading->checking;
    finish_checking(checked);
    reading->checking = reading->filling;
    reading->filling = checked;
    start_checking(reading->checking, &reading->signer);

    for (size_t i = 0; i < checked->count; i++)
        visit_line(reading, &checked->lines[i], error);
    checked->count = 0;
    buffer_truncate(&checked->text, 0);
    return !reading->refused;
}

static bool gather(void *context, struct span line, struct error *error)
{
    struct reading *reading = context;
    if (reading->visited == 0) {
        visit_line(reading, &(struct signed_line){.text = line}, error);
        return !reading->refused;
    }
    struct batch *batch = reading->filling;
    buffer_put(&batch->text, line);
    batch->ends[batch->count++] = batch->text.length;
    return (batch->count < BATCH_LINES && batch->text.length < BATCH_BYTES) || turn(reading, error);
}

bool signed_lines_each(const char *folder, const struct key_list *keys, signed_visitor *visit,
                       void *context, uint64_t *number, struct error *error)
{
    AUTO_FREE struct reading *reading = memory_new(1, sizeof *reading);
    reading->keys = keys;
    reading->visit = visit;
    reading->context = context;
    reading->filling = &reading->batches[0];
    reading->checking = &reading->batches[1];
    /* A fault among the last lines comes before whatever ended the reading. */
    bool whole = folder_each_line(folder, gather, reading, number, error);
    for (size_t i = 0; i < COUNT_OF(reading->batches); i++)
        turn(reading, error);
    for (size_t i = 0; i < COUNT_OF(reading->batches); i++)
        buffer_release(&reading->batches[i].text);
    if (reading->refused)
        *number = reading->visited + 1;
    return whole && !reading->refused;
}
