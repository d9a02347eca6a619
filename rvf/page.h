/* The root page: the last 4096 bytes of a container, which say where its manifest is. */
#pragma once

#include "crypto/key.h"
#include "support/buffer.h"
#include "support/error.h"

#define PAGE_LENGTH 4096
#define PAGE_MAGIC 0x52564d30

struct file_id {
    uint8_t bytes[16];
};

struct page {
    uint64_t manifest_offset;
    uint64_t manifest_length;
    struct file_id file_id;
    bool is_signed;
    struct span bytes; /* in the file; page_put ignores this and is_signed */
};

/* True if `bytes` is as long as a root page, and starts like one. */
bool page_is_next(struct span bytes);

MUST_CHECK bool page_parse(struct span bytes, struct page *page, struct error *error);

/* Appends a root page, signed unless `key` is NULL. */
void page_put(struct buffer *file, const struct page *page, const struct signing_key *key);

bool page_is_signed_by(const struct page *page, const struct public_key *key);

/* As rvforge derives it. */
struct file_id page_file_id(const char *name, const char *version, const char *publisher);
