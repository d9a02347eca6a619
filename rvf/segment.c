#include "rvf/segment.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "rvf/crc.h"

#define SEGMENT_VERSION 1
#define RESERVED_SIZE 6
#define SIGNED_HEADER_SIZE 56 /* a signature leaves out the header's last two fields */
#define SIGNATURE_CONTEXT "RVF-v1-segment"
#define FOOTER_ED25519 0
#define FOOTER_OVERHEAD 8 /* the algorithm, the signature's length and the footer's own */

static const char *const type_names[UINT8_MAX + 1] = {
    [0x01] = "VEC",           [0x02] = "INDEX",
    [0x03] = "OVERLAY",       [0x04] = "JOURNAL",
    [0x05] = "MANIFEST",      [0x06] = "QUANT",
    [0x07] = "META",          [0x08] = "HOT",
    [0x09] = "SKETCH",        [0x0a] = "WITNESS",
    [0x0b] = "PROFILE",       [0x0c] = "CRYPTO",
    [0x0d] = "METAIDX",       [0x0e] = "KERNEL",
    [0x0f] = "EBPF",          [0x10] = "WASM",
    [0x11] = "DASHBOARD",     [0x20] = "COWMAP",
    [0x21] = "REFCOUNT",      [0x22] = "MEMBERSHIP",
    [0x23] = "DELTA",         [0x30] = "TRANSFER_PRIOR",
    [0x31] = "POLICY_KERNEL", [0x32] = "COST_CURVE",
};

const char *segment_type_name(uint8_t type)
{
    return type_names[type] ? type_names[type] : "UNKNOWN";
}

bool segment_type_is_executable(uint8_t type)
{
    return type == SEGMENT_KERNEL || type == SEGMENT_EBPF || type == SEGMENT_WASM;
}

static uint64_t padding_after(uint64_t length)
{
    return align_up(length, SEGMENT_ALIGNMENT) - length;
}

static bool take_footer(struct reader *file, struct segment *segment)
{
    uint16_t algorithm = reader_u16(file);
    segment->signature = reader_take(file, reader_u16(file));
    segment->is_plain &= algorithm == FOOTER_ED25519 && segment->signature.length == SIGNATURE_SIZE;
    return reader_u32(file) == segment->signature.length + FOOTER_OVERHEAD;
}

bool segment_take(struct reader *file, uint64_t offset, struct segment *segment,
                  struct error *error)
{
    size_t available = file->rest.length;
    *segment = (struct segment){.offset = offset, .header = reader_take(file, SEGMENT_HEADER_SIZE)};
    struct reader header = reader_of(segment->header);
    uint32_t magic = reader_u32(&header);
    uint8_t version = reader_u8(&header);
    segment->type = reader_u8(&header);
    uint16_t flags = reader_u16(&header);
    segment->id = reader_u64(&header);
    uint64_t length = reader_u64(&header);
    uint64_t timestamp = reader_u64(&header);
    segment->hash_algorithm = reader_u8(&header);
    uint8_t compression = reader_u8(&header);
    struct span reserved = reader_take(&header, RESERVED_SIZE);
    segment->hash = reader_take(&header, SEGMENT_HASH_SIZE);
    uint32_t uncompressed_length = reader_u32(&header);
    uint32_t padding_length = reader_u32(&header);
    if (!header.failed && (magic != SEGMENT_MAGIC || version != SEGMENT_VERSION))
        return fail(error, ERROR_INVALID_RVF, "there is no segment header at byte %" PRIu64,
                    offset);

    segment->is_signed = flags & SEGMENT_FLAG_SIGNED;
    segment->is_plain = (flags & ~SEGMENT_FLAG_SIGNED) == 0 && timestamp == 0 && compression == 0 &&
                        segment->hash_algorithm == SEGMENT_HASH_SHAKE && span_is_zero(reserved) &&
                        uncompressed_length == 0;
    segment->payload = reader_take(file, length);
    bool footer_holds = !segment->is_signed || take_footer(file, segment);
    struct span padding = reader_take(file, padding_length);
    if (file->failed)
        return fail(error, ERROR_INVALID_RVF,
                    "the file is truncated: it ends within the segment at byte %" PRIu64, offset);
    if (length > SEGMENT_MAX_PAYLOAD || !footer_holds || padding_length >= SEGMENT_ALIGNMENT ||
        !span_is_zero(padding))
        return fail(error, ERROR_INVALID_RVF, "the segment at byte %" PRIu64 " is malformed",
                    offset);

    segment->stored_length = available - file->rest.length;
    segment->is_plain &= padding_after(segment->stored_length) == 0;
    return true;
}

static void put_shake(struct buffer *out, struct span payload)
{
    digest_shake256(payload, buffer_reserve(out, SEGMENT_HASH_SIZE), SEGMENT_HASH_SIZE);
    buffer_commit(out, SEGMENT_HASH_SIZE);
}

static void put_signed_message(struct buffer *out, struct span header, uint64_t id,
                               const uint8_t shake[SEGMENT_HASH_SIZE])
{
    buffer_put(out, span_of(header.data, SIGNED_HEADER_SIZE));
    buffer_put_string(out, SIGNATURE_CONTEXT);
    buffer_put_u64(out, id);
    buffer_put(out, span_of(shake, SEGMENT_HASH_SIZE));
}

void segment_put_frame(struct buffer *header, struct buffer *trailer,
                       const struct segment_outline *outline, const struct signing_key *key)
{
    INVARIANT(header->length == 0);
    uint32_t footer_length = key ? SIGNATURE_SIZE + FOOTER_OVERHEAD : 0;
    uint32_t padding_length = (uint32_t)padding_after(outline->length + footer_length);
    buffer_put_u32(header, SEGMENT_MAGIC);
    buffer_put_u8(header, SEGMENT_VERSION);
    buffer_put_u8(header, outline->type);
    buffer_put_u16(header, key ? SEGMENT_FLAG_SIGNED : 0);
    buffer_put_u64(header, outline->id);
    buffer_put_u64(header, outline->length);
    buffer_put_u64(header, 0); /* timestamp */
    buffer_put_u8(header, SEGMENT_HASH_SHAKE);
    buffer_put_u8(header, 0); /* compression */
    buffer_put_zeros(header, RESERVED_SIZE);
    buffer_put(header, span_of(outline->shake, SEGMENT_HASH_SIZE));
    buffer_put_u32(header, 0); /* uncompressed length */
    buffer_put_u32(header, padding_length);

    if (key) {
        AUTO_BUFFER struct buffer message = {0};
        put_signed_message(&message, buffer_span(header), outline->id, outline->shake);
        struct signature signature = key_sign(key, buffer_span(&message));
        buffer_put_u16(trailer, FOOTER_ED25519);
        buffer_put_u16(trailer, SIGNATURE_SIZE);
        buffer_put(trailer, span_of(signature.bytes, SIGNATURE_SIZE));
        buffer_put_u32(trailer, footer_length);
    }
    buffer_put_zeros(trailer, padding_length);
}

void segment_put(struct buffer *file, uint8_t type, uint64_t id, struct span payload,
                 const struct signing_key *key)
{
    struct segment_outline outline = {.type = type, .id = id, .length = payload.length};
    AUTO_BUFFER struct buffer header = {0};
    AUTO_BUFFER struct buffer trailer = {0};
    digest_shake256(payload, outline.shake, sizeof outline.shake);
    segment_put_frame(&header, &trailer, &outline, key);
    buffer_put(file, buffer_span(&header));
    buffer_put(file, payload);
    buffer_put(file, buffer_span(&trailer));
}

/* The 32-bit sum four times over, rotated left by one more byte each time. */
static void put_crc32(struct buffer *out, struct span payload)
{
    uint32_t crc = crc_zlib(payload);
    for (size_t i = 0; i < SEGMENT_HASH_SIZE / sizeof crc; i++) {
        buffer_put_u32(out, crc);
        crc = crc << 8 | crc >> 24;
    }
}

static void put_xxh3(struct buffer *out, struct span payload)
{
    XXH128_hash_t hash = XXH3_128bits(payload.data, payload.length);
    buffer_put_u64(out, hash.low64);
    buffer_put_u64(out, hash.high64);
}

static bool compare_hash(const struct segment *segment, struct span hash, struct error *error)
{
    return span_equal(hash, segment->hash) ||
           fail(error, ERROR_VERIFICATION,
                "the %s segment at byte %" PRIu64 " does not match its hash",
                segment_type_name(segment->type), segment->offset);
}

bool segment_check_shake(const struct segment *segment, const uint8_t shake[SEGMENT_HASH_SIZE],
                         struct error *error)
{
    return compare_hash(segment, span_of(shake, SEGMENT_HASH_SIZE), error);
}

bool segment_check_hash(const struct segment *segment, struct error *error)
{
    static void (*const algorithms[])(struct buffer *, struct span) = {
        [SEGMENT_HASH_CRC32] = put_crc32,
        [SEGMENT_HASH_XXH3] = put_xxh3,
        [SEGMENT_HASH_SHAKE] = put_shake,
    };
    if (segment->hash_algorithm >= COUNT_OF(algorithms))
        return fail(error, ERROR_INVALID_RVF,
                    "the segment at byte %" PRIu64 " names the unknown hash algorithm %u",
                    segment->offset, segment->hash_algorithm);
    AUTO_BUFFER struct buffer hash = {0};
    algorithms[segment->hash_algorithm](&hash, segment->payload);
    return compare_hash(segment, buffer_span(&hash), error);
}

bool segment_is_signed_by(const struct segment *segment, const struct public_key *key)
{
    uint8_t shake[SEGMENT_HASH_SIZE];
    digest_shake256(segment->payload, shake, sizeof shake);
    return segment_signs_shake(segment, shake, key);
}

bool segment_signs_shake(const struct segment *segment, const uint8_t shake[SEGMENT_HASH_SIZE],
                         const struct public_key *key)
{
    if (!segment->is_signed || !segment->is_plain)
        return false;
    struct signature signature;
    memcpy(signature.bytes, segment->signature.data, SIGNATURE_SIZE);
    AUTO_BUFFER struct buffer message = {0};
    put_signed_message(&message, segment->header, segment->id, shake);
    return key_verify(key, buffer_span(&message), &signature);
}
