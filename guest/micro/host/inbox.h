/*
 * What the host has sent on a connection, and nobody has read yet: a ring of separate pages. They
 * are taken beforehand, so that a packet never finds memory short.
 */
#pragma once

#include "guest/micro/memory/user.h"

#define INBOX_MAX_SIZE MIB

/* Zeroed, it has no room. The counters run freely and wrap. */
struct inbox {
    uint32_t size;
    uint32_t received;
    uint32_t consumed;
    uint32_t origin; /* a count whose byte lay at the start of the first page */
    uint8_t **pages;
};

static inline size_t inbox_length(const struct inbox *inbox)
{
    return inbox->received - inbox->consumed;
}

/* Only while it has no page, or one to spare. `size` is a power of two, from a page to
 * INBOX_MAX_SIZE. */
void inbox_grow(struct inbox *inbox, size_t size);
void inbox_release(struct inbox *inbox);

/* The bytes must fit. */
void inbox_add(struct inbox *inbox, const uint8_t *bytes, size_t length);
/* Copies the oldest bytes into `io`: the count, or -EFAULT. */
long inbox_peek(const struct inbox *inbox, struct io *io);
void inbox_skip(struct inbox *inbox, size_t length);
