/* Proofs as text, each ending in the checkpoint that it leads to. Errors are as in finding.h. */
#pragma once

#include "attest/checkpoint.h"
#include "crypto/merkle_proof.h"

#define PROOF_FILE_MAX_SIZE (256 * KIB)

enum proof_kind {
    PROOF_NONE,       /* a bare checkpoint */
    PROOF_INCLUSION,  /* C2SP tlog-proof, with the entry as its `extra` */
    PROOF_CONSISTENCY /* the body of C2SP tlog-witness's add-checkpoint */
};

/* Starts as {0}. */
struct proof_file {
    enum proof_kind kind;
    uint64_t position; /* the entry's index, or the old size */
    struct buffer entry;
    struct merkle_proof proof;
    struct span note; /* borrowed */
};

#define AUTO_PROOF_FILE AUTO(proof_file_release)
void proof_file_release(struct proof_file *file);

void proof_file_put(struct buffer *out, const struct proof_file *file);

/* Checks only the form, and nothing of the note. */
MUST_CHECK bool proof_file_parse(struct span text, struct proof_file *file, struct error *error);
