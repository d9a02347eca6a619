#include "broker/approvals.h"

#include <poll.h>

#include "broker/judge.h"
#include "policy/approval_store.h"
#include "policy/holder.h"
#include "support/clock.h"

#define NOTICE_VERSION 1
#define LOOK_INTERVAL (100 * MILLISECOND)

static void add_unless_empty(cJSON *object, const char *name, struct span value)
{
    if (value.length)
        json_add_bytes(object, name, value);
}

/* A resolved address is left out: the approval comes before the name is looked up. */
static void describe_resource(cJSON *need, const struct request *request)
{
    const struct grant *grant = request->capability->grant;
    switch (grant->class) {
    case CLASS_FILESYSTEM: {
        /* The same guest path may be another file in the agent's next run. */
        struct reader beneath = reader_of(request->file.path);
        reader_accept(&beneath, grant->scope);
        AUTO_BUFFER struct buffer path = {0};
        buffer_put_string(&path, grant->host_path);
        buffer_put(&path, beneath.rest);
        json_add_bytes(need, "host_path", buffer_span(&path));
        break;
    }
    case CLASS_NETWORK:
        add_unless_empty(need, "service", request->endpoint.service);
        add_unless_empty(need, "method", request->endpoint.method);
        add_unless_empty(need, "path", request->endpoint.path);
        break;
    case CLASS_PROCESS:
        json_add_string(need, "sha256", digest_hex(&request->command.sha256).text);
        break;
    case CLASS_MODEL:
        add_unless_empty(need, "method", request->model.method);
        add_unless_empty(need, "path", request->model.path);
        add_unless_empty(need, "model", request->model.model);
        break;
    case CLASS_MCP:
        json_add_bytes(need, "server", request->tool.server);
        break;
    case CLASS_MESSAGING:
        add_unless_empty(need, "peer_artifact", request->peer.artifact);
        add_unless_empty(need, "capability", request->peer.capability);
        break;
    default:
        break;
    }
}

static cJSON *describe(const struct broker *broker, const struct operation *operation)
{
    cJSON *request = json_new_object();
    json_add_string(request, "artifact", digest_name(&broker->gate->agent.identity).text);
    const struct holder *holder = operation->requests[0].capability->holder;
    if (holder)
        json_add_string(request, "holder", digest_name(&holder->agent.identity).text);
    json_add_string(request, "operation", operation->name);
    cJSON *needs = json_add_array(request, "needs");
    for (size_t i = 0; i < operation->count; i++) {
        cJSON *need = json_add_object(needs, NULL);
        json_add_string(need, "action", action_name(operation->requests[i].action));
        json_add_bytes(need, "resource", request_name(&operation->requests[i]));
        describe_resource(need, &operation->requests[i]);
    }
    add_unless_empty(request, "source", operation->source);
    add_unless_empty(request, "target", operation->target);
    if (operation->particulars) {
        /* Only integers have a canonical form here, so anything else is bound as its text. */
        AUTO_BUFFER struct buffer text = {0};
        if (json_put_canonical(&text, operation->particulars)) {
            json_add(request, "particulars", json_copy_object(operation->particulars));
        } else {
            buffer_truncate(&text, 0);
            json_put_readable(&text, operation->particulars);
            json_add_string(request, "particulars", buffer_string(&text));
        }
    }
    return request;
}

struct approval_code approvals_put_request(const struct broker *broker,
                                           const struct operation *operation, struct buffer *out)
{
    AUTO_JSON cJSON *request = describe(broker, operation);
    INVARIANT(json_put_canonical(out, request));
    return approval_code_of(broker->approvals.options.key, buffer_span(out));
}

static bool is_remembered(const struct approvals *approvals, const struct approval_code *code)
{
    for (size_t i = 0; i < size_min(approvals->posted_count, APPROVALS_MAX_POSTED); i++) {
        if (strcmp(approvals->posted[i].text, code->text) == 0)
            return true;
    }
    return false;
}

static void remember(struct approvals *approvals, const struct approval_code *code)
{
    struct approval_code *slot = &approvals->posted[approvals->posted_count % APPROVALS_MAX_POSTED];
    if (approvals->posted_count == 0)
        approval_store_prune();
    if (approvals->posted_count++ >= APPROVALS_MAX_POSTED)
        approval_store_withdraw(slot);
    *slot = *code;
}

bool approvals_post(struct broker *broker, const struct operation *operation,
                    const struct approval_code *code, const char *rule, struct error *error)
{
    const struct approval_options *options = &broker->approvals.options;
    /* Another run's notice of the same request is replaced, since it names that run. */
    if (!is_remembered(&broker->approvals, code))
        remember(&broker->approvals, code);
    else if (approval_store_is_posted(code))
        return true;

    AUTO_JSON cJSON *notice = json_new_object();
    json_add_integer(notice, "version", NOTICE_VERSION);
    json_add_string(notice, "code", code->text);
    json_add_string(notice, "asked_at", clock_timestamp(clock_wall()).text);
    json_add_string(notice, "partition", options->partition);
    json_add_string(notice, "name", options->name);
    json_add_string(notice, "agent", broker->gate->agent.name);
    json_add_string(notice, "rule", rule);
    json_add_bytes(notice, "why", policy_set_approval_note(broker->gate->policies, rule));
    json_add(notice, "request", describe(broker, operation));
    return approval_store_post(code, notice, error);
}

static bool has_hung_up(const struct connection *connection)
{
    struct pollfd guest = {.fd = connection->watch.fd};
    return poll(&guest, 1, 0) == 1;
}

/* An approval has come; or a like request has spent one, and this must be posted anew. */
static bool has_news(const struct approvals *approvals, const struct approval_code *code)
{
    struct approval approval;
    return approval_store_find(code, &approval) ||
           (is_remembered(approvals, code) && !approval_store_is_posted(code));
}

static void look_for_approval(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, hold.timer);
    struct broker *broker = connection->broker;
    uint64_t now = clock_monotonic();
    if (broker->ended)
        return;
    /* What an agent has given up on is not done later. */
    if (has_hung_up(connection)) {
        connection_drop(connection);
    } else if (now < connection->hold.deadline &&
               !has_news(&broker->approvals, &connection->hold.code)) {
        loop_arm(broker->loop, timer, now + LOOK_INTERVAL);
    } else {
        connection->paused = connection->hold.asleep = false;
        connection_wake(connection);
        if (connection->service->resume)
            connection->service->resume(connection);
    }
}

enum hold_step approvals_hold(const struct operation *operation, const struct approval_code *code)
{
    struct connection *asker = operation->asker;
    if (!asker || !asker->broker->approvals.options.wait)
        return HOLD_NOT_WANTED;
    struct hold *hold = &asker->hold;
    uint64_t now = clock_monotonic();
    bool begins = !hold->deadline || strcmp(hold->code.text, code->text) != 0;
    if (begins) {
        hold->code = *code;
        hold->deadline = now + asker->broker->approvals.options.wait;
    } else if (now >= hold->deadline) {
        return HOLD_RAN_OUT;
    }
    asker->paused = hold->asleep = true;
    hold->timer.expired = look_for_approval;
    loop_arm(asker->broker->loop, &hold->timer, now + LOOK_INTERVAL);
    return begins ? HOLD_BEGINS : HOLD_GOES_ON;
}

void approvals_end_hold(struct connection *connection)
{
    if (TAKE(connection->hold.deadline))
        loop_disarm(connection->broker->loop, &connection->hold.timer);
}
