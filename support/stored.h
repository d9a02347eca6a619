/* The JSON files in which rvm keeps its own state. Each is an object with a "version". */
#pragma once

#include "support/json.h"

struct stored_format {
    uint64_t version;
    size_t limit;
    const char *blank; /* the other members of a new file, as JSON. Every file must have them. */
};

/* A file that is missing reads as a new one. The caller goes on to stored_fits. */
cJSON *stored_read(const char *path, const struct stored_format *format, struct error *error);

/* True if it has the format's version, and each of the blank's members with the same type. */
bool stored_fits(const cJSON *json, const struct stored_format *format);

/* `json` may be NULL. */
bool stored_has_version(const cJSON *json, uint64_t version);
