#include "broker/http/question.h"

#include <ctype.h>
#include <strings.h>

#include "support/json.h"
#include "support/text.h"

/* Each value costs the parser about a hundred bytes. */
#define MAX_VALUES 500000

static const char *const limit_keys[] = {"max_tokens", "max_completion_tokens",
                                         "max_output_tokens"};

/* `digits` follows a \u. */
static bool is_nul_or_surrogate(struct span digits)
{
    enum {
        FIRST_SURROGATE = 0xd8,
        LAST_SURROGATE = 0xdf
    };
    uint8_t unit[2];
    return text_from_hex(digits, unit, sizeof unit) &&
           ((unit[0] == 0 && unit[1] == 0) ||
            (unit[0] >= FIRST_SURROGATE && unit[0] <= LAST_SURROGATE));
}

/*
 * Conversations quote binary files and cut text short, which gives \u0000 and lone surrogates.
 * json_parse refuses both, so in the copy that it reads they become U+FFFD. No name that matters
 * may hold that. Returns a bound on the number of values.
 */
static size_t copy_for_parsing(struct span body, struct buffer *copy)
{
    buffer_put(copy, body);
    struct reader reader = reader_of(body);
    size_t values = 0;
    bool in_string = false;
    while (reader.rest.length > 0) {
        uint8_t byte = reader_u8(&reader);
        struct span digits;
        if (byte == '"')
            in_string = !in_string;
        else if (!in_string)
            values += byte == ',' || byte == '[' || byte == '{';
        else if (byte == '\\' && reader_u8(&reader) == 'u' &&
                 span_slice(reader.rest, 0, strlen("fffd"), &digits) && is_nul_or_surrogate(digits))
            buffer_patch(copy, body.length - reader.rest.length, span_of_string("fffd"));
    }
    return values;
}

static bool is_plain(const char *text)
{
    struct reader reader = reader_of(span_of_string(text));
    reader_take_while(&reader, isprint);
    return reader_done(&reader);
}

/* Go's decoder ignores a name's case, and gateways take `models` as a list to fall back on. */
static bool check_names(const cJSON *object, struct error *error)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        const char *name = member->string;
        if (!is_plain(name))
            return fail(error, ERROR_POLICY, "a member's name is not printable ASCII");
        if (!strcasecmp(name, "models") ||
            (!strcasecmp(name, "model") && strcmp(name, "model") != 0))
            return fail(error, ERROR_POLICY, "a server could take \"%s\" for the model", name);
    }
    return true;
}

static bool read_model(struct question *question, const cJSON *object, struct error *error)
{
    if (!json_get(object, "model"))
        return true;
    const char *model = json_get_string(object, "model");
    if (!model || !is_plain(model) || strlen(model) > QUESTION_MAX_MODEL)
        return fail(error, ERROR_POLICY, "\"model\" is not a string of at most %d ASCII characters",
                    QUESTION_MAX_MODEL);
    memcpy(question->model, model, strlen(model) + 1);
    return true;
}

bool question_read(struct question *question, struct span body, struct error *error)
{
    *question = (struct question){0};
    if (body.length == 0)
        return true;
    AUTO_BUFFER struct buffer copy = {0};
    if (copy_for_parsing(body, &copy) > MAX_VALUES)
        return fail(error, ERROR_POLICY, "it has more than %d values", MAX_VALUES);
    AUTO_JSON cJSON *object = json_parse(buffer_span(&copy), error);
    if (!object)
        return false;
    if (!cJSON_IsObject(object))
        return fail(error, ERROR_POLICY, "it is not a JSON object");
    for (size_t i = 0; i < COUNT_OF(limit_keys); i++) {
        uint64_t limit;
        if (json_get_u64(object, limit_keys[i], &limit) && limit > question->output_limit)
            question->output_limit = limit;
    }
    return check_names(object, error) && read_model(question, object, error);
}
