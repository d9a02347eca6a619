/* What an ELF file needs in order to run, read from its bytes alone. */
#pragma once

#include "support/string_list.h"

/* Starts as {0}. The strings point into the file, and each may be NULL. */
struct elf_needs {
    const char *interpreter;
    const char *runpath;
    const char *rpath; /* NULL beside a runpath, which overrides it */
    struct string_list libraries;
};

#define AUTO_ELF_NEEDS AUTO(elf_needs_release)
void elf_needs_release(struct elf_needs *needs);

/* Whether a file that starts with these bytes is an ELF file for the guest's processor. */
bool elf_is_for_guest(struct span start);

/* False if the file is malformed. */
MUST_CHECK bool elf_read_needs(struct span file, struct elf_needs *needs);
