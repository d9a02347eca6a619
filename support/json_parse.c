/* The strict check that stands between untrusted bytes and cJSON. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/file.h"
#include "support/json.h"
#include "support/number.h"
#include "support/text.h"

/* cJSON reads no more than this of a number. */
#define MAX_NUMBER_LENGTH 63

struct check {
    struct reader input;
    const char *problem;
};

static bool check_value(struct check *check, unsigned depth);

static bool reject(struct check *check, const char *problem)
{
    check->problem = problem;
    return false;
}

int json_is_space(int byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static void skip_space(struct reader *input)
{
    reader_take_while(input, json_is_space);
}

static bool skip_digits(struct reader *input)
{
    return reader_take_while(input, isdigit).length > 0;
}

static bool check_number(struct check *check)
{
    struct reader *input = &check->input;
    struct span number = input->rest;
    reader_accept(input, "-");
    if (!reader_accept(input, "0") && !skip_digits(input))
        return reject(check, "expected a value");
    if (reader_accept(input, ".") && !skip_digits(input))
        return reject(check, "expected digits after the decimal point");
    if (reader_accept(input, "e") || reader_accept(input, "E")) {
        if (!reader_accept(input, "+"))
            reader_accept(input, "-");
        if (!skip_digits(input))
            return reject(check, "expected digits in the exponent");
    }
    number.length -= input->rest.length;
    AUTO_FREE char *text = span_to_string(number);
    if (number.length > MAX_NUMBER_LENGTH)
        return reject(check,
                      "the number has more than " NUMBER_TEXT(MAX_NUMBER_LENGTH) " characters");
    if (isinf(strtod(text, NULL)))
        return reject(check, "the number is too large");
    return true;
}

/* The four digits after \u, or 0 if they are not there. */
static unsigned take_code_unit(struct reader *input)
{
    uint8_t bytes[2];
    if (!text_from_hex(span_of(input->rest.data, size_min(input->rest.length, 4)), bytes, 2))
        return 0;
    reader_take(input, 4);
    return (unsigned)bytes[0] << 8 | bytes[1];
}

static bool check_escape(struct check *check)
{
    enum {
        SURROGATE_MASK = 0xfc00,
        HIGH = 0xd800,
        LOW = 0xdc00
    };
    struct reader *input = &check->input;
    int next = reader_peek(input);
    if (next > 0 && strchr("\"\\/bfnrt", next)) {
        reader_u8(input);
        return true;
    }
    if (!reader_accept(input, "u"))
        return reject(check, "unknown escape; write a backslash as \\\\");
    unsigned unit = take_code_unit(input);
    if (unit == 0)
        return reject(check, "\\u needs four hex digits, not all zero");
    if ((unit & SURROGATE_MASK) == LOW ||
        ((unit & SURROGATE_MASK) == HIGH &&
         !(reader_accept(input, "\\u") && (take_code_unit(input) & SURROGATE_MASK) == LOW)))
        return reject(check, "half of a surrogate pair");
    return true;
}

static int is_plain_ascii(int byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static bool check_string(struct check *check)
{
    if (!reader_accept(&check->input, "\""))
        return reject(check, "expected a name in double quotes");
    for (;;) {
        reader_take_while(&check->input, is_plain_ascii);
        if (reader_peek(&check->input) < ' ')
            return reject(check, "the string is not closed, or holds a control character");
        int32_t character = text_take_character(&check->input);
        if (character < 0)
            return reject(check, "the text is not UTF-8");
        if (character == '"')
            return true;
        if (character == '\\' && !check_escape(check))
            return false;
    }
}

static bool check_members(struct check *check, bool named, unsigned depth)
{
    struct reader *input = &check->input;
    const char *closer = named ? "}" : "]";
    if (depth >= JSON_MAX_DEPTH)
        return reject(check, "nested more than " NUMBER_TEXT(JSON_MAX_DEPTH) " deep");
    skip_space(input);
    if (reader_accept(input, closer))
        return true;
    do {
        if (named) {
            skip_space(input);
            if (!check_string(check))
                return false;
            skip_space(input);
            if (!reader_accept(input, ":"))
                return reject(check, "expected ':'");
        }
        if (!check_value(check, depth + 1))
            return false;
        skip_space(input);
    } while (reader_accept(input, ","));
    return reader_accept(input, closer) ||
           reject(check, named ? "expected ',' or '}'" : "expected ',' or ']'");
}

static bool check_value(struct check *check, unsigned depth)
{
    struct reader *input = &check->input;
    skip_space(input);
    if (reader_accept(input, "{"))
        return check_members(check, true, depth);
    if (reader_accept(input, "["))
        return check_members(check, false, depth);
    if (reader_peek(input) == '"')
        return check_string(check);
    return reader_accept(input, "true") || reader_accept(input, "false") ||
           reader_accept(input, "null") || check_number(check);
}

/* The slips of whoever writes JSON by hand, from the text that was taken and the rest. */
static const char *advice_for(struct span taken, struct span rest)
{
    struct span before = text_trim(taken);
    bool follows_comma = before.length > 0 && before.data[before.length - 1] == ',';
    if (follows_comma && (span_starts_with(rest, "}") || span_starts_with(rest, "]")))
        return "; remove the comma before it";
    if (span_starts_with(rest, "//") || span_starts_with(rest, "/*") || span_starts_with(rest, "#"))
        return "; JSON has no comments, so remove this one";
    if (span_starts_with(rest, "```"))
        return "; remove the Markdown fence around it";
    if (span_starts_with(rest, "'") || span_starts_with(rest, "\u201c"))
        return "; use plain double quotes";
    return before.length == 0 && rest.length == 0 ? ", but it is empty" : "";
}

static bool check_syntax(struct span text, struct error *error)
{
    struct check check = {.input = reader_of(text)};
    if (check_value(&check, 0)) {
        skip_space(&check.input);
        if (reader_done(&check.input))
            return true;
        check.problem = "more text follows the value";
    }
    size_t line = 1;
    size_t column = 1;
    struct span taken = span_of(text.data, text.length - check.input.rest.length);
    for (size_t i = 0; i < taken.length; i++) {
        line += text.data[i] == '\n';
        column = text.data[i] == '\n' ? 1 : column + 1;
    }
    return fail(error, ERROR_CONFIG, "invalid JSON at line %zu, column %zu: %s%s", line, column,
                check.problem, advice_for(taken, check.input.rest));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool check_unique_names(const cJSON *json, struct error *error)
{
    size_t count = 0;
    bool is_ascending = true;
    for (const cJSON *member = json->child; member; member = member->next, count++) {
        if (member->child && !check_unique_names(member, error))
            return false;
        if (is_ascending && member->string && member->next)
            is_ascending = strcmp(member->string, member->next->string) < 0;
    }
    /* As in an array, and in all that we sign. */
    if (is_ascending)
        return true;

    AUTO_FREE const char **names = memory_new(count, sizeof(char *));
    count = 0;
    for (const cJSON *member = json->child; member; member = member->next)
        names[count++] = member->string;
    qsort(names, count, sizeof(char *), compare_names);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(names[i - 1], names[i]) == 0)
            return fail(error, ERROR_CONFIG, "invalid JSON: the member \"%s\" appears twice",
                        names[i]);
    }
    return true;
}

cJSON *json_parse(struct span text, struct error *error)
{
    if (!check_syntax(text, error))
        return NULL;
    AUTO_JSON cJSON *json = cJSON_ParseWithLength((const char *)text.data, text.length);
    if (!json) {
        error_set(error, ERROR_INTERNAL, "the host is out of memory for this JSON document");
        return NULL;
    }
    return check_unique_names(json, error) ? TAKE(json) : NULL;
}

static int is_in_number(int byte)
{
    return byte != 0 && strchr("0123456789+-.eE", byte);
}

/* The next number in a text that has passed the check. */
static struct span take_number(struct reader *input)
{
    while (reader_peek(input) != '-' && !isdigit(reader_peek(input))) {
        INVARIANT(input->rest.length > 0);
        if (reader_u8(input) != '"')
            continue;
        for (uint8_t byte; (byte = reader_u8(input)) != '"';)
            reader_take(input, byte == '\\');
    }
    return reader_take_while(input, is_in_number);
}

/* cJSON copies and frees a `valuestring` whatever the type, and has no use for a number's. */
static void keep_numbers(cJSON *json, struct reader *text)
{
    if (cJSON_IsNumber(json))
        json->valuestring = span_to_string(take_number(text));
    for (cJSON *member = json->child; member; member = member->next)
        keep_numbers(member, text);
}

cJSON *json_parse_exact(struct span text, struct error *error)
{
    cJSON *json = json_parse(text, error);
    struct reader reader = reader_of(text);
    if (json)
        keep_numbers(json, &reader);
    return json;
}

cJSON *json_read_file(const char *path, size_t limit, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read_text(path, limit, &text, error))
        return NULL;
    cJSON *json = json_parse(buffer_span(&text), error);
    if (!json)
        error_prefix(error, "%s", path);
    return json;
}
