#include "support/json_equal.h"

bool json_equal(const cJSON *a, const cJSON *b)
{
    if (!a || !b)
        return false;
    if (cJSON_IsString(a) && cJSON_IsString(b))
        return strcmp(a->valuestring, b->valuestring) == 0;
    AUTO_BUFFER struct buffer left = {0};
    AUTO_BUFFER struct buffer right = {0};
    json_put_normal(&left, a);
    json_put_normal(&right, b);
    return span_equal(buffer_span(&left), buffer_span(&right));
}
