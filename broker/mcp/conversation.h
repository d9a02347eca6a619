/*
 * One MCP session, in which rvm is the server to the guest's client and the client to the real
 * server. No message passes through: each is read, and another is written in its place.
 */
#pragma once

#include "broker/judge.h"
#include "broker/mcp/link.h"
#include "broker/mcp/message.h"
#include "broker/mcp/server.h"

#define MCP_MAX_CLIENT_MESSAGE (4 * MIB)
/* Any connection may hold this much, and only one with a session the larger amount. */
#define MCP_MAX_OPENING_MESSAGE (64 * KIB)
#define MCP_MAX_PENDING 64
#define MCP_MAX_CURSORS 32

enum phase {
    PHASE_NEW,
    PHASE_STARTING,
    PHASE_READY,
    PHASE_FINISHING, /* the client has said all, and the server may end in its own time */
    PHASE_OVER,
};

/* Why a request got no answer from the server, or why a conversation ended. */
enum ending {
    ENDING_CLOSED,
    ENDING_CANCELLED,
    ENDING_TIMEOUT,
    ENDING_REVOKED,
    ENDING_NOT_STARTED,
    ENDING_SERVER_ENDED,
    ENDING_UNREACHABLE,
    ENDING_BAD_MESSAGE,
    ENDING_FLOOD,
    ENDING_QUOTA,
};

/* A request that the server has yet to answer. */
struct pending {
    uint64_t number; /* its id and progress token as the server knows them; 0 for a free place */
    const struct method *method;
    cJSON *id;             /* the client's */
    cJSON *progress_token; /* the client's, or NULL */
    uint64_t seq;          /* of its decision; 0 if the outcome is the conversation's own */
    uint64_t deadline;
};

struct conversation {
    struct broker *broker;
    struct connection *connection;
    struct mcp_server *server;
    struct link *link;
    enum phase phase;
    enum ending ending;
    uint64_t start_seq;  /* of the decision to start, until its outcome is written */
    const char *version; /* of the protocol, once agreed */

    size_t scanned; /* how much of the client's input is known to hold no newline */
    bool skipping;  /* the rest of a line that is too long */

    struct pending pending[MCP_MAX_PENDING];
    size_t pending_count;
    uint64_t last_number;
    struct digest cursors[MCP_MAX_CURSORS]; /* the latest that the server gave */
    size_t cursor_count;

    struct timer timer;
    uint64_t patience; /* when to give up on a link that is busy or finishing; else 0 */
    uint64_t chatter;  /* the time by which the server will have paid for what it said unasked */
};

/* conversation.c */

void conversation_open(struct connection *connection, struct mcp_server *server);

/* Takes one of the server's sessions, until the connection closes. */
void conversation_enter(struct conversation *conversation);

/* Call this after any change: it lets each side go on or makes it wait, and sets the timer. */
void conversation_adjust(struct conversation *conversation);

/*
 * Answers all that is pending. The link is closed in a later turn, so a link may call this.
 * `cause`, unless it is NULL, is for the operator.
 */
void conversation_end(struct conversation *conversation, enum ending ending,
                      const struct error *cause);

/* traffic.c */

/* A request for any tool of the server, with the capability that the connection presents. */
struct request mcp_request(const struct connection *connection, struct span server);
struct request conversation_request(const struct conversation *conversation);

/* False, once it has ended the conversation, if the capability is no longer live. */
bool conversation_check_live(struct conversation *conversation);

/* The same, if the server has said too much that answers no request. */
bool conversation_allow_chatter(struct conversation *conversation, size_t bytes);

/* Counts bytes to or from a remote server. False once it has recorded their refusal. */
MUST_CHECK bool conversation_admit(struct conversation *conversation, const char *direction,
                                   size_t size);

/* Each takes the message. */
void conversation_tell_client(struct conversation *conversation, cJSON *message);
void conversation_tell_server(struct conversation *conversation, cJSON *message, uint64_t number);

/* pending.c */

/* Sends `params`, which it takes, in place of the client's `request`. */
void pending_send(struct conversation *conversation, const struct method *method,
                  const struct rpc_message *request, cJSON *params, uint64_t seq);
/* NULL if there is none. */
struct pending *pending_find(struct conversation *conversation, uint64_t number);
struct pending *pending_find_id(struct conversation *conversation, const cJSON *id);

/* Each of these three writes the outcome, and frees the place. */
void pending_answer(struct conversation *conversation, struct pending *pending,
                    const struct rpc_message *response);
void pending_fail(struct conversation *conversation, struct pending *pending, enum ending ending);
/* The same, and the server is told to stop working on it. */
void pending_withdraw(struct conversation *conversation, struct pending *pending,
                      enum ending ending);

const char *ending_name(enum ending ending);

/* Tells the client of the gate's latest refusal, in the form that suits the method. */
void refusal_tell(struct conversation *conversation, const struct method *method, const cJSON *id);

/* filter.c */

struct method {
    const char *name;
    enum rpc_kind kind;
    bool model_reads_result;
    /* False if the message is held for an approval, and must be put again. */
    bool (*serve)(struct conversation *conversation, const struct method *method,
                  const struct rpc_message *message);
    /* For a request that reaches the server: makes its result fit for the client, if it can. */
    bool (*vet)(struct conversation *conversation, cJSON *result);
};

/* False if it is held for an approval. */
bool filter_from_client(struct conversation *conversation, struct span text);
void filter_from_server(struct conversation *conversation, struct span text);
