#include "broker/network/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Small enough for malloc to serve from the heap, without a mapping for each turn. */
#define COPY_WINDOW (64 * KIB)

static void close_pipe(struct pipe *pipe)
{
    if (pipe->is_open) {
        close(pipe->ends[0]);
        close(pipe->ends[1]);
    }
    *pipe = (struct pipe){0};
}

void pipe_pool_close(struct pipe_pool *pool)
{
    for (size_t i = 0; i < FLOW_MAX_PIPES; i++) {
        INVARIANT(!pool->pipes[i].is_lent);
        close_pipe(&pool->pipes[i]);
    }
}

static struct pipe *borrow_pipe(struct pipe_pool *pool)
{
    for (size_t i = 0; i < FLOW_MAX_PIPES; i++) {
        struct pipe *pipe = &pool->pipes[i];
        if (pipe->is_lent)
            continue;
        if (!pipe->is_open) {
            if (pipe2(pipe->ends, O_CLOEXEC | O_NONBLOCK) < 0)
                return NULL;
            /* Where this is refused, the smaller pipe is only slower. */
            fcntl(pipe->ends[0], F_SETPIPE_SZ, (int)FLOW_WINDOW);
        }
        pipe->is_open = pipe->is_lent = true;
        return pipe;
    }
    return NULL;
}

static void shed_what_is_empty(struct flow *flow)
{
    int code = errno;
    if (flow->pipe && flow->piped == 0)
        TAKE(flow->pipe)->is_lent = false;
    if (flow->copied.length == 0)
        buffer_release(&flow->copied);
    if (flow->early.length == 0)
        buffer_release(&flow->early);
    errno = code;
}

static ssize_t fill_from_early(struct flow *flow, size_t most)
{
    size_t count = size_min(most, flow->early.length);
    buffer_put(&flow->copied, span_of(flow->early.data, count));
    buffer_drop_front(&flow->early, count);
    return (ssize_t)count;
}

static ssize_t fill_by_copy(struct flow *flow, size_t most)
{
    size_t room = size_min(most, COPY_WINDOW);
    ssize_t count = recv(flow->from, buffer_reserve(&flow->copied, room), room, 0);
    if (count > 0)
        buffer_commit(&flow->copied, (size_t)count);
    return count;
}

static ssize_t fill_by_splice(struct flow *flow, size_t most)
{
    flow->pipe = borrow_pipe(flow->pool);
    if (!flow->pipe)
        return fill_by_copy(flow, most);
    ssize_t count = splice(flow->from, NULL, flow->pipe->ends[1], NULL, most, SPLICE_F_NONBLOCK);
    if (count > 0)
        flow->piped = (size_t)count;
    /* splice stops at TCP's urgent mark as if there were no more, and only recv steps over it. */
    return count == 0 || (count < 0 && errno == EAGAIN) ? fill_by_copy(flow, most) : count;
}

ssize_t flow_fill(struct flow *flow, size_t most, bool must_be_seen)
{
    INVARIANT(!flow_is_waiting(flow) && most > 0);
    ssize_t count;
    if (flow->early.length > 0)
        count = fill_from_early(flow, most);
    else if (must_be_seen || flow->copied.length > 0)
        count = fill_by_copy(flow, most);
    else
        count = fill_by_splice(flow, most);
    shed_what_is_empty(flow);
    return count;
}

bool flow_drain(struct flow *flow)
{
    if (!flow_is_waiting(flow))
        return true;
    ssize_t count = flow->pipe ? splice(flow->pipe->ends[0], NULL, flow->to, NULL, flow->piped,
                                        SPLICE_F_NONBLOCK)
                               : send(flow->to, flow->copied.data, flow->cleared, MSG_NOSIGNAL);
    if (count < 0)
        return errno == EAGAIN;
    if (flow->pipe) {
        flow->piped -= (size_t)count;
    } else {
        buffer_drop_front(&flow->copied, (size_t)count);
        flow->cleared -= (size_t)count;
    }
    flow->delivered += (size_t)count;
    shed_what_is_empty(flow);
    return true;
}

bool flow_is_waiting(const struct flow *flow)
{
    return flow->piped > 0 || flow->cleared > 0;
}

ssize_t flow_peek(const struct flow *flow)
{
    uint8_t byte;
    return flow->early.length > 0 ? 1 : recv(flow->from, &byte, sizeof byte, MSG_PEEK);
}

void flow_release(struct flow *flow)
{
    /* It still holds this flow's bytes, which no other may be given. */
    if (flow->pipe)
        close_pipe(TAKE(flow->pipe));
    buffer_release(&flow->early);
    buffer_release(&flow->copied);
    flow->piped = flow->cleared = 0;
}
