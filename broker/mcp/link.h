/* A transport to one server, for one session. It carries messages, and reads none of them. */
#pragma once

#include "support/json.h"

#define LINK_MAX_MESSAGE (8 * MIB)

struct conversation;
struct link;

/* None of these calls back into the conversation. */
struct link_kind {
    /* Only after `judge` has allowed the start. */
    struct link *(*open)(struct conversation *conversation, struct error *error);
    /* `number` is a request's id, and otherwise 0. */
    bool (*send)(struct link *link, struct span message, uint64_t number, struct error *error);
    /* True while the client's next message should wait. */
    bool (*is_busy)(const struct link *link);
    /* Stops, or goes back to, hearing the server. */
    void (*pause)(struct link *link, bool paused);
    /* Asks the server to end the session. False if there is nothing to wait for. */
    bool (*finish)(struct link *link);
    /* Ends it at once, adds what is known of the server to `outcome`, and frees the link. */
    void (*close)(struct link *link, cJSON *outcome);
};

struct link {
    const struct link_kind *kind;
    struct conversation *conversation;
    bool paused;
};

extern const struct link_kind link_stdio;
extern const struct link_kind link_http;
