#include "vmm/elf.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

static bool is_executable_for(const Elf64_Ehdr *header, uint16_t machine)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_machine == machine && header->e_phentsize == sizeof(Elf64_Phdr);
}

static bool load_segment(struct span file, const Elf64_Phdr *segment, struct elf_target target,
                         const struct guest_memory *memory, struct error *error)
{
    struct span bytes;
    if (segment->p_filesz > segment->p_memsz ||
        !span_slice(file, segment->p_offset, segment->p_filesz, &bytes))
        return fail(error, ERROR_TARGET, "the guest kernel is cut short");
    void *place = guest_memory_at(memory, segment->p_paddr, segment->p_memsz, GUEST_WRITE);
    if (!place || segment->p_paddr < target.lowest ||
        segment->p_paddr + segment->p_memsz > target.limit)
        return fail(error, ERROR_TARGET,
                    "the guest kernel's %" PRIu64 " bytes at %#" PRIx64
                    " do not fit the machine; give it more memory",
                    segment->p_memsz, segment->p_paddr);
    memcpy(place, bytes.data, bytes.length);
    return true;
}

bool elf_load(struct span file, struct elf_target target, const struct guest_memory *memory,
              uint64_t *entry, struct error *error)
{
    struct reader reader = reader_of(file);
    Elf64_Ehdr header = {0};
    reader_copy(&reader, &header, sizeof header);
    struct span table;
    if (reader.failed || !is_executable_for(&header, target.machine) ||
        !span_slice(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), &table))
        return fail(error, ERROR_TARGET, "the guest kernel is not an ELF file for this machine");

    bool entry_loaded = false;
    uint64_t copied = 0;
    for (reader = reader_of(table); !reader_done(&reader);) {
        Elf64_Phdr segment;
        reader_copy(&reader, &segment, sizeof segment);
        if (segment.p_type != PT_LOAD || segment.p_memsz == 0)
            continue;
        if (!load_segment(file, &segment, target, memory, error))
            return false;
        /* Thousands of segments in one place would keep us copying for hours. */
        copied += segment.p_filesz;
        if (copied > target.limit)
            return fail(error, ERROR_TARGET, "the guest kernel's segments overlap");
        entry_loaded |= header.e_entry - segment.p_paddr < segment.p_filesz;
    }
    if (!entry_loaded)
        return fail(error, ERROR_TARGET,
                    "the guest kernel's entry point is not a physical address within it");
    *entry = header.e_entry;
    return true;
}
