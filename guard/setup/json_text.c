#include "guard/setup/json_text.h"

#include <ctype.h>

#include "support/text.h"

#define READABLE_INDENT "  "

void json_text_release(struct json_text *json)
{
    buffer_release(&json->text);
    buffer_release(&json->bare);
}

static void skip_string(struct reader *reader)
{
    reader_u8(reader);
    for (uint8_t byte; reader->rest.length && (byte = reader_u8(reader)) != '"';) {
        if (byte == '\\' && reader->rest.length)
            reader_u8(reader);
    }
}

static int is_in_line(int byte)
{
    return byte != '\n' && byte != '\r';
}

static bool skip_comment(struct reader *reader)
{
    if (reader_accept(reader, "//")) {
        reader_take_while(reader, is_in_line);
        return true;
    }
    struct reader inside = *reader;
    if (!reader_accept(&inside, "/*"))
        return false;
    while (inside.rest.length && !span_starts_with(inside.rest, "*/"))
        reader_u8(&inside);
    if (!reader_accept(&inside, "*/"))
        return false;
    *reader = inside;
    return true;
}

static void strip_comments(struct json_text *json)
{
    buffer_truncate(&json->bare, 0);
    for (struct reader reader = reader_of(buffer_span(&json->text)); reader.rest.length;) {
        struct reader token = reader;
        bool is_blanked =
            (json->bare.length == 0 && reader_accept(&reader, TEXT_BYTE_ORDER_MARK)) ||
            skip_comment(&reader);
        if (!is_blanked && reader_peek(&reader) == '"')
            skip_string(&reader);
        else if (!is_blanked)
            reader_u8(&reader);
        while (token.rest.length > reader.rest.length) {
            uint8_t byte = reader_u8(&token);
            buffer_put_u8(&json->bare, is_blanked && byte != '\n' ? ' ' : byte);
        }
    }
}

static struct span part_of(const struct buffer *text, size_t start, size_t end)
{
    struct span part;
    INVARIANT(start <= end && span_slice(buffer_span(text), start, end - start, &part));
    return part;
}

static cJSON *parse_bare(struct span bare, struct error *error)
{
    AUTO_BUFFER struct buffer strict = {0};
    buffer_put(&strict, bare);
    for (struct reader reader = reader_of(bare); reader.rest.length;) {
        size_t at = bare.length - reader.rest.length;
        if (reader_peek(&reader) == '"') {
            skip_string(&reader);
        } else if (reader_u8(&reader) == ',') {
            reader_take_while(&reader, json_is_space);
            if (reader_peek(&reader) == ']' || reader_peek(&reader) == '}')
                buffer_patch(&strict, at, span_of_string(" "));
        }
    }
    return json_parse(buffer_span(&strict), error);
}

bool json_text_check(struct json_text *json, struct error *error)
{
    if (!text_is_utf8(buffer_span(&json->text)))
        return fail(error, ERROR_CONFIG, "it is not UTF-8");
    strip_comments(json);
    AUTO_JSON cJSON *parsed = parse_bare(buffer_span(&json->bare), error);
    return parsed != NULL;
}

static size_t skip_over(const struct json_text *json, size_t at, const char *separators)
{
    while (at < json->bare.length &&
           (json_is_space(json->bare.data[at]) || strchr(separators, json->bare.data[at])))
        at++;
    return at;
}

static int is_in_scalar(int byte)
{
    return isalnum(byte) || byte == '+' || byte == '-' || byte == '.';
}

static size_t end_of_value(const struct json_text *json, size_t at)
{
    struct reader reader = reader_of(part_of(&json->bare, at, json->bare.length));
    size_t depth = 0;
    do {
        if (reader_peek(&reader) == '"') {
            skip_string(&reader);
        } else if (reader_take_while(&reader, is_in_scalar).length == 0) {
            uint8_t byte = reader_u8(&reader);
            depth += byte == '{' || byte == '[';
            depth -= byte == '}' || byte == ']';
        }
    } while (depth > 0 && reader.rest.length);
    return json->bare.length - reader.rest.length;
}

struct json_place json_text_root(const struct json_text *json)
{
    size_t start = skip_over(json, 0, "");
    return (struct json_place){start, start, end_of_value(json, start)};
}

bool json_text_next(const struct json_text *json, struct json_place parent,
                    struct json_place *child)
{
    int kind = json_text_kind(json, parent);
    size_t start = skip_over(json, child->end ?: parent.value + 1, ",");
    if ((kind != '{' && kind != '[') || start + 1 >= parent.end)
        return false;
    size_t value = kind == '{' ? skip_over(json, end_of_value(json, start), ":") : start;
    *child = (struct json_place){start, value, end_of_value(json, value)};
    return true;
}

cJSON *json_text_value(const struct json_text *json, struct json_place place)
{
    struct error impossible;
    return parse_bare(part_of(&json->bare, place.value, place.end), &impossible);
}

bool json_text_member(const struct json_text *json, struct json_place object, const char *name,
                      struct json_place *member)
{
    struct json_place each = {0};
    while (json_text_kind(json, object) == '{' && json_text_next(json, object, &each)) {
        AUTO_JSON cJSON *key = json_text_value(
            json, (struct json_place){.value = each.start, .end = end_of_value(json, each.start)});
        if (strcmp(cJSON_GetStringValue(key) ?: "", name) == 0) {
            *member = each;
            return true;
        }
    }
    return false;
}

bool json_text_is_blank(const struct json_text *json, struct json_place parent)
{
    return text_trim(part_of(&json->text, parent.value + 1, parent.end - 1)).length == 0;
}

static void splice(struct json_text *json, size_t start, size_t end, struct span replacement)
{
    struct buffer text = {0};
    buffer_put(&text, part_of(&json->text, 0, start));
    buffer_put(&text, replacement);
    buffer_put(&text, part_of(&json->text, end, json->text.length));
    buffer_release(&json->text);
    json->text = text;
    strip_comments(json);
}

/* Where the white space before `at` begins. */
static size_t back_over_space(const struct buffer *text, size_t at)
{
    while (at > 0 && json_is_space(text->data[at - 1]))
        at--;
    return at;
}

/* As a comment sees it: a lone carriage return ends one too. */
static bool breaks_line(const struct json_text *json, size_t start, size_t end)
{
    struct reader part = reader_of(part_of(&json->text, start, end));
    return reader_take_while(&part, is_in_line).length < end - start;
}

static struct span indent_at(const struct json_text *json, size_t at)
{
    while (at > 0 && json->text.data[at - 1] != '\n')
        at--;
    struct reader line = reader_of(part_of(&json->text, at, json->text.length));
    return reader_take_while(&line, isblank);
}

static struct span indent_step(const struct json_text *json)
{
    struct json_place first = {0};
    struct span step = {0};
    if (json_text_next(json, json_text_root(json), &first))
        step = indent_at(json, first.start);
    return step.length ? step : span_of_string(READABLE_INDENT);
}

/* A line break as the file writes them, and the indentation of the line that `parent` begins on. */
static void put_break(struct buffer *out, const struct json_text *json, struct json_place parent)
{
    bool has_returns = span_contains(buffer_span(&json->text), "\r\n");
    buffer_put_string(out, has_returns ? "\r\n" : "\n");
    buffer_put(out, indent_at(json, parent.start));
}

static void put_lines(struct buffer *out, const struct json_text *json, struct json_place parent,
                      const char *label, const cJSON *value)
{
    AUTO_BUFFER struct buffer readable = {0};
    buffer_put_string(&readable, label);
    json_put_readable(&readable, value);
    struct span step = indent_step(json);
    for (struct reader lines = reader_of(buffer_span(&readable)); !reader_done(&lines);) {
        struct reader line = reader_of(reader_until(&lines, '\n'));
        put_break(out, json, parent);
        do
            buffer_put(out, step);
        while (reader_accept(&line, READABLE_INDENT));
        buffer_put(out, line.rest);
    }
}

bool json_text_append(struct json_text *json, struct json_place parent, const char *name,
                      const cJSON *value)
{
    size_t closing = parent.end - 1;
    size_t at = back_over_space(&json->text, closing);
    size_t after_last = back_over_space(&json->bare, closing);
    bool is_first = after_last == parent.value + 1;
    bool has_comma = json->bare.data[after_last - 1] == ',';
    bool is_spread = breaks_line(json, at, closing);

    AUTO_FREE char *label = name ? string_format("\"%s\": ", name) : string_copy("");
    AUTO_BUFFER struct buffer added = {0};
    if (is_spread || is_first) {
        put_lines(&added, json, parent, label, value);
    } else {
        buffer_put_format(&added, " %s", label);
        json_put_compact(&added, value);
    }
    if (is_first && !is_spread)
        put_break(&added, json, parent);
    buffer_put_string(&added, has_comma ? "," : "");
    splice(json, at, at, buffer_span(&added));
    if (!is_first && !has_comma)
        splice(json, after_last, after_last, span_of_string(","));
    return is_first && !is_spread;
}

void json_text_remove(struct json_text *json, struct json_place parent, struct json_place child,
                      bool rejoin)
{
    size_t before = back_over_space(&json->bare, child.start) - 1;
    size_t after = skip_over(json, child.end, "");
    bool comma_follows = json->bare.data[after] == ',';
    bool is_only = before == parent.value && !comma_follows;

    AUTO_BUFFER struct buffer line_break = {0};
    put_break(&line_break, json, parent);
    struct span rest = part_of(&json->text, child.end, json->text.length);
    size_t end = child.end;
    if (rejoin && is_only && span_starts_with(rest, buffer_string(&line_break)))
        end += line_break.length;
    size_t start = back_over_space(&json->text, child.start);
    /* The line break after a comment must stay, unless another follows. */
    bool ends_line = end < after && breaks_line(json, end, after);
    if (start > before + 1 && !ends_line &&
        !(comma_follows && !is_in_line(json->text.data[after + 1])))
        start = child.start;

    if (comma_follows)
        splice(json, after, after + 1, (struct span){0});
    splice(json, start, end, (struct span){0});
    if (!comma_follows && !is_only)
        splice(json, before, before + 1, (struct span){0});
}

void json_text_set_string(struct json_text *json, struct json_place place, const char *value)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *string = cJSON_CreateString(value);
    json_put_compact(&text, string);
    splice(json, place.value, place.end, buffer_span(&text));
}
