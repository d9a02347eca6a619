#include "cli/evidence.h"

#include <stdlib.h>

void key_arguments_release(struct key_arguments *arguments)
{
    string_list_release(&arguments->words);
    key_list_release(&arguments->keys);
}

bool key_arguments_load(struct key_arguments *arguments, struct error *error)
{
    if (!key_list_add_arguments(&arguments->keys, &arguments->words, error))
        return false;
    return arguments->words.count > 0 ||
           fail(error, ERROR_USAGE,
                "there is no key to check with; give --key what 'rvm key show' prints on the host "
                "that ran the agent");
}

bool key_arguments_check_outside(const struct key_arguments *arguments, const char *folder,
                                 struct error *error)
{
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    if (!real_folder)
        return true;
    AUTO_FREE char *prefix = string_format("%s/", real_folder);
    for (size_t i = 0; i < arguments->words.count; i++) {
        AUTO_FREE char *real_key = realpath(arguments->words.items[i], NULL);
        if (real_key && span_starts_with(span_of_string(real_key), prefix))
            return fail(error, ERROR_KEY,
                        "the key %s lies in the folder that is being checked, so it proves "
                        "nothing; get it from the host's operator, and keep it elsewhere",
                        arguments->words.items[i]);
    }
    return true;
}

cJSON *evidence_finding_json(enum finding finding, const struct error *error)
{
    cJSON *json = json_new_object();
    json_add_string(json, "verdict", finding_name(finding));
    if (finding != FINDING_VALID)
        json_add_string(json, "problem", error->text);
    return json;
}

void evidence_complain(const char *subject, const struct error *problem)
{
    cli_line(stderr, "rvm: %s: %s: %s", subject, finding_name(finding_of(false, problem)),
             problem->text);
}

int evidence_give_up(const struct error *error, bool json)
{
    cli_complain(error);
    if (json) {
        AUTO_JSON cJSON *result = evidence_finding_json(FINDING_UNDECIDABLE, error);
        cli_print_json(result);
    }
    return FINDING_UNDECIDABLE;
}

char *evidence_text(const cJSON *value)
{
    if (cJSON_IsString(value))
        return string_copy(value->valuestring);
    AUTO_BUFFER struct buffer text = {0};
    return string_copy(value && json_put_canonical(&text, value) ? buffer_string(&text) : "?");
}
