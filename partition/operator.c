#include "partition/operator.h"

#include <errno.h>

#include "broker/attestation.h"
#include "broker/judge.h"
#include "broker/peers/peers.h"
#include "partition/amend/amend.h"
#include "partition/exec.h"
#include "partition/fork.h"
#include "partition/partition.h"

#define ANY_STATE \
    (PARTITION_RUNNING | PARTITION_SUSPENDING | PARTITION_SUSPENDED | PARTITION_STOPPING)

static void list_capabilities(struct partition *partition, struct control_request *request)
{
    peers_answer_list(partition->broker, request);
}

static void revoke_capability(struct partition *partition, struct control_request *request)
{
    peers_answer_revoke(partition->broker, request);
}

static void answer_quote(struct partition *partition, struct control_request *request)
{
    attestation_answer(partition->broker, request);
}

/* All that the operator may ask. What other supervisors may is in broker/peers/peers.c. */
static const struct operator_request {
    const char *type;
    unsigned legal_in;
    operator_service *serve;
} requests[] = {
    {"exec", PARTITION_RUNNING, answer_exec},
    {"status", ANY_STATE, answer_status},
    {"suspend", PARTITION_RUNNING, answer_suspend},
    {"resume", PARTITION_SUSPENDED, answer_resume},
    {SAVING_REQUEST, PARTITION_RUNNING | PARTITION_SUSPENDED, answer_snapshot},
    {"terminate", ANY_STATE, answer_terminate},
    {"grant", ANY_STATE, answer_grant},
    {"quota", ANY_STATE, answer_quota},
    {"replace-policy", ANY_STATE, answer_policy},
    {"list", ANY_STATE, list_capabilities},
    {FORK_REQUEST, PARTITION_SUSPENDED, answer_fork},
    {"revoke", ANY_STATE, revoke_capability},
    {"quote", ANY_STATE, answer_quote},
};

const char *partition_state_name(enum partition_state state)
{
    static const char *const names[] = {"running", "suspending", "suspended", "stopping"};
    return names[__builtin_ctz(state)];
}

static void refuse_illegal(struct partition *partition, const char *type, int caller)
{
    const char *state = partition_state_name(partition->state);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "request", type);
    json_add_string(details, "state", state);
    judge_lifecycle(partition->broker, "illegal_transition", details);
    control_refuse(caller, EBUSY, "cannot %s %s: it is %s", type, partition_name(partition), state);
}

void operator_record_refusal(struct partition *partition, const char *type,
                             const struct error *error)
{
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "request", type);
    json_add_string(details, "message", error->text);
    judge_lifecycle(partition->broker, "request_refused", details);
}

void operator_refuse(struct partition *partition, const struct control_request *request,
                     const struct error *error)
{
    operator_record_refusal(partition, json_get_string(request->packet.head, "type"), error);
    control_refuse(request->socket, EINVAL, "%s: %s", partition_name(partition), error->text);
}

static const struct operator_request *find_request(const cJSON *head)
{
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (json_string_is(head, "type", requests[i].type))
            return &requests[i];
    }
    return NULL;
}

static void serve(struct control *control, struct control_request *request)
{
    struct partition *partition = CONTAINER_OF(control, struct partition, control);
    const struct operator_request *row = find_request(request->packet.head);
    if (partition->ended)
        control_refuse(request->socket, ESRCH, "the partition %s is not running",
                       partition_name(partition));
    else if (!row)
        peers_serve(partition->broker, request);
    else if (row->legal_in & partition->state)
        row->serve(partition, request);
    else
        refuse_illegal(partition, row->type, request->socket);
}

bool operator_open(struct partition *partition, struct error *error)
{
    partition->control = (struct control){.loop = &partition->loop, .serve = serve};
    return control_open(&partition->control, partition->options->name, partition->id.text, error);
}

void operator_close(struct partition *partition)
{
    control_close(&partition->control);
}
