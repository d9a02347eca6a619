#include "guard/hooks/once.h"

#include <stdlib.h>

#include "policy/approval_store.h"
#include "support/clock.h"

#define REQUEST_VERSION 1

/* A command's description and timeout are left out: an agent rewords them when it tries again. */
static cJSON *describe(const struct tool_call *call)
{
    AUTO_FREE char *real_folder = realpath(call->folder, NULL);
    cJSON *request = json_new_object();
    json_add_integer(request, "hook", REQUEST_VERSION);
    json_add_string(request, "folder", real_folder ?: call->folder);
    cJSON *needs = json_add_array(request, "needs");
    bool writes = false;
    for (size_t i = 0; i < call->count; i++) {
        cJSON *need = json_add_object(needs, NULL);
        json_add_string(need, "action", action_name(guard_call_action(&call->parts[i])));
        json_add_bytes(need, "resource", call->parts[i].text);
        writes |= call->parts[i].kind == CALL_WRITE;
    }
    if (writes) {
        AUTO_BUFFER struct buffer input = {0};
        json_put_normal(&input, call->input);
        struct digest digest = digest_of(buffer_span(&input));
        json_add_string(request, "input", digest_name(&digest).text);
    }
    return request;
}

bool once_redeem(const struct tool_call *call, const struct signing_key *key,
                 struct approval *approval)
{
    AUTO_APPROVAL_REQUEST struct approval_request request =
        approval_request_of(key, describe(call));
    struct span signed_for = buffer_span(&request.canonical);
    struct error taken;
    return approval_store_find(&request.code, approval) &&
           approval_holds(approval, &key->public_key, signed_for, clock_wall()) &&
           approval_store_spend(&request.code, approval, &taken);
}

bool once_offer(const struct tool_call *call, const struct guard_answer *refusal,
                const struct signing_key *key, struct approval_code *code, struct error *error)
{
    AUTO_APPROVAL_REQUEST struct approval_request request =
        approval_request_of(key, describe(call));
    *code = request.code;
    AUTO_JSON cJSON *notice = json_new_object();
    json_add_string(notice, "agent", call->host->title);
    json_add_string(notice, "name", call->host->name);
    json_add_string(notice, "rule", refusal->decision.rule);
    json_add_string(notice, "why", refusal->why);
    /* Renaming over a file makes ext4 write it out at once, which takes longer than all else. */
    approval_store_withdraw(code);
    approval_store_prune();
    return approval_store_post(&request, notice, error);
}
