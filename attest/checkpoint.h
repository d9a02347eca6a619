/* A log's signed head: a C2SP checkpoint in a C2SP signed note. */
#pragma once

#include "crypto/key.h"
#include "crypto/merkle.h"

/* A verifier must take 16 signatures, and a post-quantum one has some 5 kB. */
#define CHECKPOINT_MAX_SIZE (128 * KIB)

struct checkpoint {
    uint64_t size;
    struct digest root;
};

struct checkpoint checkpoint_of(const struct merkle *tree);
bool checkpoint_equal(const struct checkpoint *a, const struct checkpoint *b);

/* The name of a run's log, and of the key that signs for it. The caller frees it. */
char *checkpoint_origin(const char *partition);

void checkpoint_put(struct buffer *out, const char *origin, const struct checkpoint *checkpoint,
                    const struct signing_key *key);

/*
 * Reads a note that `key` signed for the log `origin`. Signatures by others, such as cosigners, are
 * passed over. Errors are as in finding.h.
 */
MUST_CHECK bool checkpoint_verify(struct span bytes, const char *origin,
                                  const struct public_key *key, struct checkpoint *checkpoint,
                                  struct error *error);

/* A note taken apart, whose signatures are yet to be checked. It borrows the note's bytes. */
struct checkpoint_note {
    struct span origin;
    struct checkpoint head;
    struct span text; /* what is signed */
    struct span signatures;
};

MUST_CHECK bool checkpoint_parse(struct span bytes, struct checkpoint_note *note,
                                 struct error *error);

/* A size or an index as C2SP writes it: in decimal, with no leading zero. */
MUST_CHECK bool checkpoint_parse_count(struct span line, uint64_t *count);

/* The one of `keys` that signed it under the name of its origin. */
MUST_CHECK bool checkpoint_find_signer(const struct checkpoint_note *note,
                                       const struct key_list *keys, struct public_key *signer,
                                       struct error *error);

/* Appends a signature line: a cosignature/v1 of C2SP tlog-cosignature, dated now. */
void checkpoint_put_cosignature(struct buffer *out, const struct checkpoint_note *note,
                                const char *name, const struct signing_key *key);

/* True if `key` cosigned it, under any name. `time` receives when it says it did, in seconds. */
MUST_CHECK bool checkpoint_check_cosignature(const struct checkpoint_note *note,
                                             const struct public_key *key, uint64_t *time,
                                             struct error *error);

/* The values are the signature types of C2SP signed-note. */
enum checkpoint_role {
    CHECKPOINT_SIGNER = 0x01,
    CHECKPOINT_COSIGNER = 0x04
};

/* The key as other tools for signed notes take it: NAME+ID+BASE64. The caller frees it. */
char *checkpoint_verifier_key(const char *name, const struct public_key *key,
                              enum checkpoint_role role);

/* Reads a note or a proof that was passed around, less the white space that it gained or lost. */
MUST_CHECK bool checkpoint_read_copy(const char *path, size_t limit, struct buffer *out,
                                     struct error *error);
