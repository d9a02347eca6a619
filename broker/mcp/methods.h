/* What the table in filter.c names. See struct method for the two contracts. */
#pragma once

#include "broker/mcp/conversation.h"

typedef bool method_serve(struct conversation *conversation, const struct method *method,
                          const struct rpc_message *message);
typedef bool method_vet(struct conversation *conversation, cJSON *result);

/* lifecycle.c */
method_serve serve_initialize;
method_vet vet_initialize;

/* tools.c */
method_serve serve_list;
method_vet vet_list;
method_serve serve_call;

/* Answers with an error. Returns true, as a method_serve that is done does. */
bool method_reject(struct conversation *conversation, const cJSON *id, enum rpc_code code,
                   const char *text);

/* Deletes each member of `object` that is not in `names`, which ends with NULL. */
void method_keep_only(cJSON *object, const char *const *names);
