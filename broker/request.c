#include "broker/request.h"

#include <errno.h>

#include "broker/files/files.h"
#include "broker/judge.h"
#include "broker/state.h"
#include "guest/abi/ninep.h"

#define LONGEST_BODY NINEP_MAX_PATH

struct request_kind {
    const char *name;
    bool once;
    /* If so, the body is the scope of a capability of `class`, which the partition must hold. */
    bool privileged;
    enum capability_class class;
    enum action action; /* what the gate is asked when it holds none */
    /* Gives the connection its service, or returns an errno. */
    int (*accept)(struct connection *connection, const struct capability *capability);
};

/* All that a guest may ask for. Anything else ends the partition. */
static const struct request_kind kinds[] = {
    [CHANNEL_SESSION] = {"session", .once = true, .accept = session_accept},
    [CHANNEL_STDIN] = {"stdin", .once = true, .accept = input_accept},
    [CHANNEL_FILES] = {"files", .privileged = true, .class = CLASS_FILESYSTEM,
                       .action = ACTION_FS_LIST, .accept = files_accept},
};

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
    else if (header->length > (kind->privileged ? LONGEST_BODY : 0))
        broker_violation(broker, "a %s request of %u bytes", kind->name, header->length);
    else if (kind->once && (broker->kinds_seen & (1U << header->kind)))
        broker_violation(broker, "a second %s request", kind->name);
    else
        return kind;
    return NULL;
}

static int admit(struct connection *connection, const struct request_kind *kind, struct span body)
{
    if (!kind->privileged)
        return kind->accept(connection, NULL);
    const struct capability *capability = gate_find(connection->broker->gate, kind->class, body);
    if (capability)
        return kind->accept(connection, capability);
    struct request request = {.action = kind->action, .file = {body, FILE_KIND_FOLDER}};
    return judge_refuse(connection->broker, "attach", &request);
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
    connection->broker->kinds_seen |= 1U << header.kind;

    /* The reply goes before whatever the service says first. */
    struct buffer *output = connection_output(connection);
    buffer_put_zeros(output, sizeof(struct channel_reply));
    int status = admit(connection, kind, body);
    buffer_patch_u32(output, offsetof(struct channel_reply, status), (uint32_t)status);
    connection->closing = status != 0;
    return input.length - reader.rest.length;
}

const struct service request_service = {
    .input_limit = sizeof(struct channel_request) + LONGEST_BODY,
    .serve = serve_request,
};
