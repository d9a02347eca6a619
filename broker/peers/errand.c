#include "broker/peers/errand.h"

#include <errno.h>
#include <stdlib.h>

#include "broker/frame.h"
#include "guest/abi/peers.h"
#include "support/text.h"

static const struct {
    int (*serve)(struct errand *errand);
    bool is_for_messages;
} handlers[] = {
    [PEERS_SEND] = {errand_send, true},          /* message.send */
    [PEERS_RECEIVE] = {errand_receive, true},    /* what message.receive has let in */
    [PEERS_DELEGATE] = {errand_delegate, false}, /* capability.delegate */
    [PEERS_REVOKE] = {errand_revoke, false},     /* only gives up authority */
    [PEERS_LIST] = {errand_list, false},         /* only tells the guest what it has */
};

struct span errand_field(struct errand *errand)
{
    size_t before = errand->fields.rest.length;
    struct span field = reader_until(&errand->fields, '\0');
    if (field.length == before || field.length > PEERS_MAX_FIELD)
        errand->fields.failed = true;
    return field;
}

void errand_put_output(struct errand *errand, struct span bytes)
{
    frame_put_stream(connection_output(errand->connection), PEERS_OUTPUT, bytes);
}

int errand_fail(struct errand *errand, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    error_set(&errand->error, ERROR_IO, "%s", text);
    return code;
}

static void on_answer(struct petition *petition)
{
    struct errand *errand = CONTAINER_OF(petition, struct errand, petition);
    errand->connection->paused = false;
    connection_wake(errand->connection);
}

static int await_answer(struct errand *errand, enum run_key key, const char *partition,
                        const struct packet *request)
{
    petition_start(&errand->petition, errand->peers->broker->loop, key, partition, request);
    errand->connection->paused = true;
    return ERRAND_WAITING;
}

int errand_greet(struct errand *errand, struct span name)
{
    if (errand->stage == ERRAND_GREETED)
        return 0;
    errand->stage = ERRAND_GREETED;
    const struct capability *grant = gate_find(errand->peers->broker->gate, CLASS_MESSAGING, name);
    /* Without a grant nobody is looked for, so the refusal says nothing of who is running. */
    if (!capability_is_live(grant))
        return 0;
    AUTO_PACKET struct packet greeting = {.head = peers_new_request(errand->peers, "greet")};
    return await_answer(errand, RUN_BY_NAME, grant->scope, &greeting);
}

static void record_outcome(struct errand *errand, int status)
{
    struct broker *broker = errand->peers->broker;
    uint64_t seq = TAKE(errand->seq);
    if (!seq)
        return;
    if (status) {
        errno = status;
        judge_failure(broker, seq);
        return;
    }
    AUTO_JSON cJSON *details = json_new_object();
    uint64_t peer_seq;
    if (json_get_u64(errand->petition.answer.head, "seq", &peer_seq))
        json_add_u64(details, "peer_seq", peer_seq);
    judge_outcome(broker, seq, details);
}

int errand_conclude(struct errand *errand)
{
    record_outcome(errand, errand->petition.status);
    errand->error = errand->petition.error;
    return errand->petition.status;
}

int errand_judge(struct errand *errand, const char *name, struct request *request, cJSON *details,
                 const cJSON *particulars)
{
    struct broker *broker = errand->peers->broker;
    struct petition *greeting = &errand->petition;
    bool is_known = party_get(greeting->answer.head, "peer", &errand->peer);
    if (is_known) {
        request->peer.artifact = span_of_string(errand->peer.artifact.text);
        party_add(details, "peer", &errand->peer);
    } else if (greeting->status == EACCES) {
        request->excluded = REASON_PEER_NOT_GRANTED;
    }
    request->capability = gate_find(broker->gate, CLASS_MESSAGING, request->peer.name);
    struct operation operation = {
        .name = name,
        .requests = request,
        .count = 1,
        .details = details,
        .particulars = particulars,
        .asker = errand->connection,
    };
    uint64_t seq;
    int status = judge(broker, &operation, &seq);
    if (status) {
        AUTO_BUFFER struct buffer why = {0};
        judge_put_refusal(broker, &why);
        return errand_fail(errand, status, "%s", buffer_string(&why));
    }
    errand->seq = seq;
    if (is_known)
        return 0;
    if (greeting->status)
        return errand_conclude(errand);
    record_outcome(errand, EPROTO);
    return errand_fail(errand, EPROTO, "the partition's supervisor is another version of rvm");
}

int errand_ask(struct errand *errand, const char *partition, const struct packet *request)
{
    errand->stage = ERRAND_ASKED;
    return await_answer(errand, RUN_BY_ID, partition, request);
}

static void reset(struct errand *errand)
{
    petition_release(&errand->petition);
    loop_disarm(errand->peers->broker->loop, &errand->timer);
    *errand = (struct errand){
        .peers = errand->peers,
        .connection = errand->connection,
        .is_for_messages = errand->is_for_messages,
        .petition.done = on_answer,
    };
}

static void finish(struct errand *errand, int status)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u32(&body, (uint32_t)status);
    if (status)
        text_put_safe(&body, span_of_string(errand->error.text));
    frame_put(connection_output(errand->connection), PEERS_DONE, buffer_span(&body),
              (struct span){0});
    reset(errand);
}

static size_t serve_frame(struct connection *connection, struct span input)
{
    struct errand *errand = connection->state;
    struct frame frame;
    enum frame_state state = frame_read(input, &frame);
    if (state == FRAME_IS_PARTIAL)
        return 0;
    uint32_t type = frame.type;
    bool is_known = state == FRAME_IS_WHOLE && type < COUNT_OF(handlers) && handlers[type].serve &&
                    handlers[type].is_for_messages == errand->is_for_messages;
    if (is_known)
        errand->fields = reader_of(frame.body);
    int status = is_known ? handlers[type].serve(errand) : ERRAND_MALFORMED;
    if (status == ERRAND_MALFORMED)
        broker_violation(connection->broker, "a bad request of type %u and %u bytes about peers",
                         type, frame.length);
    if (status < 0)
        return 0;
    finish(errand, status);
    return frame.whole.length;
}

static void errand_close(struct connection *connection)
{
    struct errand *errand = connection->state;
    record_outcome(errand, ECANCELED);
    reset(errand);
    free(errand);
}

static const struct service errand_service = {
    .input_limit = CONNECTION_MAX_MESSAGE,
    .serve = serve_frame,
    .close = errand_close,
};

void errands_wake_receivers(struct broker *broker)
{
    for (struct connection *each = broker->connections; each; each = each->next) {
        const struct errand *errand = each->service == &errand_service ? each->state : NULL;
        if (errand && errand->stage == ERRAND_LISTENING)
            connection_wake(each);
    }
}

static int accept_errands(struct connection *connection, bool is_for_messages)
{
    struct errand *errand = memory_new(1, sizeof *errand);
    errand->peers = connection->broker->services->peers;
    errand->connection = connection;
    errand->is_for_messages = is_for_messages;
    reset(errand);
    connection->service = &errand_service;
    connection->state = errand;
    return 0;
}

int messages_accept(struct connection *connection, struct span body)
{
    (void)body;
    return accept_errands(connection, true);
}

int capabilities_accept(struct connection *connection, struct span body)
{
    (void)body;
    return accept_errands(connection, false);
}
