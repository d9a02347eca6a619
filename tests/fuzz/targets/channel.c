/*
 * The channel, through a real broker. The script is the guest, another supervisor called B, the
 * operator at the control socket, a model and an MCP server. Nothing is allowed beyond the grants
 * and the policy, and the broker neither spins nor hoards.
 */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/attestation.h"
#include "broker/exec.h"
#include "broker/peers/state.h"
#include "broker/quiesce.h"
#include "policy/holder.h"
#include "policy/path.h"
#include "tests/fuzz/channel_seeds.h"
#include "tests/fuzz/closed_stage.h"
#include "tests/fuzz/mcp_server.h"
#include "tests/fuzz/model_server.h"

#define SLOTS 4
#define MOST_OUTPUT MIB

static const char policy[] =
    "permit (principal, action, resource);"
    "forbid (principal, action, resource is Tool) when { resource.name == \"forbidden\" };";

static struct cast {
    int guests[SLOTS];
    int callers[SLOTS]; /* B's, or the operator's, ends of control connections */
    struct control control;
    struct run_entry b;
    int b_listener;
    struct exec exec;
    int exec_peer;
} cast;

static void check_decision(void *owner, const struct decision_receipt *receipt, uint64_t seq)
{
    (void)owner, (void)seq;
    struct span action = span_of_string(receipt->tool_name);
    if (receipt->check)
        return;
    if (span_starts_with(action, "fs."))
        INVARIANT((span_is(action, "fs.read") || span_is(action, "fs.list")) &&
                  path_is_within(receipt->resource, span_of_string("/w")));
    else
        INVARIANT(span_starts_with(action, "message.") || span_is(action, "mcp.call") ||
                  span_is(action, "model.invoke") || span_is(action, "capability.delegate"));
}

/* The guest. */

static int *take_slot(int *slots, struct reader *script)
{
    return &slots[reader_u8(script) % SLOTS];
}

static void say(int socket, struct span bytes)
{
    if (socket >= 0)
        send(socket, bytes.data, bytes.length, MSG_DONTWAIT);
}

/* Returns the far end. */
static int renew(int *slot)
{
    int ends[2];
    INVARIANT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    fd_release(slot);
    *slot = ends[0];
    return ends[1];
}

static void connect_guest(struct reader *script)
{
    struct error error;
    FUZZ_OK(broker_adopt(stage.broker, renew(take_slot(cast.guests, script)), &error), &error);
}

static void connect_to_server(struct reader *script)
{
    connect_guest(script);
    mcp_server_accept(stage.broker->connections);
}

static void send_request(struct reader *script)
{
    int socket = *take_slot(cast.guests, script);
    struct channel_request header = {CHANNEL_MAGIC, CHANNEL_VERSION, reader_u8(script), 0};
    struct span body = script_bytes(script);
    header.length = body.length;
    say(socket, span_of(&header, sizeof header));
    say(socket, body);
}

static void send_frame(struct reader *script)
{
    int socket = *take_slot(cast.guests, script);
    struct frame_header header = {reader_u8(script), 0};
    struct span body = script_bytes(script);
    header.length = body.length;
    say(socket, span_of(&header, sizeof header));
    say(socket, body);
}

static void send_bytes(struct reader *script)
{
    int socket = *take_slot(cast.guests, script);
    say(socket, script_bytes(script));
}

static void close_socket(struct reader *script)
{
    uint8_t how = reader_u8(script);
    int *slot = take_slot(how & 4 ? cast.callers : cast.guests, script);
    if (how % 4 > SHUT_RDWR)
        fd_release(slot);
    else if (*slot >= 0)
        shutdown(*slot, how % 4);
}

/* The control socket's callers, and the supervisor's owner. */

static void serve_control(struct control *control, struct control_request *request)
{
    (void)control;
    const cJSON *head = request->packet.head;
    if (json_string_is(head, "type", "list"))
        peers_answer_list(stage.broker, request);
    else if (json_string_is(head, "type", "revoke"))
        peers_answer_revoke(stage.broker, request);
    else if (json_string_is(head, "type", "quote"))
        attestation_answer(stage.broker, request);
    else
        peers_serve(stage.broker, request);
}

static void call_control(struct reader *script)
{
    struct error error;
    int *slot = take_slot(cast.callers, script);
    fd_release(slot);
    *slot = run_folder_connect(RUN_BY_NAME, "A", &error);
}

static void answer_as_b(struct reader *script)
{
    int *slot = take_slot(cast.callers, script);
    fd_release(slot);
    *slot = accept(cast.b_listener, NULL, NULL);
}

static cJSON *parse_head(struct span text)
{
    AUTO_BUFFER struct buffer whole = {0};
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == CHANNEL_SEED_A[0])
            buffer_put_format(&whole, CHANNEL_PARTY("A", "%s"), witness_partition(stage.witness));
        else if (text.data[i] == CHANNEL_SEED_B[0])
            buffer_put_string(&whole, CHANNEL_PARTY("B", CHANNEL_B_ID));
        else
            buffer_put_u8(&whole, text.data[i]);
    }
    struct error error;
    AUTO_JSON cJSON *head = json_parse(buffer_span(&whole), &error);
    return head && json_put_canonical(&whole, head) ? TAKE(head) : NULL;
}

static void send_packet(struct reader *script)
{
    struct error error;
    int socket = *take_slot(cast.callers, script);
    uint8_t enclosure = reader_u8(script);
    AUTO_PACKET struct packet packet = {.head = parse_head(script_bytes(script))};
    buffer_put(&packet.body, script_bytes(script));
    if (enclosure == ENCLOSE_HOLDER)
        packet_add_fd(&packet, holder_write(&stage.gate.agent, &stage.policies, &error));
    else if (enclosure == ENCLOSE_GUEST)
        packet_add_fd(&packet, renew(&cast.guests[SLOTS - 1]));
    if (socket >= 0 && packet.head)
        INVARIANT(packet_send(socket, &packet) != EBADF);
}

static void freeze_or_thaw(struct reader *script)
{
    (void)script;
    (stage.broker->input.held ? broker_thaw : broker_quiesce)(stage.broker);
}

static void forget_exec(struct exec *exec, const struct frame_exit *exit)
{
    INVARIANT(!exit || exit->cause != EXIT_CAUSE_EXITED || exit->value <= UINT8_MAX);
    exec->ended = NULL;
}

static void begin_exec(struct reader *script)
{
    (void)script;
    if (cast.exec.ended)
        return;
    struct error error;
    AUTO_FD int input = renew(&cast.exec_peer);
    AUTO_FD int outlet = dup(input);
    cast.exec = (struct exec){.ended = forget_exec};
    FUZZ_OK(exec_prepare(&cast.exec, stage.broker, &stage.options.launch, &input, &outlet, &error),
            &error);
    exec_begin(&cast.exec);
}

static void open_cast(void)
{
    struct error error;
    cast = (struct cast){
        .control = {.loop = &stage.loop, .serve = serve_control},
        .exec_peer = -1,
    };
    for (size_t i = 0; i < SLOTS; i++)
        cast.guests[i] = cast.callers[i] = -1;
    FUZZ_OK(control_open(&cast.control, "A", witness_partition(stage.witness), &error), &error);
    cast.b_listener = run_folder_enter(&cast.b, "B", CHANNEL_B_ID, &error);
    FUZZ_OK(cast.b_listener >= 0, &error);
    mcp_server_grant();
}

static void check_what_guests_heard(struct span input)
{
    static uint8_t heard[64 * KIB];
    for (size_t i = 0; i < SLOTS; i++) {
        ssize_t count = recv(cast.guests[i], heard, sizeof heard, MSG_DONTWAIT);
        INVARIANT(count <= 0 || !model_server_has_leaked(span_of(heard, count), input));
    }
}

static void close_cast(void)
{
    model_server_close();
    control_close(&cast.control);
    run_folder_leave(&cast.b);
    fd_release(&cast.b_listener);
    fd_release(&cast.exec_peer);
    for (size_t i = 0; i < SLOTS; i++) {
        fd_release(&cast.guests[i]);
        fd_release(&cast.callers[i]);
    }
}

void fuzz_one(struct span input)
{
    static const struct step steps[] = {
        {'c', connect_guest},      {'m', connect_to_server}, {'r', send_request},
        {'f', send_frame},         {'x', send_bytes},        {'z', close_socket},
        {'C', call_control},       {'B', answer_as_b},       {'P', send_packet},
        {'S', mcp_server_speak},   {'Q', freeze_or_thaw},    {'E', begin_exec},
        {'M', model_server_speak},
    };
    struct error error;
    closed_stage_open();
    stage.policy = policy;
    stage.settings.name = "A";
    memset(&stage.settings.declared, true, sizeof stage.settings.declared);
    stage.options.capture_limit = KIB;
    stage.options.events.decided = check_decision;
    stage_grant(stage.work, "/w", "ro");
    FUZZ_OK(grants_add(&stage.grants, "inter-agent-messaging=B", &error), &error);
    model_server_grant();
    stage_start();
    open_cast();

    struct reader script = reader_of(input);
    for (size_t i = 0; i < SCRIPT_MAX_STEPS && !stage.ended && reader_peek(&script) >= 0; i++) {
        if (!script_step(steps, COUNT_OF(steps), &script)) {
            reader_u8(&script);
            continue;
        }
        stage_turn();
        stage_settle();
        for (const struct connection *each = stage.broker->connections; each; each = each->next)
            INVARIANT(each->output.length <= MOST_OUTPUT);
    }
    check_what_guests_heard(input);
    close_cast();
    closed_stage_close();
}

void fuzz_start(void)
{
    closed_stage_prepare();
    host_write("f", "a file");
    model_server_prepare();
    channel_seed();
}
