#include "tests/fuzz/channel_seeds.h"

#include "broker/http/wire.h"
#include "guest/abi/peers.h"
#include "guest/abi/process.h"
#include "tests/broker/client.h"
#include "tests/fuzz/model_server.h"
#include "tests/fuzz/script.h"

#define A CHANNEL_SEED_A
#define B CHANNEL_SEED_B
#define BYTES(literal) span_of(literal, sizeof(literal) - 1)
#define RPC(members) "{'jsonrpc':'2.0'," members "}\n"

static struct buffer seed;

static void request(unsigned slot, enum channel_kind kind, struct span body)
{
    script_put(&seed, 'c', "1", slot);
    script_put(&seed, 'r', "11b", slot, kind, body);
}

static void frame(unsigned slot, unsigned type, struct span body)
{
    script_put(&seed, 'f', "11b", slot, type, body);
}

/* `how` is 'C' to call the supervisor, 'B' to take its call, or 0 to go on. */
static void packet(char how, unsigned slot, enum enclosure enclosure, const char *head)
{
    if (how)
        script_put(&seed, how, "1", slot);
    script_put(&seed, 'P', "11js", slot, enclosure, head, enclosure == ENCLOSE_GUEST ? "" : "hi");
}

static void seed_sessions(void)
{
    request(0, CHANNEL_SESSION, BYTES(""));
    request(1, CHANNEL_STDIN, BYTES(""));
    frame(0, FRAME_STDOUT, BYTES("out"));
    frame(0, FRAME_STDERR, BYTES("errors"));
    frame(0, FRAME_MISSING_CALL, BYTES("\7\0\0\0"));
    frame(0, FRAME_OOM_KILL, BYTES("name"));
    script_put(&seed, 'Q', "");
    frame(0, FRAME_QUIESCED, BYTES("\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"));
    script_put(&seed, 'Q', "");
    frame(0, FRAME_EXIT, BYTES("\1\0\0\0\0\0\0\0"));
    script_offer(&seed);

    script_put(&seed, 'E', "");
    request(0, CHANNEL_EXEC, BYTES("\1\0\0\0"));
    request(1, CHANNEL_EXEC_INPUT, BYTES("\1\0\0\0"));
    frame(0, FRAME_STDOUT, BYTES("out"));
    frame(0, FRAME_EXIT, BYTES("\2\0\0\0\11\0\0\0"));
    script_offer(&seed);
}

static void seed_refusals(void)
{
    request(0, CHANNEL_CONNECT, BYTES("mock.test:443"));
    request(1, CHANNEL_CONNECT, BYTES("[::1]:80"));
    request(2, CHANNEL_HTTP, BYTES("other.model" CHANNEL_DOMAIN));
    script_put(&seed, 'x', "1s", 2, "GET /v1/models HTTP/1.1\r\n\r\n");
    request(0, CHANNEL_MCP, BYTES("other"));
    request(1, CHANNEL_ATTEST, BYTES("data"));
    script_offer(&seed);

    request(0, CHANNEL_PROCESS, BYTES("tool"));
    frame(0, PROCESS_ARGUMENT, BYTES("-c"));
    frame(0, PROCESS_VARIABLE, BYTES("NAME=value"));
    frame(0, PROCESS_FOLDER, BYTES("/w"));
    frame(0, PROCESS_TIMEOUT, BYTES("\1\0\0\0\0\0\0\0"));
    frame(0, PROCESS_INPUT, BYTES("input"));
    frame(0, PROCESS_RUN, BYTES("\1\0\0\0"));
    script_offer(&seed);
}

static void seed_model(const char *ending)
{
    request(0, CHANNEL_HTTP, BYTES(MODEL_SERVER_HOST));
    script_put(&seed, 'x', "1s", 0,
               "POST /v1/messages?a=b HTTP/1.1\r\nAuthorization: mine\r\nExpect: 100-continue\r\n"
               "Content-Length: 28\r\n\r\n");
    script_put(&seed, 'x', "1j", 0, "{'model':'x','max_tokens':9}GET /v1/models HTTP/1.0\r\n\r\n");
    for (int i = 0; i < 2; i++) {
        script_put(&seed, 'M', "1s", WIRE_CONNECTED, "");
        script_put(&seed, 'M', "1b", WIRE_HEAD,
                   BYTES("\xc8\0\0\0Echo: " MODEL_SERVER_ECHO "\r\nContent-Length: 9\r\n"));
        script_put(&seed, 'M', "1j", WIRE_BODY,
                   "{'usage':{'total_tokens':3},'text':'" MODEL_SERVER_ECHO "'}");
        script_put(&seed, 'M', "1s", WIRE_END, ending);
    }
    script_offer(&seed);
}

static void seed_mcp(void)
{
    static const char *const turns[][2] = {
        {RPC("'id':1,'method':'initialize','params':{'protocolVersion':'2025-06-18'}"),
         RPC("'id':1,'result':{'protocolVersion':'2025-06-18','capabilities':{'tools':{}}}")},
        {RPC("'id':'a','method':'tools/list'"),
         RPC("'id':2,'result':{'tools':[{'name':'t'},{'name':'forbidden'}],'nextCursor':'c'}")},
        {RPC("'id':3,'method':'tools/call','params':{'name':'t','arguments':{'n':[1.50]},"
             "'_meta':{'progressToken':7}}"),
         RPC("'method':'notifications/progress','params':{'progressToken':3,'progress':1}")},
        {RPC("'method':'notifications/cancelled','params':{'requestId':3}"),
         RPC("'id':9,'method':'ping'")},
        {RPC("'id':4,'method':'tools/list','params':{'cursor':'c'}"),
         RPC("'id':4,'error':{'code':-1,'message':'\\u0000'}")},
        {RPC("'id':5,'method':'tools/call','params':{'name':'forbidden'}"),
         RPC("'method':'notifications/tools/list_changed'")},
    };
    for (size_t last = 1; last < COUNT_OF(turns); last++) {
        script_put(&seed, 'm', "1", 0);
        for (size_t i = 0; i <= last; i++) {
            script_put(&seed, 'x', "1j", 0, turns[i][0]);
            script_put(&seed, 'S', "j", turns[i][1]);
        }
        script_put(&seed, 'z', "11", last % 4, 0);
        script_offer(&seed);
    }
}

static void seed_messages(void)
{
    request(0, CHANNEL_MESSAGES, BYTES(""));
    packet('C', 0, ENCLOSE_NOTHING, "{'type':'greet','from':" B "}");
    packet('C', 0, ENCLOSE_NOTHING, "{'type':'message','from':" B ",'salt':'" CHANNEL_B_ID "'}");
    frame(0, PEERS_RECEIVE, BYTES("json\0forever\0"));
    frame(0, PEERS_SEND, BYTES("B\0hello"));
    packet('B', 1, ENCLOSE_NOTHING, "{'peer':" B "}");
    packet('B', 1, ENCLOSE_NOTHING, "{'seq':4}");
    packet('C', 0, ENCLOSE_NOTHING, "{'type':'quote','nonce':'" CHANNEL_B_ID "'}");
    script_offer(&seed);
}

static void seed_lending(void)
{
    request(0, CHANNEL_CAPABILITIES, BYTES(""));
    frame(0, PEERS_DELEGATE, BYTES("B\0filesystem=/w:ro\0001h\0"));
    packet('B', 1, ENCLOSE_NOTHING, "{'peer':" B "}");
    packet('C', 0, ENCLOSE_HOLDER,
           "{'type':'claim','from':" B ",'delegator':" A ",'source_id':'g1','capability_id':'one',"
           "'capability':'filesystem=/w:ro','expires_in_ms':9000000}");
    packet('B', 1, ENCLOSE_NOTHING, "{'seq':4}");
    packet(0, 0, ENCLOSE_GUEST, "{'type':'connection'}");
    script_put(&seed, 'r', "11s", 3, CHANNEL_FILES, "/w");
    AUTO_BUFFER struct buffer calls = {0};
    put_message(&calls, NINEP_TVERSION, 1, "4s", NINEP_MIN_MSIZE, NINEP_VERSION_STRING);
    put_message(&calls, NINEP_TATTACH, 1, "44ss4", ROOT_FID, NINEP_NO_FID, "", "", 0);
    put_message(&calls, NINEP_TLOPEN, 1, "44", ROOT_FID, NINEP_OPEN_READ);
    script_put(&seed, 'x', "1b", 3, buffer_span(&calls));
    frame(0, PEERS_LIST, BYTES("\0"));
    packet('C', 2, ENCLOSE_NOTHING, "{'type':'withdraw','from':" B ",'capability_id':'one'}");
    packet('C', 2, ENCLOSE_NOTHING, "{'type':'revoke','capability':'g1'}");
    script_offer(&seed);
}

static void seed_holding(const char *capability, enum channel_kind kind, const char *resource)
{
    const char *terms =
        harness_path("'issuer':" B ",'capability_id':'two','capability':'%s'", capability);
    request(0, CHANNEL_CAPABILITIES, BYTES(""));
    packet('C', 0, ENCLOSE_NOTHING,
           harness_path("{'type':'offer','from':" B ",'source_id':'g1',%s}", terms));
    packet('B', 1, ENCLOSE_NOTHING, harness_path("{'depth':2,%s}", terms));
    request(1, kind, span_of_string(resource));
    packet(0, 1, ENCLOSE_NOTHING,
           "{'type':'derived','holder':" B ",'capability_id':'three','capability':'mcp=x'}");
    packet('C', 0, ENCLOSE_NOTHING, "{'type':'list'}");
    frame(0, PEERS_REVOKE, BYTES("three\0"));
    packet('B', 2, ENCLOSE_NOTHING, "{'error':2,'message':'no'}");
    packet(0, 1, ENCLOSE_NOTHING, "{'type':'ended','capability_id':'two','cause':'revoked'}");
    script_offer(&seed);
}

void channel_seed(void)
{
    seed_sessions();
    seed_refusals();
    seed_model("");
    seed_model("refused " MODEL_SERVER_ECHO);
    seed_mcp();
    seed_messages();
    seed_lending();
    seed_holding("filesystem=/docs:rw", CHANNEL_FILES, "/docs");
    seed_holding("network=*.test:443", CHANNEL_CONNECT, "mock.test:443");
}
