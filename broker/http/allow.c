#include "broker/http/allow.h"

#include <ctype.h>
#include <stdlib.h>

#include "broker/http/headers.h"
#include "support/text.h"

static int is_unreserved(int byte)
{
    return isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

static int is_dot(int byte)
{
    return byte == '.';
}

/* Some server takes each of these for a separator, or decodes it once more. */
static bool is_ambiguous(uint8_t byte)
{
    return iscntrl(byte) || strchr("/\\;%", byte);
}

static bool put_segment(struct span segment, struct buffer *out, struct error *error)
{
    struct reader reader = reader_of(segment);
    while (reader.rest.length > 0) {
        uint8_t byte = reader_u8(&reader);
        bool is_escaped = byte == '%';
        if (is_escaped && !text_from_hex(reader_take(&reader, 2), &byte, 1))
            return fail(error, ERROR_POLICY, "the path has a malformed escape");
        if (is_ambiguous(byte) || (!is_escaped && (!isgraph(byte) || byte == '#' || byte == '?')))
            return fail(error, ERROR_POLICY, "the path has the character %%%02X", byte);
        if (is_escaped && !is_unreserved(byte))
            buffer_put_format(out, "%%%02X", byte);
        else
            buffer_put_u8(out, byte);
    }
    return true;
}

/* An escape after the dots may be a space or a mark that some server cuts off. */
static bool is_dot_segment(struct span segment)
{
    struct reader reader = reader_of(segment);
    return reader_take_while(&reader, is_dot).length > 0 &&
           (reader_done(&reader) || reader_peek(&reader) == '%');
}

static int is_not_slash(int byte)
{
    return byte != '/';
}

bool allow_normalise_path(struct span path, struct buffer *out, struct error *error)
{
    if (!span_starts_with(path, "/") || path.length > ALLOW_MAX_PATH)
        return fail(error, ERROR_POLICY, "the path must begin with '/', and be at most %d bytes",
                    ALLOW_MAX_PATH);
    struct reader reader = reader_of(path);
    while (reader_accept(&reader, "/")) {
        AUTO_BUFFER struct buffer segment = {0};
        if (!put_segment(reader_take_while(&reader, is_not_slash), &segment, error))
            return false;
        if (is_dot_segment(buffer_span(&segment)) || (segment.length == 0 && !reader_done(&reader)))
            return fail(error, ERROR_POLICY, "the path has an empty or a dot segment");
        buffer_put_u8(out, '/');
        buffer_put(out, buffer_span(&segment));
    }
    return true;
}

static int is_in_parameter(int byte)
{
    return byte != '&' && byte != ';';
}

static void put_decoded(struct buffer *out, struct span text)
{
    struct reader reader = reader_of(text);
    while (reader.rest.length > 0) {
        uint8_t byte = reader_u8(&reader);
        struct span digits;
        if (byte == '%' && span_slice(reader.rest, 0, 2, &digits) &&
            text_from_hex(digits, &byte, 1))
            reader_take(&reader, 2);
        buffer_put_u8(out, byte);
    }
}

bool allow_check_query(struct span query, bool for_model, struct error *error)
{
    struct reader reader = reader_of(query);
    if (reader_take_while(&reader, isgraph).length != query.length || span_has(query, '#'))
        return fail(error, ERROR_POLICY, "the query has a character that must be escaped");
    for (reader = reader_of(query); reader.rest.length > 0; reader_u8(&reader)) {
        struct reader parameter = reader_of(reader_take_while(&reader, is_in_parameter));
        AUTO_BUFFER struct buffer name = {0};
        put_decoded(&name, reader_until(&parameter, '='));
        if (header_name_is(buffer_span(&name), "_method") ||
            (for_model && header_name_is(buffer_span(&name), "model")))
            return fail(error, ERROR_POLICY, "the query may not set %s", buffer_string(&name));
    }
    return true;
}

bool allow_list_add(struct allow_list *rules, const char *text, struct error *error)
{
    struct reader reader = reader_of(text_trim(span_of_string(text)));
    struct span method =
        reader_accept(&reader, "*") ? span_of_string("*") : reader_take_while(&reader, isupper);
    bool is_spaced = reader_take_while(&reader, isblank).length > 0;
    struct span pattern = reader.rest;
    struct span fixed = reader_until(&reader, '*');
    if (method.length == 0 || !is_spaced || !reader_done(&reader))
        return fail(error, ERROR_CONFIG,
                    "\"%s\": write a method in capitals and a path, which may end with *, such as "
                    "\"GET /v1/items/*\"",
                    text);
    AUTO_BUFFER struct buffer path = {0};
    if (!allow_normalise_path(span_is(pattern, "*") ? span_of_string("/") : fixed, &path, error))
        return fail_within(error, "\"%s\"", text);
    rules->items = memory_grow(rules->items, rules->count, sizeof *rules->items);
    rules->items[rules->count++] = (struct allow_rule){
        .method = span_to_string(method),
        .path = string_copy(buffer_string(&path)),
        .is_prefix = fixed.length < pattern.length,
    };
    return true;
}

bool allow_list_has(const struct allow_list *rules, const char *method, const char *path)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct allow_rule *rule = &rules->items[i];
        /* TRACE asks for an echo of the request, the secret included. */
        bool has_method = !strcmp(rule->method, method) ||
                          (!strcmp(rule->method, "*") && strcmp(method, "TRACE") != 0);
        if (has_method && (rule->is_prefix ? span_starts_with(span_of_string(path), rule->path)
                                           : !strcmp(path, rule->path)))
            return true;
    }
    return false;
}

void allow_list_to_json(cJSON *parent, const char *name, const struct allow_list *rules)
{
    cJSON *list = json_add_array(parent, name);
    for (size_t i = 0; i < rules->count; i++) {
        const struct allow_rule *rule = &rules->items[i];
        json_add_format(list, NULL, "%s %s%s", rule->method, rule->path,
                        rule->is_prefix ? "*" : "");
    }
}

void allow_list_release(struct allow_list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->items[i].method);
        free(rules->items[i].path);
    }
    free(rules->items);
    *rules = (struct allow_list){0};
}
