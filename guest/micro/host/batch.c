#include "guest/micro/host/batch.h"

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"

/* About half of the host's window, so that one batch can fill while the last is passed on. */
#define BATCH_PAGES VSOCK_MAX_RUNS
#define BATCH_SIZE (BATCH_PAGES * PAGE_BYTES)
#define CLOSE_SUCCESSION (200 * MICROSECOND)
#define LONGEST_DELAY MILLISECOND

static struct connection *owner; /* the last to be written to; NULL after a flush */
static uint64_t written_at;
static uint8_t *pages[BATCH_PAGES];
static size_t waiting;

static void on_delay(struct timer *timer)
{
    (void)timer;
    batch_flush();
}

static struct timer delay = {.expired = on_delay};

static void send_waiting(void)
{
    struct io_piece runs[BATCH_PAGES];
    size_t count = 0;
    for (; waiting > 0; count++) {
        runs[count] = (struct io_piece){(uintptr_t)pages[count], min_of(waiting, PAGE_BYTES)};
        waiting -= runs[count].length;
    }
    if (count) {
        timer_disarm(&delay);
        vsock_send(owner, runs, count);
    }
}

void batch_flush(void)
{
    send_waiting();
    owner = NULL;
}

long batch_room(const struct connection *connection)
{
    long room = vsock_room(connection);
    return room > 0 && connection == owner ? room - (long)waiting : room;
}

static bool has_pages(void)
{
    if (!pages[0] && frames_can_spare(BATCH_PAGES)) {
        for (size_t i = 0; i < BATCH_PAGES; i++)
            pages[i] = frame_pointer(heap_take_frames(1));
    }
    return pages[0];
}

static long add_to_batch(struct io *io)
{
    size_t limit = min_of(BATCH_SIZE, waiting + (size_t)batch_room(owner));
    long total = 0;
    while (io->left && waiting < limit) {
        size_t offset = waiting % PAGE_BYTES;
        long count = io_get(io, pages[waiting / PAGE_BYTES] + offset,
                            min_of(PAGE_BYTES - offset, limit - waiting));
        if (count < 0) {
            total = total ?: count;
            break;
        }
        waiting += (size_t)count;
        total += count;
    }
    if (waiting == limit)
        send_waiting();
    else if (!timer_is_armed(&delay))
        timer_arm(&delay, time_after(LONGEST_DELAY));
    return total;
}

static long send_in_place(struct io *io)
{
    struct io_piece runs[VSOCK_MAX_RUNS];
    size_t count = COUNT_OF(runs);
    long length = io_gather(io, min_of(BATCH_SIZE, (size_t)batch_room(owner)), runs, &count);
    if (length > 0)
        vsock_send(owner, runs, count);
    return length;
}

long batch_send(struct connection *connection, struct io *io)
{
    bool follows = connection == owner && time_monotonic() - written_at < CLOSE_SUCCESSION;
    if (connection != owner)
        batch_flush();
    owner = connection;
    bool joins = waiting || (follows && io->left < BATCH_SIZE && has_pages());
    long result = joins ? add_to_batch(io) : send_in_place(io);
    written_at = time_monotonic();
    return result;
}
