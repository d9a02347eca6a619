/* The programs that build a backend's machine, held open so that what is measured is what runs. */
#pragma once

#include "crypto/digest.h"
#include "partition/options.h"
#include "vmm/vmm.h"

/* It downloads from registries. No launch measures it, and no grant may reach it. */
#define FETCH_PROGRAM "rvm-fetch"

/* Starts as {0}, which holds nothing. */
struct programs {
    size_t count;
    int files[VMM_PROGRAM_COUNT]; /* by enum vmm_program */
    struct digest digests[VMM_PROGRAM_COUNT];
};

void programs_release(struct programs *programs);

enum vmm_backend programs_backend(const struct run_options *options);

/* These three start nothing, and need no KVM. */
MUST_CHECK bool programs_open(struct programs *programs, const struct run_options *options,
                              struct error *error);

/* Hashes the files and closes them. */
MUST_CHECK bool programs_hash(struct programs *programs, struct error *error);

/*
 * The `vmm` measurement. For our own VMM it is the SHA-256 of its file. With QEMU it is that of a
 * description of each file, which is added to `document` as "vmm".
 */
struct digest programs_measure(const struct programs *programs, cJSON *document);
