#include "attest/signed_lines.h"

#include <stdatomic.h>

#include "attest/folder.h"
#include "attest/receipt.h"
#include "support/thread.h"

#define BATCH_BYTES (512 * KIB)
#define BATCH_LINES 1024
#define MOST_THREADS 64
/* Fewer are checked sooner than a thread starts. */
#define LINES_A_THREAD 16

struct batch {
    const struct key_list *keys;
    signed_visitor *visit;
    void *context;
    uint64_t visited;
    bool refused; /* the line after those is at fault */

    struct buffer text;
    size_t count;
    size_t ends[BATCH_LINES];
    struct signed_line lines[BATCH_LINES];
    atomic_size_t next;
};

static void *verify_some(void *argument)
{
    struct batch *batch = argument;
    for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < batch->count;) {
        struct error told_later;
        struct signed_line *line = &batch->lines[i];
        size_t start = i ? batch->ends[i - 1] : 0;
        INVARIANT(
            span_slice(buffer_span(&batch->text), start, batch->ends[i] - start, &line->text));
        line->payload = receipt_verify(line->text, batch->keys, &line->signer, &told_later);
    }
    return NULL;
}

static void verify_all(struct batch *batch)
{
    pthread_t helpers[MOST_THREADS];
    size_t wanted =
        size_min(size_min(thread_count_cores() - 1, MOST_THREADS), batch->count / LINES_A_THREAD);
    size_t started = 0;
    atomic_store(&batch->next, 0);
    while (started < wanted && thread_start(&helpers[started], verify_some, batch))
        started++;
    verify_some(batch);
    while (started > 0)
        INVARIANT(pthread_join(helpers[--started], NULL) == 0);
}

static bool finish(struct batch *batch, struct error *error)
{
    verify_all(batch);
    for (size_t i = 0; i < batch->count; i++) {
        struct signed_line *line = &batch->lines[i];
        /* The threads keep no errors, so the first bad line is checked again for its own. */
        if (!batch->refused && !line->payload)
            line->payload = receipt_verify(line->text, batch->keys, &line->signer, error);
        batch->refused =
            batch->refused || !line->payload || !batch->visit(batch->context, line, error);
        batch->visited += !batch->refused;
        json_release(&line->payload);
    }
    batch->count = 0;
    buffer_truncate(&batch->text, 0);
    return !batch->refused;
}

static bool gather(void *context, struct span line, struct error *error)
{
    struct batch *batch = context;
    buffer_put(&batch->text, line);
    batch->ends[batch->count++] = batch->text.length;
    return (batch->count < BATCH_LINES && batch->text.length < BATCH_BYTES) || finish(batch, error);
}

bool signed_lines_each(const char *folder, const struct key_list *keys, signed_visitor *visit,
                       void *context, uint64_t *number, struct error *error)
{
    AUTO_FREE struct batch *batch = memory_new(1, sizeof *batch);
    batch->keys = keys;
    batch->visit = visit;
    batch->context = context;
    /* A fault among the last lines comes before whatever ended the reading. */
    bool whole = folder_each_line(folder, gather, batch, number, error);
    bool sound = finish(batch, error);
    if (!sound)
        *number = batch->visited + 1;
    buffer_release(&batch->text);
    return whole && sound;
}
