#include "broker/feed.h"

#include <errno.h>
#include <poll.h>

#include "broker/state.h"
#include "crypto/base64.h"
#include "support/clock.h"

#define HIGH_WATER (256 * KIB)
/* Work that is under way still adds decisions to a full feed, but never nearly this many. */
#define MAX_BACKLOG (32 * MIB)
#define PATIENCE (5 * SECOND)

bool feed_is_full(const struct feed *feed)
{
    return feed && feed->backlog.length >= HIGH_WATER;
}

static void write_backlog(struct feed *feed)
{
    struct reader rest = reader_of(buffer_span(&feed->backlog));
    while (!reader_done(&rest) && !feed->failure) {
        ssize_t count = stream_write(&feed->stream, rest.rest);
        if (count >= 0)
            reader_take(&rest, (size_t)count);
        else if (errno == EAGAIN)
            break;
        else
            feed->failure = errno;
    }
    size_t done = feed->backlog.length - (feed->failure ? 0 : rest.rest.length);
    if (done > 0)
        buffer_drop_front(&feed->backlog, done);
}

static bool check_written(const struct feed *feed, struct error *error)
{
    errno = feed->failure;
    return !feed->failure || fail_errno(error, "cannot write the events to standard output");
}

/* A reader that has gone is no fault of the host's: the agent learns of it as from a pipe. */
static bool await_reader(struct feed *feed, struct error *error)
{
    if (feed->failure != EPIPE && !check_written(feed, error))
        return false;
    if (feed->backlog.length > MAX_BACKLOG)
        return fail(error, ERROR_IO, "the reader of --events is %zu MiB behind; read them sooner",
                    MAX_BACKLOG / MIB);
    return loop_watch(feed->broker->loop, &feed->stream.watch, feed->backlog.length ? EPOLLOUT : 0,
                      error);
}

static void flush(struct feed *feed)
{
    bool was_full = feed_is_full(feed);
    write_backlog(feed);
    struct broker *broker = feed->broker;
    if (!broker)
        return;
    struct error error;
    if (!await_reader(feed, &error))
        broker_fail(broker, &error);
    if (was_full && !feed_is_full(feed)) {
        for (struct connection *each = broker->connections; each; each = each->next)
            connection_wake(each);
    }
}

static void reader_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    flush(CONTAINER_OF(watch, struct feed, stream.watch));
}

void feed_open(struct feed *feed, int fd)
{
    *feed = (struct feed){0};
    stream_open(&feed->stream, fd, reader_ready);
}

void feed_release(struct feed *feed)
{
    INVARIANT(!feed->broker);
    stream_close(&feed->stream, NULL);
    buffer_release(&feed->backlog);
}

void feed_attach(struct feed *feed, struct broker *broker)
{
    feed->broker = broker;
}

void feed_detach(struct feed *feed)
{
    if (feed->broker)
        loop_unwatch(feed->broker->loop, &feed->stream.watch);
    feed->broker = NULL;
}

static void put_event(struct feed *feed, const char *event, cJSON *members)
{
    json_add_integer(members, "stream_version", FEED_VERSION);
    json_add_string(members, "event", event);
    json_add_u64(members, "seq", feed->count++);
    INVARIANT(json_put_canonical(&feed->backlog, members));
    buffer_put_u8(&feed->backlog, '\n');
}

void feed_add(struct feed *feed, const char *event, const cJSON *members)
{
    AUTO_JSON cJSON *copy = json_copy_object(members);
    put_event(feed, event, copy);
    flush(feed);
}

void feed_add_output(struct feed *feed, const char *stream, struct span bytes)
{
    for (struct reader rest = reader_of(bytes); !reader_done(&rest);) {
        struct span part = reader_take(&rest, size_min(rest.rest.length, FEED_MAX_CHUNK));
        AUTO_FREE char *data = base64_string(part, BASE64_PADDED);
        AUTO_JSON cJSON *members = json_new_object();
        json_add_string(members, "stream", stream);
        json_add_string(members, "data", data);
        put_event(feed, "chunk", members);
    }
    flush(feed);
}

void feed_add_decision(struct feed *feed, const struct decision_receipt *receipt, uint64_t seq)
{
    AUTO_JSON cJSON *members = witness_describe_decision(receipt);
    json_add_u64(members, "receipt", seq);
    put_event(feed, "decision", members);
    flush(feed);
}

bool feed_drain(struct feed *feed, uint64_t deadline, struct error *error)
{
    while (feed->backlog.length > 0) {
        bool is_late = clock_monotonic() >= deadline;
        struct pollfd reader = {feed->stream.watch.fd, POLLOUT, 0};
        int ready = poll(&reader, 1, (int)((is_late ? PATIENCE : SECOND) / MILLISECOND));
        if (ready == 0 && is_late)
            return fail(error, ERROR_IO,
                        "the reader of --events has stalled, so its last events are dropped; "
                        "'rvm witness show' has the decisions and the result");
        write_backlog(feed);
    }
    return check_written(feed, error);
}
