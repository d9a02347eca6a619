#include "broker/http/question.h"

#include <ctype.h>
#include <strings.h>

#include "broker/json_survey.h"
#include "support/json.h"

/* Each value costs the parser about a hundred bytes. */
#define MAX_VALUES 500000

static const char *const limit_keys[] = {"max_tokens", "max_completion_tokens",
                                         "max_output_tokens"};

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
    /* What is mended is not ASCII, so it is in no name that matters. */
    AUTO_BUFFER struct buffer mended = {0};
    if (json_survey(body, &mended) > MAX_VALUES)
        return fail(error, ERROR_POLICY, "it has more than %d values", MAX_VALUES);
    AUTO_JSON cJSON *object = json_parse(mended.length ? buffer_span(&mended) : body, error);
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
