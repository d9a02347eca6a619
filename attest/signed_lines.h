/* A log's receipts in order, with their signatures checked on every core, in bounded memory. */
#pragma once

#include "crypto/key.h"

struct signed_line {
    struct span text;
    cJSON *payload; /* the visitor may take it */
    struct public_key signer;
};

/* As folder_each_line, for lines that pass receipt_verify. `visit` runs on one thread at a time. */
typedef bool signed_visitor(void *context, struct signed_line *line, struct error *error);
MUST_CHECK bool signed_lines_each(const char *folder, const struct key_list *keys,
                                  signed_visitor *visit, void *context, uint64_t *number,
                                  struct error *error);
