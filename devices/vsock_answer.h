/*
 * A guest that asks and waits (CHANNEL_PACKET_AWAITS_ANSWER) gets its answer within the same
 * notification. Otherwise the answer would wake a second thread, while the guest spun or halted.
 */
#pragma once

#include "devices/vsock.h"

/* Before the question is passed on: keeps the stream's socket from waking whoever polls `epoll`. */
MUST_CHECK bool vsock_answer_expect(struct vsock *vsock, struct vsock_stream *stream,
                                    struct error *error);

/* Waits briefly for what is expected, if anything. The caller watches the stream again. */
void vsock_answer_await(struct vsock *vsock);
