/*
 * The bytes that wait in a pipe or a socket. Zeroed, a queue is empty; empty, it holds no memory.
 */
#pragma once

#include "guest/micro/lib/list.h"
#include "guest/micro/memory/user.h"

struct byte_queue {
    struct list pages;
    size_t page_count;
    size_t start; /* of the oldest byte, in the first page */
    size_t length;
};

/* Both move up to `length` bytes and return the count, or the error that came before any moved. */
long queue_add(struct byte_queue *queue, struct io *from, size_t length);
long queue_peek(const struct byte_queue *queue, struct io *to, size_t length);

/* Forget the oldest `length` bytes, or all but those. */
void queue_skip(struct byte_queue *queue, size_t length);
void queue_truncate(struct byte_queue *queue, size_t length);
