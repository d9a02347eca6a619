#include "guest/micro/memory/user.h"

#include <limits.h>
#include <sys/mman.h>

#include "guest/micro/memory/fault.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/paging.h"

/* Where the kernel finds `address`, good to the end of its page. NULL if the agent could not. */
static uint8_t *reach(struct space *space, user_address address, int access)
{
    if (address >= USER_END)
        return NULL;
    page_entry *entry = paging_entry(space->root, address, false);
    if (!entry || !paging_allows(*entry, access)) {
        if (fault_resolve(space, address, access) < 0)
            return NULL;
        entry = paging_entry(space->root, address, false);
    }
    /* Or the next page's fault might take this one back while io_gather's caller holds it. */
    frame_note_use(paging_frame(*entry));
    return frame_pointer(paging_frame(*entry) + address % PAGE_BYTES);
}

static size_t left_in_page(user_address address)
{
    return PAGE_BYTES - address % PAGE_BYTES;
}

/* Where the kernel finds the next bytes of `io`, or NULL. Lowers `length` to those that adjoin. */
static uint8_t *next_run(struct space *space, struct io *io, size_t *length, int access)
{
    while (io->piece.length == 0) {
        INVARIANT(io->more);
        io->piece = *io->more++;
    }
    *length = min_of(*length, io->piece.length);
    if (io->in_kernel)
        return (uint8_t *)io->piece.address;
    *length = min_of(*length, left_in_page(io->piece.address));
    return reach(space, io->piece.address, access);
}

static void advance(struct io *io, size_t length)
{
    io->piece.address += length;
    io->piece.length -= length;
    io->left -= length;
}

/* Moves bytes out of the agent's memory (PROT_READ) or into it; no `bytes` stands for zeros. */
static long transfer(struct space *space, struct io *io, uint8_t *bytes, size_t length, int access)
{
    size_t done = 0;
    length = min_of(length, io->left);
    while (done < length) {
        size_t step = length - done;
        uint8_t *other = next_run(space, io, &step, access);
        if (!other)
            return done ? (long)done : -EFAULT;

        if (!bytes)
            memset(other, 0, step);
        else if (access == PROT_WRITE)
            memcpy(other, bytes + done, step);
        else
            memcpy(bytes + done, other, step);
        advance(io, step);
        done += step;
    }
    return (long)done;
}

/* The host's messages are read while the CPU idles too, when there may be no current process. */
static struct space *space_of(const struct io *io)
{
    return io->in_kernel ? NULL : current->process->space;
}

long io_put(struct io *io, const void *from, size_t length)
{
    return transfer(space_of(io), io, (uint8_t *)from, length, PROT_WRITE);
}

long io_put_zeros(struct io *io, size_t length)
{
    return io_put(io, NULL, length);
}

long io_get(struct io *io, void *to, size_t length)
{
    return transfer(space_of(io), io, to, length, PROT_READ);
}

long io_gather(struct io *io, size_t length, struct io_piece *runs, size_t *count)
{
    size_t most = *count;
    size_t done = 0;
    length = min_of(length, io->left);
    for (*count = 0; done < length && *count < most;) {
        size_t step = length - done;
        uintptr_t start = (uintptr_t)next_run(space_of(io), io, &step, PROT_READ);
        /* A process that a fault has killed for its memory has lost the earlier runs too. */
        if (!start || current->doomed)
            return done && !current->doomed ? (long)done : -EFAULT;
        if (*count && runs[*count - 1].address + runs[*count - 1].length == start)
            runs[*count - 1].length += step;
        else
            runs[(*count)++] = (struct io_piece){start, step};
        advance(io, step);
        done += step;
    }
    return (long)done;
}

struct io io_of_user(user_address address, size_t length)
{
    return (struct io){.left = min_of(length, LONGEST_TRANSFER), .piece = {address, length}};
}

struct io io_of_kernel(void *buffer, size_t length)
{
    return (struct io){.left = length, .piece = {(uintptr_t)buffer, length}, .in_kernel = true};
}

int io_of_vector(struct io *io, user_address vector, size_t count)
{
    *io = (struct io){0};
    if (count > IOV_MAX)
        return -EINVAL;
    io->more = io->owned = heap_new(count * sizeof *io->owned);
    if (user_read(io->owned, vector, count * sizeof *io->owned) < 0)
        return -EFAULT;
    for (size_t i = 0; i < count; i++) {
        if (io->owned[i].length > SSIZE_MAX)
            return -EINVAL;
        io->left = min_of(io->left + io->owned[i].length, LONGEST_TRANSFER);
    }
    return 0;
}

void io_release(struct io *io)
{
    heap_free(io->owned);
}

int user_read(void *to, user_address from, size_t length)
{
    struct io io = io_of_user(from, length);
    return io_get(&io, to, length) == (long)length ? 0 : -EFAULT;
}

int user_write_in(struct space *space, user_address to, const void *from, size_t length)
{
    struct io io = io_of_user(to, length);
    return transfer(space, &io, (uint8_t *)from, length, PROT_WRITE) == (long)length ? 0 : -EFAULT;
}

int user_write(user_address to, const void *from, size_t length)
{
    return user_write_in(current->process->space, to, from, length);
}

int user_write_optional(user_address to, const void *from, size_t length)
{
    return to ? user_write(to, from, length) : 0;
}

long user_read_string(char *to, user_address from, size_t size)
{
    for (size_t done = 0; done < size;) {
        const char *source = (const char *)reach(current->process->space, from + done, PROT_READ);
        if (!source)
            return -EFAULT;
        for (size_t end = min_of(size, done + left_in_page(from + done)); done < end; done++) {
            to[done] = *source++;
            if (!to[done])
                return (long)done;
        }
    }
    return -ENAMETOOLONG;
}
