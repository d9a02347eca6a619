#include "attest/log_head.h"

#include <stdio.h>

void log_head_advance(struct log_head *head, struct span line, const cJSON *payload)
{
    head->bytes += line.length + 1;
    head->last_line = digest_of(line);
    merkle_add(&head->tree, line);
    snprintf(head->policy_digest.text, sizeof head->policy_digest.text, "%s",
             json_get_text(payload, "policy_digest"));
}
