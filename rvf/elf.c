#include "rvf/elf.h"

#include <elf.h>
#include <string.h>

/* Far beyond any linker's output. They bound the time that a hostile file can take. */
#define MAX_STRING (16 * KIB)
#define MAX_DYNAMIC (2048 * sizeof(Elf64_Dyn))
#define MAX_HEADERS 256

void elf_needs_release(struct elf_needs *needs)
{
    string_list_release(&needs->libraries);
}

static bool read_header(struct span file, Elf64_Ehdr *header)
{
    struct reader reader = reader_of(file);
    reader_copy(&reader, header, sizeof *header);
    return !reader.failed && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == EM_X86_64;
}

bool elf_is_for_guest(struct span start)
{
    Elf64_Ehdr header;
    return read_header(start, &header);
}

/* NULL unless a whole string starts there. */
static const char *string_at(struct span table, uint64_t offset)
{
    struct reader reader = reader_of(table);
    reader_take(&reader, offset);
    size_t available = reader.rest.length = size_min(reader.rest.length, MAX_STRING);
    struct span string = reader_until(&reader, '\0');
    return !reader.failed && string.length < available ? (const char *)string.data : NULL;
}

static bool next_header(struct reader *headers, Elf64_Phdr *header)
{
    reader_copy(headers, header, sizeof *header);
    return !headers->failed;
}

static bool next_tag(struct reader *dynamic, Elf64_Dyn *entry)
{
    reader_copy(dynamic, entry, sizeof *entry);
    return !dynamic->failed && entry->d_tag != DT_NULL;
}

/* What is loaded from `address` to the end of its segment; empty if nothing is. */
static struct span loaded_at(struct span file, struct span headers, uint64_t address)
{
    Elf64_Phdr header;
    for (struct reader reader = reader_of(headers); next_header(&reader, &header);) {
        uint64_t skip = address - header.p_vaddr;
        struct span segment;
        struct span rest;
        if (header.p_type == PT_LOAD && skip < header.p_filesz &&
            span_slice(file, header.p_offset, header.p_filesz, &segment) &&
            span_slice(segment, skip, segment.length - skip, &rest))
            return rest;
    }
    return (struct span){0};
}

static bool read_dynamic(struct span file, struct span headers, struct span dynamic,
                         struct elf_needs *needs)
{
    struct span strings = {0};
    Elf64_Dyn entry;
    for (struct reader reader = reader_of(dynamic); next_tag(&reader, &entry);) {
        if (dynamic.length - reader.rest.length > MAX_DYNAMIC)
            return false;
        if (entry.d_tag == DT_STRTAB)
            strings = loaded_at(file, headers, entry.d_un.d_ptr);
    }
    for (struct reader reader = reader_of(dynamic); next_tag(&reader, &entry);) {
        if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH)
            continue;
        const char *string = string_at(strings, entry.d_un.d_val);
        if (!string)
            return false;
        if (entry.d_tag == DT_NEEDED)
            string_list_add(&needs->libraries, string);
        else if (entry.d_tag == DT_RUNPATH)
            needs->runpath = string;
        else
            needs->rpath = string;
    }
    if (needs->runpath)
        needs->rpath = NULL;
    return true;
}

bool elf_read_needs(struct span file, struct elf_needs *needs)
{
    Elf64_Ehdr file_header;
    Elf64_Phdr header;
    struct span headers;
    if (!read_header(file, &file_header) || file_header.e_phentsize != sizeof header ||
        file_header.e_phnum > MAX_HEADERS ||
        !span_slice(file, file_header.e_phoff, file_header.e_phnum * sizeof header, &headers))
        return false;

    struct span interpreter = {0};
    struct span dynamic = {0};
    for (struct reader reader = reader_of(headers); next_header(&reader, &header);) {
        if (header.p_type != PT_INTERP && header.p_type != PT_DYNAMIC)
            continue;
        if (!span_slice(file, header.p_offset, header.p_filesz,
                        header.p_type == PT_INTERP ? &interpreter : &dynamic))
            return false;
    }
    needs->interpreter = string_at(interpreter, 0);
    return (needs->interpreter || interpreter.length == 0) &&
           read_dynamic(file, headers, dynamic, needs);
}
