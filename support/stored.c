#include "support/stored.h"

#include <errno.h>

static cJSON *blank_of(const struct stored_format *format)
{
    struct error error;
    cJSON *blank = json_parse(span_of_string(format->blank), &error);
    INVARIANT(blank);
    return blank;
}

cJSON *stored_read(const char *path, const struct stored_format *format, struct error *error)
{
    cJSON *json = json_read_file(path, format->limit, error);
    if (json || error->system_code != ENOENT)
        return json;
    AUTO_JSON cJSON *blank = blank_of(format);
    json = json_new_object();
    json_add_u64(json, "version", format->version);
    json_merge(json, blank);
    return json;
}

bool stored_fits(const cJSON *json, const struct stored_format *format)
{
    AUTO_JSON cJSON *blank = blank_of(format);
    for (const cJSON *wanted = blank->child; wanted; wanted = wanted->next) {
        const cJSON *member = json_get(json, wanted->string);
        if (!member || member->type != wanted->type)
            return false;
    }
    return stored_has_version(json, format->version);
}

bool stored_has_version(const cJSON *json, uint64_t version)
{
    uint64_t given;
    return json_get_u64(json, "version", &given) && given == version;
}
