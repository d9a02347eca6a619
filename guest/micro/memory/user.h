/*
 * The current process's memory. These walk its page tables in software, so a bad address is -EFAULT
 * and never a trap. They do not sleep, but they may ask a mapped file for its pages.
 */
#pragma once

#include "guest/micro/lib/base.h"

/* Linux moves no more than this in one call. */
#define LONGEST_TRANSFER ((size_t)0x7ffff000)

/* 0 or -EFAULT. */
int user_read(void *to, user_address from, size_t length);
int user_write(user_address to, const void *from, size_t length);
/* The same, but a null `to` asks for nothing. */
int user_write_optional(user_address to, const void *from, size_t length);

struct space;
/* Into a space that is still being built. */
int user_write_in(struct space *space, user_address to, const void *from, size_t length);

/* The string's length, -EFAULT, or -ENAMETOOLONG if it and its NUL exceed `size`. */
long user_read_string(char *to, user_address from, size_t size);

struct io_piece {
    uint64_t address;
    size_t length;
};

/* The other side of a read or a write: the agent's buffers or the kernel's, and a place in them. */
struct io {
    size_t left;                 /* bytes not yet moved; may be lowered to shorten the transfer */
    struct io_piece piece;       /* what remains of the current buffer */
    const struct io_piece *more; /* the buffers after it */
    struct io_piece *owned;
    bool in_kernel;
};

struct io io_of_user(user_address address, size_t length);
struct io io_of_kernel(void *buffer, size_t length);
/* From an array of struct iovec: 0, -EFAULT or -EINVAL. Release it with AUTO(io_release). */
int io_of_vector(struct io *io, user_address vector, size_t count);
void io_release(struct io *io);

/*
 * Move up to `length` bytes into or out of the buffers, and advance. They return the count, which
 * is short at the buffers' end or at a bad address, or -EFAULT if a bad address came first.
 * A copy of the struct, made before, serves to go back.
 */
long io_put(struct io *io, const void *from, size_t length);
long io_put_zeros(struct io *io, size_t length);
long io_get(struct io *io, void *to, size_t length);

/*
 * Advances as io_get does, but only notes where the kernel finds the bytes: in at most `*count`
 * runs, whose number it stores there. They are good until the next sleep.
 */
long io_gather(struct io *io, size_t length, struct io_piece *runs, size_t *count);
