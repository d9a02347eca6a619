/* The guest's requests to send and to receive. */
#include <errno.h>

#include "broker/peers/errand.h"
#include "broker/peers/inbox.h"
#include "crypto/base64.h"
#include "guest/abi/peers.h"
#include "support/text.h"

int errand_send(struct errand *errand)
{
    struct span name = errand_field(errand);
    struct span bytes = errand->fields.rest;
    if (errand->fields.failed)
        return ERRAND_MALFORMED;
    if (errand->stage == ERRAND_ASKED)
        return errand_conclude(errand);
    if (bytes.length > PEERS_MAX_MESSAGE)
        return errand_fail(errand, EMSGSIZE,
                           "a message is at most %d bytes; split it, or hand over a folder",
                           PEERS_MAX_MESSAGE);
    int status = errand_greet(errand, name);
    if (status)
        return status;

    struct request request = {.action = ACTION_MESSAGE_SEND, .peer.name = name};
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "size", bytes.length);
    witness_add_salted(details, "message", bytes);
    AUTO_JSON cJSON *particulars = inbox_particulars(bytes);
    status = errand_judge(errand, "send", &request, details, particulars);
    if (status)
        return status;

    AUTO_PACKET struct packet packet = {.head = peers_new_request(errand->peers, "message")};
    json_add_string(packet.head, "salt", json_get_string(json_get(details, "message"), "salt"));
    buffer_put(&packet.body, bytes);
    return errand_ask(errand, errand->peer.partition.text, &packet);
}

static void put_as_json(struct errand *errand, const struct inbox_message *message)
{
    struct span bytes = buffer_span(&message->bytes);
    AUTO_JSON cJSON *object = json_new_object();
    json_add_string(object, "from", message->from.name);
    json_add_string(object, "partition", message->from.partition.text);
    json_add_string(object, "artifact", message->from.artifact.text);
    AUTO_FREE char *text = text_is_utf8(bytes) ? span_to_string(bytes) : NULL;
    if (text) {
        json_add_string(object, "text", text);
    } else {
        AUTO_BUFFER struct buffer encoded = {0};
        base64_put(&encoded, bytes, BASE64_PADDED);
        json_add_string(object, "base64", buffer_string(&encoded));
    }
    AUTO_BUFFER struct buffer line = {0};
    INVARIANT(json_put_canonical(&line, object));
    buffer_put_u8(&line, '\n');
    errand_put_output(errand, buffer_span(&line));
}

static void on_wait_over(struct timer *timer)
{
    connection_wake(CONTAINER_OF(timer, struct errand, timer)->connection);
}

static bool begin_wait(struct errand *errand, struct span wait)
{
    AUTO_FREE char *text = span_to_string(wait);
    uint64_t duration = 0;
    if (span_is(wait, PEERS_WAIT_FOREVER))
        duration = UINT64_MAX;
    else if (wait.length > 0 && !text_parse_duration(text, &duration, &errand->error))
        return false;
    errand->stage = ERRAND_LISTENING;
    errand->deadline = terms_deadline(duration);
    errand->timer.expired = on_wait_over;
    if (errand->deadline != UINT64_MAX)
        loop_arm(errand->peers->broker->loop, &errand->timer, errand->deadline);
    return true;
}

/* The connection is not paused while it waits, so a receiver that goes away takes no message. */
int errand_receive(struct errand *errand)
{
    bool as_json = span_is(errand_field(errand), PEERS_FORMAT_JSON);
    struct span wait = errand_field(errand);
    if (!reader_done(&errand->fields))
        return ERRAND_MALFORMED;
    bool has_given_up = errand->stage == ERRAND_LISTENING && errand->connection->input_ended;
    if (errand->stage == ERRAND_NEW && !begin_wait(errand, wait))
        return EINVAL;

    const struct inbox_message *message = has_given_up ? NULL : inbox_first(errand->peers);
    if (!message && !has_given_up && clock_monotonic() < errand->deadline)
        return ERRAND_WAITING;
    if (!message)
        return errand_fail(errand, ENOMSG, "no message has come");
    if (as_json)
        put_as_json(errand, message);
    else
        errand_put_output(errand, buffer_span(&message->bytes));
    inbox_take_first(errand->peers);
    return 0;
}
