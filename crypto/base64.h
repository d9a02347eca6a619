/* Base64 (RFC 4648), in the two spellings that our formats use. */
#pragma once

#include "support/json.h"

enum base64_style {
    BASE64_PADDED, /* the standard alphabet, with padding */
    BASE64_URL     /* the URL alphabet, without padding, as in JOSE */
};

void base64_put(struct buffer *out, struct span bytes, enum base64_style style);

/* A string for the caller to free. */
char *base64_string(struct span bytes, enum base64_style style);

/* Adds a member in the URL alphabet, as JOSE has them. */
void base64_add(cJSON *object, const char *name, struct span bytes);

/* Appends the bytes. Accepts only what base64_put writes, so each value has one spelling. */
MUST_CHECK bool base64_decode(struct span text, enum base64_style style, struct buffer *out);

/* The same, for text that must hold exactly `length` bytes. */
MUST_CHECK bool base64_decode_exact(struct span text, enum base64_style style, uint8_t *out,
                                    size_t length);
