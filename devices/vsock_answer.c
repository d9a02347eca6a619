#include "devices/vsock_answer.h"

#include <poll.h>
#include <sys/epoll.h>

bool vsock_answer_expect(struct vsock *vsock, struct vsock_stream *stream, struct error *error)
{
    if (vsock->patience_ms == 0 || vsock->awaited || !stream->events)
        return true;
    struct epoll_event nothing = {.events = EPOLLET, .data.ptr = stream};
    if (epoll_ctl(vsock->epoll, EPOLL_CTL_MOD, stream->socket, &nothing) < 0)
        return fail_errno(error, "cannot stop watching a connection's socket");
    stream->events = nothing.events;
    vsock->awaited = stream;
    return true;
}

void vsock_answer_await(struct vsock *vsock)
{
    struct vsock_stream *stream = TAKE(vsock->awaited);
    /* With a backlog, the host does not have the whole question yet. */
    if (stream && stream->backlog.length == 0 &&
        poll(&(struct pollfd){stream->socket, POLLIN, 0}, 1, vsock->patience_ms) > 0)
        stream->readable = true;
}
