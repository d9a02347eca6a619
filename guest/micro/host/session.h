/* Sessions with the supervisor: the entry process's, and each further command's. See guest/abi. */
#pragma once

#include "guest/abi/channel.h"
#include "guest/abi/freeze.h"
#include "guest/micro/host/backlog.h"

struct frame {
    uint32_t type;
    size_t length;
    char *body; /* from the heap, with a NUL after it */
};

/* Passes a connection's changes on to a queue that outlives it. */
struct relay {
    struct waiter waiter;
    struct wait_queue changes;
};

struct session {
    struct link link;
    unsigned references;           /* its streams may be open long after it is over */
    uint32_t number;               /* 0 for the entry's */
    struct process *process;       /* NULL once that has ended */
    struct connection *connection; /* NULL once it is over */
    struct connection *input;      /* NULL until it is first read, and once it is over */
    bool input_is_old;             /* it led to an earlier supervisor */
    uint64_t input_taken;          /* off that connection */
    struct backlog kept_input;     /* comes before what it holds */
    struct relay output_relay;
    struct relay input_relay;
    bool output_closed[FRAME_STDERR - FRAME_STDOUT + 1];
};

extern struct session entry_session;

/* Opens the entry's. */
void session_open(void);
/* A further command's, or NULL if the operator has given up. */
struct session *session_open_command(uint32_t number);
/* Closes a command's connections. Its streams fail or end from then on. */
void session_close(struct session *session);
void session_drop(struct session *session);

/* Stalls for the next frame, and acts on it if it may come at any time. False if there is none. */
bool session_receive(struct session *session, struct frame *frame);
/* The same for the description of the launch. False at FRAME_START. */
bool session_next_launch_frame(struct frame *frame);
void frame_release(struct frame *frame);

/* Acts on the frames that have come since the start. */
void session_poll(void);
/* Mounts the folders among them. It resolves paths, so the current task must be a live one. */
void session_change_folders(void);

/* Answers FRAME_QUIESCE, and stalls until FRAME_THAW. False if the session is reset instead. */
bool session_quiesce(const struct frame_quiesced *answer);
/* After that, the entry's session goes on with the new supervisor. */
void session_reopen(void);

/* 0, with `input` open unless the session is over; or an error. */
int session_open_input(struct session *session);

/* `stream` is FRAME_STDOUT or FRAME_STDERR. How many bytes it takes now, or -EPIPE. */
long session_output_room(const struct session *session, enum frame_type stream);
/* Sends what fits in that room: the count, or -EFAULT. */
long session_output(struct session *session, enum frame_type stream, struct io *io);

void session_report_missing_call(uint32_t number);
void session_report_oom_kill(const char *name);
/* Its last frame, for which output always leaves room. */
void session_report_exit(struct session *session, struct frame_exit exit);
_Noreturn void session_end(enum exit_cause cause, uint32_t value);
