#include "tests/fuzz/mcp_server.h"

#include "broker/mcp/conversation.h"
#include "support/clock.h"
#include "tests/fuzz/closed_stage.h"

#define PATIENCE (3600 * SECOND)

static struct mcp_server server;
static struct link *newest;

static struct link *open_link(struct conversation *conversation, struct error *error)
{
    (void)error;
    newest = memory_new(1, sizeof *newest);
    *newest = (struct link){.kind = server.kind, .conversation = conversation};
    return newest;
}

static bool check_sent(struct link *link, struct span text, uint64_t number, struct error *error)
{
    (void)link;
    AUTO_RPC_MESSAGE struct rpc_message message = {0};
    FUZZ_OK(rpc_parse(text, &message, error), error);
    INVARIANT(message.kind != RPC_INVALID && !memchr(text.data, '\n', text.length));
    INVARIANT((message.kind == RPC_REQUEST) == (number != 0));
    INVARIANT(!json_string_is(message.params, "name", "forbidden"));
    return true;
}

static bool is_link_busy(const struct link *link)
{
    (void)link;
    return false;
}

static void pause_link(struct link *link, bool paused)
{
    (void)link, (void)paused;
}

static bool finish_link(struct link *link)
{
    return link == newest;
}

static void close_link(struct link *link, cJSON *outcome)
{
    (void)outcome;
    if (link == newest)
        newest = NULL;
    memory_release(&link);
}

static const struct link_kind scripted_link = {open_link,  check_sent,  is_link_busy,
                                               pause_link, finish_link, close_link};

void mcp_server_speak(struct reader *script)
{
    struct span text = script_bytes(script);
    if (!newest || newest->paused)
        return;
    struct conversation *conversation = newest->conversation;
    filter_from_server(conversation, text);
    conversation_adjust(conversation);
}

void mcp_server_grant(void)
{
    struct error error;
    server = (struct mcp_server){
        .name = "s", .kind = &scripted_link, .timeout = PATIENCE, .start_timeout = PATIENCE};
    FUZZ_OK(grants_add(&stage.grants, "mcp=s", &error), &error);
    gate_extend(&stage.gate, CAPABILITY_NEVER_EXPIRES);
}

void mcp_server_accept(struct connection *connection)
{
    connection->opened_under = gate_find(&stage.gate, CLASS_MCP, span_of_string(server.name));
    conversation_open(connection, &server);
}
