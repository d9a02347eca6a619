#include "guest/micro/memory/user.h"

#include <limits.h>
#include <sys/mman.h>

#include "guest/micro/memory/fault.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/paging.h"

/* Linux moves no more than this in one call. */
#define LONGEST_TRANSFER ((size_t)0x7ffff000)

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
    return frame_pointer(paging_frame(*entry) + address % PAGE_BYTES);
}

static size_t left_in_page(user_address address)
{
    return PAGE_BYTES - address % PAGE_BYTES;
}

/* Moves bytes out of the agent's memory (PROT_READ) or into it; no `bytes` stands for zeros. */
static long transfer(struct space *space, struct io *io, uint8_t *bytes, size_t length, int access)
{
    size_t done = 0;
    length = min_of(length, io->left);
    while (done < length) {
        while (io->piece.length == 0) {
            INVARIANT(io->more);
            io->piece = *io->more++;
        }
        size_t step = min_of(length - done, io->piece.length);
        uint8_t *other = (uint8_t *)io->piece.address;
        if (!io->in_kernel) {
            step = min_of(step, left_in_page(io->piece.address));
            other = reach(space, io->piece.address, access);
        }
        if (!other)
            return done ? (long)done : -EFAULT;

        if (!bytes)
            memset(other, 0, step);
        else if (access == PROT_WRITE)
            memcpy(other, bytes + done, step);
        else
            memcpy(bytes + done, other, step);
        io->piece.address += step;
        io->piece.length -= step;
        io->left -= step;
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
