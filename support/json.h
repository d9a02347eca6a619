/*
 * JSON. cJSON holds the tree, but it is lenient in what it reads and lossy in what it prints, so
 * bytes come in only through json_parse and go out only through json_put_*.
 */
#pragma once

#include <cjson/cJSON.h>

#include "support/buffer.h"
#include "support/error.h"

#define JSON_MAX_DEPTH 64
#define JSON_MAX_INTEGER ((INT64_C(1) << 53) - 1)

#define AUTO_JSON AUTO(json_release)
void json_release(cJSON **json);

/*
 * RFC 8259 and nothing more. Also refuses duplicate members, \u0000, lone surrogates, numbers that
 * overflow a double, and nesting past JSON_MAX_DEPTH. The error, of kind ERROR_CONFIG, gives the
 * line and column.
 */
cJSON *json_parse(struct span text, struct error *error);

/* The same, but each number keeps its digits, for json_put_compact and json_put_normal. */
cJSON *json_parse_exact(struct span text, struct error *error);

/* As json_parse, for a file that a person wrote: see text_decode. */
cJSON *json_read_file(const char *path, size_t limit, struct error *error);

/* Members by exact name. `object` may be NULL or not an object. NULL if absent or another type. */
const cJSON *json_get(const cJSON *object, const char *name);
const char *json_get_string(const cJSON *object, const char *name);
/* The same, but "" in place of NULL. */
const char *json_get_text(const cJSON *object, const char *name);
bool json_string_is(const cJSON *object, const char *name, const char *expected);
MUST_CHECK bool json_as_integer(const cJSON *json, int64_t *value);
MUST_CHECK bool json_get_u64(const cJSON *object, const char *name, uint64_t *value);

/* Is that string among its items? `array` may be NULL. */
bool json_lists(const cJSON *array, const char *text);

/*
 * Builders. `parent` is an object, or an array with a NULL `name`. They cannot fail. A member
 * replaces one of the same name, so no object has a name twice, and what a receipt or an event adds
 * last is never a service's to forge.
 */
cJSON *json_new_object(void);
cJSON *json_new_array(void);
/* A deep copy, or a new empty object for NULL. */
cJSON *json_copy_object(const cJSON *object);
/* Adds a copy of each member of `more`, if that is an object. */
void json_merge(cJSON *object, const cJSON *more);
cJSON *json_add(cJSON *parent, const char *name, cJSON *child);
cJSON *json_add_object(cJSON *parent, const char *name);
cJSON *json_add_array(cJSON *parent, const char *name);
void json_add_bool(cJSON *parent, const char *name, bool value);
void json_add_integer(cJSON *parent, const char *name, int64_t value);
/* A count beyond JSON_MAX_INTEGER is recorded as that. */
void json_add_u64(cJSON *parent, const char *name, uint64_t value);
/* NULL gives null. A string that is not UTF-8 is escaped as by json_add_bytes. */
void json_add_string(cJSON *parent, const char *name, const char *value);
void json_add_format(cJSON *parent, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
/* Any bytes, reversibly: see text_put_escaped. */
void json_add_bytes(cJSON *parent, const char *name, struct span value);

/*
 * RFC 8785, for the documents that we sign: those whose numbers are all integers within
 * JSON_MAX_INTEGER. False for any other.
 */
MUST_CHECK bool json_put_canonical(struct buffer *out, const cJSON *json);

/* One line, members in the order given, and numbers as json_parse_exact read them. */
void json_put_compact(struct buffer *out, const cJSON *json);

/* RFC 8785's form for any document, but that no number is rounded: see number.h. */
void json_put_normal(struct buffer *out, const cJSON *json);

/* Indented, members in the order given, with a final newline. Never signed. */
void json_put_readable(struct buffer *out, const cJSON *json);

/* The same as a private file, whole and synced, in the place of any that is there. */
MUST_CHECK bool json_write_file(const char *path, const cJSON *json, struct error *error);

/* Unlike isspace, it takes no form feed or vertical tab. */
int json_is_space(int byte);
