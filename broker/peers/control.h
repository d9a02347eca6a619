/* A supervisor's control socket. A caller connects, sends one packet, and gets one in answer. */
#pragma once

#include "broker/peers/packet.h"
#include "broker/peers/run_folder.h"
#include "support/loop.h"

/* Callers that have yet to speak. One more takes the place of one of them. */
#define CONTROL_MAX_CALLERS 32

struct control_request {
    struct packet packet;
    int socket; /* to answer on. Whoever takes it answers later; else it is closed */
};

struct control_caller {
    struct watch watch;
    struct control *control; /* NULL while the place is free */
};

/* The owner fills in the first two members of a zeroed one. */
struct control {
    struct loop *loop;
    void (*serve)(struct control *control, struct control_request *request);

    struct run_entry entry;
    struct watch listener;
    struct timer retry;
    struct control_caller callers[CONTROL_MAX_CALLERS];
    size_t next_displaced;
};

/* Borrows `id`, and `name`, which may be NULL. */
MUST_CHECK bool control_open(struct control *control, const char *name, const char *id,
                             struct error *error);
/* Gives up the name. It accepts one that is not open. */
void control_close(struct control *control);

/* Answers with a failure: an errno, and a line for a person. */
void control_refuse(int socket, int code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Answers with a success. `head` has no member named `error`. */
void control_answer(int socket, const cJSON *head);
/* Answers with a success that has nothing to say. */
void control_agree(int socket);
