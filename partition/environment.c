#include "partition/environment.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "rvf/manifest.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_FILE_SIZE MIB

void environment_release(struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        free(environment->items[i]);
    free(environment->items);
    *environment = (struct environment){0};
}

struct span environment_name(const char *assignment)
{
    return span_of(assignment, strcspn(assignment, "="));
}

static int compare_names(const char *a, const char *b)
{
    struct span first = environment_name(a);
    struct span second = environment_name(b);
    int order = memcmp(a, b, size_min(first.length, second.length));
    return order ? order : (first.length > second.length) - (first.length < second.length);
}

/* Where the variable is, or belongs. */
static size_t place_of(const struct environment *environment, const char *assignment)
{
    size_t low = 0;
    for (size_t high = environment->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(environment->items[middle], assignment) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void environment_set(struct environment *environment, const char *assignment)
{
    size_t at = place_of(environment, assignment);
    if (at < environment->count && compare_names(environment->items[at], assignment) == 0) {
        free(environment->items[at]);
    } else {
        char **items = memory_grow(environment->items, environment->count, sizeof *items);
        memmove(&items[at + 1], &items[at], (environment->count - at) * sizeof *items);
        environment->items = items;
        environment->count++;
    }
    environment->items[at] = string_copy(assignment);
}

static bool set_within_limit(struct environment *environment, const char *assignment,
                             struct error *error)
{
    environment_set(environment, assignment);
    return environment->count <= RUN_MAX_VARIABLES ||
           fail(error, ERROR_USAGE, "there are more than %d variables; pass such data in a file",
                RUN_MAX_VARIABLES);
}

static int is_name_character(int character)
{
    return character > 0 && (isalnum(character) || strchr("_.-", character));
}

static struct span take_name(struct reader *reader)
{
    return reader_take_while(reader, is_name_character);
}

bool environment_give(struct environment *environment, const char *text, struct error *error)
{
    struct reader reader = reader_of(span_of_string(text));
    struct span name = take_name(&reader);
    if (name.length && reader_accept(&reader, "="))
        return set_within_limit(environment, text, error);
    if (!name.length || !reader_done(&reader))
        return fail(error, ERROR_USAGE,
                    "expected NAME=VALUE, with a name of letters, digits and underscores");

    const char *value = getenv(text);
    if (!value)
        return fail(error, ERROR_USAGE,
                    "a name stands alone, but rvm's own environment has no such variable to pass "
                    "on; export it, or write NAME=VALUE");
    AUTO_FREE char *assignment = string_format("%s=%s", text, value);
    return set_within_limit(environment, assignment, error);
}

static bool skip_blanks(struct reader *reader)
{
    bool skipped = false;
    while (reader_accept(reader, " ") || reader_accept(reader, "\t") ||
           reader_accept(reader, "\u00a0"))
        skipped = true;
    return skipped;
}

/* Takes the rest of the line if it is empty or a comment. */
static bool accept_line_end(struct reader *reader)
{
    skip_blanks(reader);
    if (reader_accept(reader, "#")) {
        reader_until(reader, '\n');
        return true;
    }
    return reader_done(reader) || reader_accept(reader, "\n");
}

/* Any other backslash stands for itself, as in a shell. */
static bool accept_escape(struct reader *reader, struct buffer *out)
{
    static const char *const escapes[][2] = {
        {"\\n", "\n"},  {"\\r", "\r"}, {"\\t", "\t"}, {"\\\"", "\""},
        {"\\\\", "\\"}, {"\\$", "$"},  {"\\`", "`"},  {"\\\n", ""},
    };
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (reader_accept(reader, escapes[i][0])) {
            buffer_put_string(out, escapes[i][1]);
            return true;
        }
    }
    return false;
}

static bool take_quoted(struct reader *reader, struct buffer *out, struct error *error)
{
    uint8_t quote = reader_u8(reader);
    while (reader_peek(reader) != quote) {
        if (reader_done(reader))
            return fail(error, ERROR_CONFIG, "the value's quote is never closed");
        if (quote != '"' || !accept_escape(reader, out))
            buffer_put_u8(out, reader_u8(reader));
    }
    reader_u8(reader);
    return accept_line_end(reader) ||
           fail(error, ERROR_CONFIG, "text follows the closing quote; quote the whole value");
}

static bool take_value(struct reader *reader, struct buffer *out, struct error *error)
{
    bool after_blank = skip_blanks(reader);
    if (reader_peek(reader) == '"' || reader_peek(reader) == '\'')
        return take_quoted(reader, out, error);

    /* A # starts a comment only after a blank: passwords and URLs hold it too. */
    AUTO_BUFFER struct buffer value = {0};
    struct reader line = reader_of(reader_until(reader, '\n'));
    while (!reader_done(&line) && !(after_blank && reader_peek(&line) == '#')) {
        after_blank = isblank(reader_peek(&line));
        buffer_put_u8(&value, reader_u8(&line));
    }
    buffer_put(out, text_trim(buffer_span(&value)));
    return true;
}

static bool take_assignment(struct environment *environment, struct reader *reader,
                            struct error *error)
{
    struct span name = take_name(reader);
    if (skip_blanks(reader) && span_is(name, "export") && is_name_character(reader_peek(reader))) {
        name = take_name(reader);
        skip_blanks(reader);
    }
    AUTO_BUFFER struct buffer text = {0};
    buffer_put(&text, name);
    if (reader_accept(reader, "=")) {
        buffer_put_u8(&text, '=');
        if (!take_value(reader, &text, error))
            return false;
    } else if (!accept_line_end(reader)) {
        return fail(error, ERROR_CONFIG, "expected NAME=VALUE, or a comment that starts with #");
    }
    return environment_give(environment, buffer_string(&text), error);
}

static size_t line_number(struct span text, struct reader place)
{
    size_t line = 1;
    for (size_t i = 0; i < text.length - place.rest.length; i++)
        line += text.data[i] == '\n';
    return line;
}

bool environment_read_file(struct environment *environment, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read_text(path, MAX_FILE_SIZE, &text, error))
        return false;
    struct reader reader = reader_of(buffer_span(&text));
    while (!reader_done(&reader)) {
        struct reader start = reader;
        if (!accept_line_end(&reader) && !take_assignment(environment, &reader, error))
            return fail_within(error, "%s, line %zu", path, line_number(buffer_span(&text), start));
    }
    return true;
}
