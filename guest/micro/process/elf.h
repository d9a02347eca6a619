/* Mapping an ELF program, or its interpreter, into a new address space. */
#pragma once

#include "guest/micro/fs/file.h"
#include "guest/micro/memory/space.h"

struct elf_image {
    user_address bias; /* added to every address in the file */
    user_address entry;
    user_address end;
    user_address headers;
    size_t header_count;
    char *interpreter; /* from the heap, or NULL */
};

void elf_image_release(struct elf_image *image);

/*
 * A relocatable file goes to `preferred`, or with 0 wherever there is room. -ENOEXEC if it is not a
 * sound program for this machine.
 */
int elf_map(struct space *space, struct file *file, user_address preferred,
            struct elf_image *image);

/* Maps the vDSO, and returns the address of its ELF header. */
user_address elf_map_vdso(struct space *space);

/* How many bytes it read at `offset`, or an error. */
long elf_read(struct file *file, void *to, size_t length, uint64_t offset);
