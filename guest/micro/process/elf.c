#include "guest/micro/process/elf.h"

#include <elf.h>
#include <limits.h>
#include <sys/mman.h>

#include "guest/micro/memory/fault.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/x86/cpu.h"

#define MOST_HEADERS 256
#define VDSO_PAGES 2

extern const uint8_t vdso_pages[];

void elf_image_release(struct elf_image *image)
{
    heap_free(image->interpreter);
}

long elf_read(struct file *file, void *to, size_t length, uint64_t offset)
{
    struct io io = io_of_kernel(to, length);
    return offset <= INT64_MAX - length ? file->operations->read(file, &io, &offset) : -ENOEXEC;
}

static int read_exactly(struct file *file, void *to, size_t length, uint64_t offset)
{
    long got = elf_read(file, to, length, offset);
    return got < 0 ? (int)got : (size_t)got == length ? 0 : -ENOEXEC;
}

static bool header_is_sound(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == CPU_ELF_MACHINE &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum <= MOST_HEADERS;
}

/* The page-aligned range that the loadable segments span in the file's own addresses. */
static int measure(const Elf64_Phdr *segments, size_t count, uint64_t *low, uint64_t *high)
{
    *low = USER_END;
    *high = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_vaddr >= USER_END || segment->p_memsz >= USER_END ||
            segment->p_offset >= USER_END || segment->p_filesz > segment->p_memsz ||
            (segment->p_vaddr - segment->p_offset) % PAGE_BYTES)
            return -ENOEXEC;
        *low = min_of(*low, align_down(segment->p_vaddr, PAGE_BYTES));
        *high = max_of(*high, align_up(segment->p_vaddr + segment->p_memsz, PAGE_BYTES));
    }
    return *low < *high ? 0 : -ENOEXEC;
}

static int map_area(struct space *space, const struct area *area)
{
    if (area->start >= area->end)
        return 0;
    int result = space_map(space, area);
    if (result == 0)
        fault_ahead(space, area->start, area->end);
    return result;
}

static int map_segment(struct space *space, struct file *file, const Elf64_Phdr *segment,
                       user_address bias)
{
    static uint8_t zeros[PAGE_BYTES];
    user_address start = segment->p_vaddr + bias;
    user_address file_end = start + segment->p_filesz;
    struct area area = {
        .start = align_down(start, PAGE_BYTES),
        .end = segment->p_filesz ? align_up(file_end, PAGE_BYTES) : align_down(start, PAGE_BYTES),
        .protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                      (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                      (segment->p_flags & PF_X ? PROT_EXEC : 0),
        .file = file,
        .offset = align_down(segment->p_offset, PAGE_BYTES),
    };
    int result = map_area(space, &area);
    if (result < 0 || segment->p_memsz == segment->p_filesz)
        return result;

    if (area.end > file_end && (area.protection & PROT_WRITE) &&
        user_write_in(space, file_end, zeros, area.end - file_end) < 0)
        return -ENOEXEC;
    return map_area(space, &(struct area){
                               .start = area.end,
                               .end = align_up(start + segment->p_memsz, PAGE_BYTES),
                               .protection = area.protection,
                           });
}

static int read_interpreter(struct file *file, const Elf64_Phdr *segment, struct elf_image *image)
{
    if (image->interpreter || segment->p_filesz < 2 || segment->p_filesz > PATH_MAX)
        return -ENOEXEC;
    image->interpreter = heap_new(segment->p_filesz + 1);
    return read_exactly(file, image->interpreter, segment->p_filesz, segment->p_offset);
}

int elf_map(struct space *space, struct file *file, user_address preferred, struct elf_image *image)
{
    Elf64_Ehdr header;
    int result = read_exactly(file, &header, sizeof header, 0);
    if (result < 0 || !header_is_sound(&header))
        return result ?: -ENOEXEC;
    size_t count = header.e_phnum;
    AUTO_FREE Elf64_Phdr *segments = heap_new(count * sizeof *segments);
    uint64_t low = 0;
    uint64_t high = 0;
    result = read_exactly(file, segments, count * sizeof *segments, header.e_phoff)
                 ?: measure(segments, count, &low, &high);
    if (result < 0)
        return result;

    user_address start = header.e_type == ET_EXEC ? low : preferred ?: space_find_room(space, high - low);
    image->bias = start - low;
    image->entry = header.e_entry + image->bias;
    image->end = high + image->bias;
    image->header_count = count;
    if (start < USER_START || image->end > SPACE_STACK_TOP - SPACE_STACK_ROOM ||
        image->entry >= USER_END)
        return -ENOEXEC;

    for (const Elf64_Phdr *segment = segments; result == 0 && segment < segments + count;
         segment++) {
        if (segment->p_type == PT_INTERP)
            result = read_interpreter(file, segment, image);
        if (segment->p_type != PT_LOAD)
            continue;
        result = map_segment(space, file, segment, image->bias);
        if (header.e_phoff - segment->p_offset < segment->p_filesz)
            image->headers = image->bias + segment->p_vaddr + (header.e_phoff - segment->p_offset);
    }
    return result;
}

static long get_vdso_pages(struct file *file, uint64_t index, size_t count, bool for_writing,
                           physical_address *frames)
{
    (void)file, (void)for_writing;
    long given = 0;
    for (; index < VDSO_PAGES && (size_t)given < count; index++)
        frames[given++] = frame_address(vdso_pages) + index * PAGE_BYTES;
    return given ?: -ENXIO;
}

user_address elf_map_vdso(struct space *space)
{
    static const struct file_operations operations = {.kind = "vdso", .get_pages = get_vdso_pages};
    static struct file file = {.operations = &operations, .references = 1};
    user_address start = space_find_room(space, VDSO_PAGES * PAGE_BYTES);
    struct area area = {
        .start = start,
        .end = start + VDSO_PAGES * PAGE_BYTES,
        .protection = PROT_READ | PROT_EXEC,
        .file = &file,
    };
    return start && map_area(space, &area) == 0 ? start + PAGE_BYTES : 0;
}
