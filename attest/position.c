#include "attest/position.h"

void position_add(cJSON *parent, const char *name, const struct log_position *position)
{
    if (!position->partition.text[0]) {
        json_add_string(parent, name, NULL);
        return;
    }
    cJSON *json = json_add_object(parent, name);
    json_add_string(json, "partition", position->partition.text);
    json_add_u64(json, "seq", position->seq);
    json_add_string(json, "receipt", digest_name(&position->receipt).text);
}

bool position_parse(const cJSON *json, struct log_position *position)
{
    *position = (struct log_position){0};
    return cJSON_IsNull(json) ||
           (partition_id_parse(json_get_string(json, "partition"), &position->partition) &&
            json_get_u64(json, "seq", &position->seq) &&
            digest_parse_name(json_get_string(json, "receipt"), &position->receipt));
}

bool position_equal(const struct log_position *a, const struct log_position *b)
{
    return strcmp(a->partition.text, b->partition.text) == 0 && a->seq == b->seq &&
           digest_equal(&a->receipt, &b->receipt);
}

bool partition_id_parse(const char *text, struct partition_id *id)
{
    size_t length = sizeof id->text - 1;
    if (!text || strspn(text, "0123456789abcdef") != length || text[length])
        return false;
    memcpy(id->text, text, sizeof id->text);
    return true;
}
