/* Printing JSON: canonical (RFC 8785) for signing, exact for relaying, indented for people. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/file.h"
#include "support/json.h"
#include "support/number.h"
#include "support/text.h"

static void put_string(struct buffer *out, const char *string)
{
    static const char special[] = "\"\\\b\t\n\f\r";
    static const char letters[] = "\"\\btnfr";
    buffer_put_u8(out, '"');
    struct reader rest = reader_of(span_of_string(string));
    for (;;) {
        const uint8_t *next = rest.rest.data;
        size_t plain = 0;
        while (next[plain] >= ' ' && next[plain] != '"' && next[plain] != '\\')
            plain++;
        buffer_put(out, reader_take(&rest, plain));
        if (reader_done(&rest))
            break;
        uint8_t byte = reader_u8(&rest);
        const char *found = strchr(special, byte);
        if (found)
            buffer_put_format(out, "\\%c", letters[found - special]);
        else
            buffer_put_format(out, "\\u%04x", byte);
    }
    buffer_put_u8(out, '"');
}

/* False for a number that is not a safe integer. */
static bool put_scalar(struct buffer *out, const cJSON *json)
{
    int64_t integer;
    if (cJSON_IsString(json))
        put_string(out, json->valuestring);
    else if (json_as_integer(json, &integer))
        buffer_put_format(out, "%" PRId64, integer);
    else if (cJSON_IsNumber(json))
        return false;
    else
        buffer_put_string(out, cJSON_IsNull(json) ? "null" : cJSON_IsTrue(json) ? "true" : "false");
    return true;
}

/*
 * RFC 8785 sorts names by UTF-16 unit. That is UTF-8's byte order, except that U+E000 to U+FFFF
 * (first bytes EE and EF) come after the characters that need a surrogate pair (F0 to F4).
 */
static int utf16_rank(uint8_t byte)
{
    return byte == 0xee || byte == 0xef ? byte + 0x100 : byte;
}

static int compare_members(const void *a, const void *b)
{
    const uint8_t *left = (const uint8_t *)(*(const cJSON *const *)a)->string;
    const uint8_t *right = (const uint8_t *)(*(const cJSON *const *)b)->string;
    size_t i = 0;
    while (left[i] && left[i] == right[i])
        i++;
    return utf16_rank(left[i]) - utf16_rank(right[i]);
}

static bool is_ascending(const cJSON *const *members, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (compare_members(&members[i - 1], &members[i]) >= 0)
            return false;
    }
    return true;
}

enum style {
    STYLE_CANONICAL,
    STYLE_NORMAL,
    STYLE_COMPACT,
};

static void put_any_number(struct buffer *out, const cJSON *json, enum style style)
{
    AUTO_FREE char *rounded = json->valuestring ? NULL : string_format("%.17g", json->valuedouble);
    const char *text = rounded ? rounded : json->valuestring;
    if (style == STYLE_NORMAL)
        number_put_normal(out, span_of_string(text));
    else
        buffer_put_string(out, text);
}

static bool put_line(struct buffer *out, const cJSON *json, enum style style)
{
    if (cJSON_IsNumber(json) && style != STYLE_CANONICAL) {
        put_any_number(out, json, style);
        return true;
    }
    bool named = cJSON_IsObject(json);
    if (!named && !cJSON_IsArray(json))
        return put_scalar(out, json);

    AUTO_FREE const cJSON **members = memory_new((size_t)cJSON_GetArraySize(json), sizeof(void *));
    size_t count = 0;
    for (const cJSON *member = json->child; member; member = member->next)
        members[count++] = member;
    if (named && style != STYLE_COMPACT && !is_ascending(members, count)) {
        qsort(members, count, sizeof(void *), compare_members);
        INVARIANT(is_ascending(members, count));
    }

    buffer_put_u8(out, named ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_put_u8(out, ',');
        if (named) {
            put_string(out, members[i]->string);
            buffer_put_u8(out, ':');
        }
        if (!put_line(out, members[i], style))
            return false;
    }
    buffer_put_u8(out, named ? '}' : ']');
    return true;
}

bool json_put_canonical(struct buffer *out, const cJSON *json)
{
    return put_line(out, json, STYLE_CANONICAL);
}

void json_put_normal(struct buffer *out, const cJSON *json)
{
    put_line(out, json, STYLE_NORMAL);
}

void json_put_compact(struct buffer *out, const cJSON *json)
{
    put_line(out, json, STYLE_COMPACT);
}

static void put_indented(struct buffer *out, const cJSON *json, int indent)
{
    bool named = cJSON_IsObject(json);
    if (!named && !cJSON_IsArray(json)) {
        if (!put_scalar(out, json))
            buffer_put_format(out, "%.17g", json->valuedouble);
        return;
    }
    buffer_put_u8(out, named ? '{' : '[');
    for (const cJSON *member = json->child; member; member = member->next) {
        buffer_put_format(out, "\n%*s", indent + 2, "");
        if (named) {
            put_string(out, member->string);
            buffer_put_string(out, ": ");
        }
        put_indented(out, member, indent + 2);
        if (member->next)
            buffer_put_u8(out, ',');
        else
            buffer_put_format(out, "\n%*s", indent, "");
    }
    buffer_put_u8(out, named ? '}' : ']');
}

void json_put_readable(struct buffer *out, const cJSON *json)
{
    put_indented(out, json, 0);
    buffer_put_u8(out, '\n');
}

bool json_write_file(const char *path, const cJSON *json, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, json);
    return file_publish(path, buffer_span(&text), S_IRUSR | S_IWUSR, FILE_REPLACE_EXISTING, error);
}
