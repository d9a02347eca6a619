#include "broker/request.h"

#include <errno.h>
#include <sys/socket.h>

#include "broker/attestation.h"
#include "broker/exec.h"
#include "broker/files/files.h"
#include "broker/http/http.h"
#include "broker/http/site.h"
#include "broker/judge.h"
#include "broker/mcp/mcp.h"
#include "broker/network/network.h"
#include "broker/peers/peers.h"
#include "broker/process/process.h"
#include "policy/scope.h"

/* For stdin, and to refuse on. One more is kept for each grant, which may be a folder. */
#define RESERVED_CONNECTIONS 4

enum body {
    BODY_NONE,
    BODY_RESOURCE, /* its name */
    BODY_NUMBER,   /* a uint32_t */
    BODY_DATA,     /* the agent's own */
};

struct request_kind {
    const char *name;
    /* Gives the connection its service and returns 0, or an errno, or REQUEST_DEFERRED. */
    int (*accept)(struct connection *connection, struct span body);
    enum body body;
    enum capability_class class; /* of a BODY_RESOURCE */
    bool once;
    bool is_kernels; /* the guest's kernel waits for it, so a connection is kept for it */
};

/*
 * All that a guest may ask for. Anything else ends the partition. Beside each privileged kind are
 * the actions that its service puts to the gate, through judge.h, before any effect.
 */
static const struct request_kind kinds[] = {
    [CHANNEL_SESSION] = {"session", session_accept, .once = true, .is_kernels = true},
    [CHANNEL_STDIN] = {"stdin", input_accept, .once = true, .is_kernels = true},
    /* fs.read, fs.write, fs.list, fs.delete: see the table in files/dispatch.c */
    [CHANNEL_FILES] = {"files", files_accept, BODY_RESOURCE, .class = CLASS_FILESYSTEM,
                       .is_kernels = true},
    /* net.connect */
    [CHANNEL_CONNECT] = {"connect", network_accept, BODY_RESOURCE, .class = CLASS_NETWORK},
    /* model.invoke or net.connect, for each HTTP request */
    [CHANNEL_HTTP] = {"http", http_accept, BODY_RESOURCE, .class = CLASS_MODEL},
    /* process.exec */
    [CHANNEL_PROCESS] = {"process", process_accept, BODY_RESOURCE, .class = CLASS_PROCESS},
    /* mcp.call, for each call of a tool */
    [CHANNEL_MCP] = {"mcp", mcp_accept, BODY_RESOURCE, .class = CLASS_MCP},
    /* message.send here, and message.receive in the other partition */
    [CHANNEL_MESSAGES] = {"messages", messages_accept, .body = BODY_NONE},
    /* capability.delegate */
    [CHANNEL_CAPABILITIES] = {"capabilities", capabilities_accept, .body = BODY_NONE},
    /* It reaches nothing outside the partition, so it is recorded and not judged. */
    [CHANNEL_ATTEST] = {"attest", attestation_accept, .body = BODY_DATA},
    /* Only for a command that the operator has asked for. */
    [CHANNEL_EXEC] = {"exec", exec_accept, .body = BODY_NUMBER, .is_kernels = true},
    [CHANNEL_EXEC_INPUT] = {"exec input", exec_accept_input, .body = BODY_NUMBER,
                            .is_kernels = true},
};

static size_t longest_body(const struct request_kind *kind)
{
    if (kind->body == BODY_NUMBER)
        return sizeof(uint32_t);
    return kind->body == BODY_NONE ? 0 : CHANNEL_MAX_BODY;
}

static const struct request_kind *check_header(struct broker *broker,
                                               const struct channel_request *header)
{
    const struct request_kind *kind = header->kind < COUNT_OF(kinds) ? &kinds[header->kind] : NULL;
    if (header->magic != CHANNEL_MAGIC)
        broker_violation(broker, "a connection that does not begin with a request");
    else if (header->version != CHANNEL_VERSION)
        broker_violation(broker, "version %u, where this rvm speaks %d", header->version,
                         CHANNEL_VERSION);
    else if (!kind || !kind->accept)
        broker_violation(broker, "a request of the unknown kind %u", header->kind);
    else if (header->length > longest_body(kind))
        broker_violation(broker, "a %s request of %u bytes", kind->name, header->length);
    else if (kind->once && (broker->kinds_seen & (1U << header->kind)))
        broker_violation(broker, "a second %s request", kind->name);
    else
        return kind;
    return NULL;
}

void request_reply(struct connection *connection, int status)
{
    AUTO_BUFFER struct buffer why = {0};
    if (status == EACCES || status == EDQUOT)
        judge_put_refusal(connection->broker, &why);
    struct buffer *output = connection_output(connection);
    buffer_put_u32(output, (uint32_t)status);
    buffer_put_counted(output, buffer_span(&why));
    connection->closing = status != 0;
}

/* The guest counts its sockets too, but not those that it has closed and the host still drains. */
bool request_has_room(const struct broker *broker, size_t more)
{
    size_t reserved = RESERVED_CONNECTIONS +
                      size_min(broker->gate->grants->count, GRANT_MAX_COUNT) +
                      EXEC_CONNECTIONS * broker->exec_count;
    return broker->connection_count + reserved + more <= BROKER_MAX_CONNECTIONS;
}

void request_turn_away(int socket, int status)
{
    struct channel_reply reply = {.status = (uint32_t)status};
    send(socket, &reply, sizeof reply, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static struct span resource_in(const struct request_kind *kind, struct span body)
{
    size_t suffix = strlen(SITE_MODEL_DOMAIN);
    if (kind->class == CLASS_MODEL && body.length > suffix &&
        span_ends_with(body, SITE_MODEL_DOMAIN))
        body.length -= suffix;
    return body;
}

/*
 * 0 if the request is for a service here. One under a capability that another partition handed over
 * goes to that partition's supervisor, where it arrives here again with `delegated` set.
 */
static int route(struct connection *connection, const struct request_kind *kind, struct span body,
                 struct span input)
{
    const struct capability *delegated = connection->delegated;
    struct span resource = resource_in(kind, body);
    if (!delegated)
        return kind->body == BODY_RESOURCE ? peers_route(connection, kind->class, resource, input)
                                           : 0;
    bool is_covered = kind->body == BODY_RESOURCE && kind->class == delegated->class &&
                      scope_holds(kind->class, delegated->scope, resource);
    return is_covered ? 0 : EPERM;
}

static size_t serve_request(struct connection *connection, struct span input)
{
    struct reader reader = reader_of(input);
    struct channel_request header;
    header.magic = reader_u32(&reader);
    header.version = reader_u16(&reader);
    header.kind = reader_u16(&reader);
    header.length = reader_u32(&reader);
    if (reader.failed)
        return 0;
    const struct request_kind *kind = check_header(connection->broker, &header);
    struct span body = reader_take(&reader, header.length);
    if (!kind || reader.failed)
        return 0;
    int status = route(connection, kind, body, input);
    if (status == 0) {
        connection->broker->kinds_seen |= 1U << header.kind;
        /* A reply of 0 goes before whatever the service says first. */
        request_reply(connection, 0);
        bool has_room =
            kind->is_kernels || connection->delegated || request_has_room(connection->broker, 0);
        status = has_room ? kind->accept(connection, body) : EMFILE;
    }
    if (status == PEERS_PASSED_ON)
        connection->closing = true;
    if (status != 0)
        buffer_truncate(&connection->output, 0);
    if (status > 0)
        request_reply(connection, status);
    return input.length - reader.rest.length;
}

const struct service request_service = {
    .input_limit = sizeof(struct channel_request) + CHANNEL_MAX_BODY,
    .serve = serve_request,
};
