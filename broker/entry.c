#include "broker/entry.h"

#include <stdlib.h>

#include "support/clock.h"
#include "support/suggest.h"

#define SHORTEST_TIMEOUT_SECONDS 0.001
#define LONGEST_TIMEOUT_SECONDS (7 * 24 * 3600)

bool entry_check_keys(const cJSON *entry, const char *const *keys, struct error *error)
{
    if (!cJSON_IsObject(entry))
        return fail(error, ERROR_CONFIG, "expected an object, with \"%s\"", keys[0]);
    const cJSON *member;
    cJSON_ArrayForEach (member, entry) {
        struct suggestion suggestion = {.typed = span_of_string(member->string)};
        const char *const *key = keys;
        for (; *key && strcmp(*key, member->string) != 0; key++)
            suggestion_offer(&suggestion, *key);
        if (!*key)
            return fail(error, ERROR_CONFIG, "unknown key '%s'; %s", member->string,
                        suggestion_advice(&suggestion).text);
    }
    return true;
}

bool entry_string(const cJSON *entry, const char *key, const char **value, struct error *error)
{
    *value = json_get_string(entry, key);
    return *value || !json_get(entry, key) ||
           fail(error, ERROR_CONFIG, "\"%s\" must be a string", key);
}

bool entry_path(const cJSON *entry, const char *key, char **path, struct error *error)
{
    const char *text;
    if (!entry_string(entry, key, &text, error))
        return false;
    const char *home = getenv("HOME");
    if (text && home && span_starts_with(span_of_string(text), "~/"))
        *path = string_format("%s%s", home, &text[1]);
    else
        *path = text ? string_copy(text) : NULL;
    return true;
}

bool entry_parse_timeout(const cJSON *seconds, uint64_t *timeout)
{
    if (!cJSON_IsNumber(seconds) || seconds->valuedouble < SHORTEST_TIMEOUT_SECONDS ||
        seconds->valuedouble > LONGEST_TIMEOUT_SECONDS)
        return false;
    *timeout = (uint64_t)(seconds->valuedouble * (double)SECOND);
    return true;
}
