#include "rvf/kernel.h"

#include <elf.h>

#include "crypto/digest.h"

#define KERNEL_MAGIC 0x52564b4e
#define KERNEL_VERSION 1
#define ARCH_X86_64 0
#define TYPE_LINUX 1
#define FLAG_COMPRESSED (1U << 10)
#define FLAG_VSOCK (1U << 14)
#define TRANSPORT_VSOCK 2

#define BZIMAGE_MAGIC "HdrS"
#define BZIMAGE_MAGIC_OFFSET 0x202

struct header {
    uint32_t magic;
    uint16_t version;
    uint8_t arch;
    uint8_t type;
    uint32_t flags;
    uint32_t min_memory_mib;
    uint64_t entry_point;
    uint64_t image_size;
    uint64_t compressed_size;
    uint8_t compression;
    uint8_t transport;
    uint16_t port;
    uint32_t api_version;
    uint8_t image_hash[32]; /* for other readers: the container's signature covers the image */
    uint8_t build_id[16];
    uint64_t build_time;
    uint32_t cpus;
    uint32_t reserved;
    uint64_t command_line_offset;
    uint32_t command_line_length;
    uint32_t padding;
};

_Static_assert(sizeof(struct header) == 128, "RVF fixes the header's size");

bool kernel_check(struct span file, struct error *error)
{
    struct span magic = {0};
    bool is_bzimage = span_slice(file, BZIMAGE_MAGIC_OFFSET, strlen(BZIMAGE_MAGIC), &magic) &&
                      span_is(magic, BZIMAGE_MAGIC);
    return is_bzimage || span_starts_with(file, ELFMAG) ||
           fail(error, ERROR_TARGET, "it is not a Linux kernel; give a vmlinux or a bzImage");
}

void kernel_wrap(struct buffer *payload, struct span file)
{
    struct header header = {
        .magic = KERNEL_MAGIC,
        .version = KERNEL_VERSION,
        .arch = ARCH_X86_64,
        .type = TYPE_LINUX,
        .flags = FLAG_VSOCK,
        .image_size = file.length,
        .compressed_size = file.length,
        .transport = TRANSPORT_VSOCK,
        .command_line_offset = sizeof header,
    };
    digest_shake256(file, header.image_hash, sizeof header.image_hash);
    buffer_put(payload, span_of(&header, sizeof header));
    buffer_put(payload, file);
}

bool kernel_unwrap(struct span payload, struct span *file, struct error *error)
{
    struct reader reader = reader_of(payload);
    struct header header = {0};
    reader_copy(&reader, &header, sizeof header);
    if (reader.failed || header.magic != KERNEL_MAGIC)
        return fail(error, ERROR_INVALID_RVF, "it has no KERNEL header");
    if (header.version != KERNEL_VERSION)
        return fail(error, ERROR_TARGET, "its header has version %u, which needs a newer rvm",
                    header.version);
    if (header.arch != ARCH_X86_64 || header.type != TYPE_LINUX)
        return fail(error, ERROR_TARGET, "it is not Linux for x86-64");
    if (header.compression != 0 || (header.flags & FLAG_COMPRESSED))
        return fail(error, ERROR_TARGET, "it is compressed; have it packed as it is");
    if (header.command_line_length != 0)
        return fail(error, ERROR_TARGET,
                    "it comes with a command line, which only rvm may write; have that built in");
    if (header.image_size != reader.rest.length || header.image_size == 0)
        return fail(error, ERROR_INVALID_RVF, "its size is not what its header says");
    *file = reader.rest;
    return true;
}
