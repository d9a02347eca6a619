/* Memory that a guest is given: sealed files, and mappings that huge pages can serve. */
#pragma once

#include "support/base.h"

#define SMALL_PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

/* Seals a memfd against every change. False, with errno set, if it cannot be. */
MUST_CHECK bool pages_seal(int file);

/* Whether nobody can change the file's bytes or its size. */
MUST_CHECK bool pages_are_sealed(int file);

/* These start on a huge page's boundary, and munmap ends them. NULL, with errno set, on failure. */
uint8_t *pages_new(size_t size);                 /* zeroed and private */
const uint8_t *pages_map(int file, size_t size); /* read-only */
