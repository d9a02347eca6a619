#include "rvf/page.h"

#include <string.h>

#include "rvf/crc.h"

#define PAGE_VERSION 1
#define PAGE_ED25519 1 /* a segment's footer numbers it 0 */
#define PAGE_DATA_TYPE 1
#define PAGE_EPOCH 1

/* Where the fields start that do not follow one another. */
#define AT_DATA_TYPE 0x022
#define AT_SIGNATURE_KIND 0x098
#define AT_SIGNATURE 0x09c
#define AT_FILE_ID 0xf00
#define AT_CRC 0xffc

static struct reader field_at(struct span page, size_t offset)
{
    struct reader reader = reader_of(page);
    reader_take(&reader, offset);
    return reader;
}

bool page_is_next(struct span bytes)
{
    struct reader reader = reader_of(bytes);
    return bytes.length == PAGE_LENGTH && reader_u32(&reader) == PAGE_MAGIC;
}

bool page_parse(struct span bytes, struct page *page, struct error *error)
{
    struct reader reader = field_at(bytes, AT_CRC);
    if (!page_is_next(bytes) || reader_u32(&reader) != crc_castagnoli(span_of(bytes.data, AT_CRC)))
        return fail(error, ERROR_INVALID_RVF, "the root page does not match its checksum");

    reader = field_at(bytes, sizeof(uint32_t));
    uint16_t version = reader_u16(&reader);
    if (version != PAGE_VERSION)
        return fail(error, ERROR_INVALID_RVF, "the root page has the unknown version %u", version);
    reader_u16(&reader); /* flags */
    page->manifest_offset = reader_u64(&reader);
    page->manifest_length = reader_u64(&reader);
    reader = field_at(bytes, AT_SIGNATURE_KIND);
    page->is_signed = reader_u16(&reader) != 0;
    reader = field_at(bytes, AT_FILE_ID);
    reader_copy(&reader, page->file_id.bytes, sizeof page->file_id.bytes);
    page->bytes = bytes;
    return true;
}

static void skip_to(struct buffer *page, size_t offset)
{
    buffer_put_zeros(page, offset - page->length);
}

void page_put(struct buffer *file, const struct page *page, const struct signing_key *key)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_put_u32(&out, PAGE_MAGIC);
    buffer_put_u16(&out, PAGE_VERSION);
    buffer_put_u16(&out, 0); /* flags */
    buffer_put_u64(&out, page->manifest_offset);
    buffer_put_u64(&out, page->manifest_length);
    skip_to(&out, AT_DATA_TYPE);
    buffer_put_u8(&out, PAGE_DATA_TYPE);
    buffer_put_u8(&out, 0); /* profile */
    buffer_put_u32(&out, PAGE_EPOCH);
    skip_to(&out, AT_SIGNATURE_KIND);
    buffer_put_u16(&out, key ? PAGE_ED25519 : 0);
    buffer_put_u16(&out, key ? SIGNATURE_SIZE : 0);
    skip_to(&out, AT_FILE_ID);
    buffer_put(&out, span_of(page->file_id.bytes, sizeof page->file_id.bytes));
    skip_to(&out, PAGE_LENGTH);

    if (key) {
        struct signature signature = key_sign(key, buffer_span(&out));
        buffer_patch(&out, AT_SIGNATURE, span_of(signature.bytes, SIGNATURE_SIZE));
    }
    buffer_patch_u32(&out, AT_CRC, crc_castagnoli(span_of(out.data, AT_CRC)));
    buffer_put(file, buffer_span(&out));
}

bool page_is_signed_by(const struct page *page, const struct public_key *key)
{
    struct signature signature;
    struct reader reader = field_at(page->bytes, AT_SIGNATURE_KIND);
    if (reader_u16(&reader) != PAGE_ED25519 || reader_u16(&reader) != SIGNATURE_SIZE)
        return false;
    reader_copy(&reader, signature.bytes, SIGNATURE_SIZE);

    /* What is signed is the page with its signature and checksum zeroed. */
    uint8_t message[PAGE_LENGTH] = {0};
    memcpy(message, page->bytes.data, AT_CRC);
    memset(&message[AT_SIGNATURE], 0, SIGNATURE_SIZE);
    return key_verify(key, span_of(message, sizeof message), &signature);
}

struct file_id page_file_id(const char *name, const char *version, const char *publisher)
{
    AUTO_FREE char *text = string_format("%s\n%s\n%s", name, version, publisher);
    struct digest digest = digest_of(span_of_string(text));
    struct file_id id;
    memcpy(id.bytes, digest.bytes, sizeof id.bytes);
    return id;
}
