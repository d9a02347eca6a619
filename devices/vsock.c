#include "devices/vsock.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "devices/vsock_answer.h"
#include "devices/vsock_packets.h"
#include "guest/abi/channel.h"
#include "support/clock.h"

#define POLL_BATCH 64
#define FIRST_ASK_INTERVAL MILLISECOND
#define LAST_ASK_INTERVAL (128 * MILLISECOND)

static const struct virtio_vsock_config config = {.guest_cid = CHANNEL_GUEST_CID};

static void end_stream(struct vsock *vsock, struct vsock_stream *stream)
{
    /* Closing is not enough: the supervisor may not have closed its copy of this end yet. */
    if (stream->events)
        INVARIANT(epoll_ctl(vsock->epoll, EPOLL_CTL_DEL, stream->socket, NULL) == 0);
    vsock_stream_free(stream);
}

static void end_finished_streams(struct vsock *vsock)
{
    size_t kept = 0;
    for (size_t i = 0; i < vsock->stream_count; i++) {
        struct vsock_stream *stream = vsock->streams[i];
        if (stream->detached && stream->backlog.length == 0)
            end_stream(vsock, stream);
        else
            vsock->streams[kept++] = stream;
    }
    vsock->stream_count = kept;
}

static void hand_out_spares(struct vsock *vsock)
{
    for (size_t i = 0; i < vsock->stream_count && vsock->spare_count > 0; i++) {
        if (vsock->streams[i]->socket >= 0)
            continue;
        vsock->streams[i]->socket = vsock->spares[0];
        memmove(vsock->spares, vsock->spares + 1, --vsock->spare_count * sizeof(int));
        vsock->spares_taken++;
    }
}

/* Edge-triggered, so that a stream which is out of credit or buffers wakes nobody. */
static bool watch_stream(struct vsock *vsock, struct vsock_stream *stream, struct error *error)
{
    struct epoll_event wanted = {
        .events = EPOLLET | EPOLLIN | (stream->backlog.length > 0 ? EPOLLOUT : 0),
        .data.ptr = stream,
    };
    if (stream->socket < 0 || wanted.events == stream->events)
        return true;
    int operation = stream->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(vsock->epoll, operation, stream->socket, &wanted) < 0)
        return fail_errno(error, "cannot watch a connection's socket");
    stream->events = wanted.events;
    return true;
}

static bool ask_again_after(struct vsock *vsock, uint64_t interval, struct error *error)
{
    vsock->ask_interval = interval;
    struct itimerspec when = {.it_value.tv_nsec = (long)interval};
    return timerfd_settime(vsock->timer, 0, &when, NULL) == 0 ||
           fail_errno(error, "cannot set the vsock device's timer");
}

static bool watch_streams(struct vsock *vsock, struct error *error)
{
    bool awaits_credit = false;
    for (size_t i = 0; i < vsock->stream_count; i++) {
        if (!watch_stream(vsock, vsock->streams[i], error))
            return false;
        awaits_credit |= vsock_stream_awaits_credit(vsock->streams[i]);
    }
    if (awaits_credit == (vsock->ask_interval != 0))
        return true;
    return ask_again_after(vsock, awaits_credit ? FIRST_ASK_INTERVAL : 0, error);
}

static bool serve(struct virtio_device *device, struct error *error)
{
    struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
    if (!device->running)
        return true;
    /* All that was offered before this call. What comes meanwhile has a notification of its own. */
    size_t allowance = device->queues[VSOCK_TX].size;
    bool stalled;
    do {
        if (!vsock_packets_take(vsock, &allowance, error))
            return false;
        vsock_answer_await(vsock);
        stalled = vsock->reset_count == VSOCK_MAX_RESETS;
        end_finished_streams(vsock);
        hand_out_spares(vsock);
        if (!vsock_packets_give(vsock, error))
            return false;
    } while (stalled && vsock->reset_count < VSOCK_MAX_RESETS);
    return watch_streams(vsock, error);
}

static void reset(struct virtio_device *device)
{
    struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
    while (vsock->stream_count > 0)
        end_stream(vsock, vsock->streams[--vsock->stream_count]);
    vsock->reset_count = 0;
    vsock->lost_count = 0;
    vsock->awaited = NULL;
}

bool vsock_open(struct vsock *vsock, struct error *error)
{
    *vsock = (struct vsock){
        .device.id = VIRTIO_ID_VSOCK,
        .device.config = span_of(&config, sizeof config),
        .device.queue_count = VSOCK_QUEUE_COUNT,
        .device.serve = serve,
        .device.reset = reset,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
    };
    struct epoll_event wanted = {.events = EPOLLET | EPOLLIN, .data.ptr = NULL};
    if (vsock->epoll < 0 || vsock->timer < 0 ||
        epoll_ctl(vsock->epoll, EPOLL_CTL_ADD, vsock->timer, &wanted) < 0)
        return fail_errno(error, "cannot make the vsock device");
    return true;
}

void vsock_close(struct vsock *vsock)
{
    reset(&vsock->device);
    while (vsock->spare_count > 0)
        fd_release(&vsock->spares[--vsock->spare_count]);
    fd_release(&vsock->timer);
    fd_release(&vsock->epoll);
}

bool vsock_add_spare(struct vsock *vsock, int socket, struct error *error)
{
    if (vsock->spare_count == VSOCK_MAX_SPARES) {
        fd_release(&socket);
        return fail(error, ERROR_INTERNAL, "more than %d sockets are spare", VSOCK_MAX_SPARES);
    }
    vsock->spares[vsock->spare_count++] = socket;
    return serve(&vsock->device, error);
}

/* The last answer may have come before the guest read anything. */
static bool ask_again(struct vsock *vsock, struct error *error)
{
    for (size_t i = 0; i < vsock->stream_count; i++)
        vsock->streams[i]->asked = false;
    return ask_again_after(vsock, size_min(2 * vsock->ask_interval, LAST_ASK_INTERVAL), error);
}

static bool note_socket(struct vsock_stream *stream, uint32_t events, struct error *error)
{
    stream->readable |= (events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0;
    stream->hung_up |= (events & EPOLLHUP) != 0;
    return vsock_stream_drain(stream, error);
}

bool vsock_poll(struct vsock *vsock, struct error *error)
{
    struct epoll_event ready[POLL_BATCH];
    int count = epoll_wait(vsock->epoll, ready, POLL_BATCH, 0);
    if (count < 0)
        return fail_errno(error, "cannot poll the connections' sockets");
    for (int i = 0; i < count; i++) {
        struct vsock_stream *stream = ready[i].data.ptr;
        if (!(stream ? note_socket(stream, ready[i].events, error) : ask_again(vsock, error)))
            return false;
    }
    return serve(&vsock->device, error);
}
