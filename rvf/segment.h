/* A segment: a header, a payload, perhaps a signature, and zeros up to the next header. */
#pragma once

#include "crypto/key.h"
#include "support/buffer.h"
#include "support/error.h"

#define SEGMENT_MAGIC 0x52564653
#define SEGMENT_HEADER_SIZE 64
#define SEGMENT_ALIGNMENT 64
#define SEGMENT_HASH_SIZE 16
/* RVF's own limit, which other readers keep. A guest maps a file whole, so we split none. */
#define SEGMENT_PORTABLE_PAYLOAD (4 * GIB)
#define SEGMENT_MAX_PAYLOAD (1024 * GIB)
#define SEGMENT_FLAG_SIGNED 0x0004

/* The types that we act on. segment_type_name knows the rest. */
enum segment_type {
    SEGMENT_VEC = 0x01,
    SEGMENT_MANIFEST = 0x05,
    SEGMENT_META = 0x07,
    SEGMENT_KERNEL = 0x0e,
    SEGMENT_EBPF = 0x0f,
    SEGMENT_WASM = 0x10,
};

enum segment_hash {
    SEGMENT_HASH_CRC32 = 0,
    SEGMENT_HASH_XXH3 = 1,
    SEGMENT_HASH_SHAKE = 2,
};

/* The spans point into the file. */
struct segment {
    uint64_t offset;        /* of the header */
    uint64_t stored_length; /* from the header through the padding */
    uint64_t id;
    uint8_t type;
    uint8_t hash_algorithm;
    bool is_signed;
    bool is_plain; /* written as Forge does: SHAKE, Ed25519, aligned, each optional field zero */
    struct span header;
    struct span hash;
    struct span payload;
    struct span signature;
};

/* Takes the segment that starts at `offset` of the file. */
MUST_CHECK bool segment_take(struct reader *file, uint64_t offset, struct segment *segment,
                             struct error *error);

/* All that a plain segment says of its payload. */
struct segment_outline {
    uint8_t type;
    uint64_t id;
    uint64_t length;
    uint8_t shake[SEGMENT_HASH_SIZE];
};

/* Appends what goes before the payload, and what goes after. Signed unless `key` is NULL. */
void segment_put_frame(struct buffer *header, struct buffer *trailer,
                       const struct segment_outline *outline, const struct signing_key *key);

/* Appends a plain segment, signed unless `key` is NULL. */
void segment_put(struct buffer *file, uint8_t type, uint64_t id, struct span payload,
                 const struct signing_key *key);

/* Recomputes the content hash. An algorithm that we lack is an error too. */
MUST_CHECK bool segment_check_hash(const struct segment *segment, struct error *error);

/* The same for one that names SHAKE, given that of its payload. */
MUST_CHECK bool segment_check_shake(const struct segment *segment,
                                    const uint8_t shake[SEGMENT_HASH_SIZE], struct error *error);

/* Recomputes the SHAKE that the signature covers. False for a segment that is not plain. */
bool segment_is_signed_by(const struct segment *segment, const struct public_key *key);

/* The same, given that SHAKE. */
bool segment_signs_shake(const struct segment *segment, const uint8_t shake[SEGMENT_HASH_SIZE],
                         const struct public_key *key);

bool segment_type_is_executable(uint8_t type);
const char *segment_type_name(uint8_t type);
