/* One process and its streams, on one connection to the host: the entry, or a further command. */
#pragma once

#include "guest/linux/run/input.h"
#include "guest/linux/run/process.h"

#define OUTPUT_COUNT 2

struct output {
    struct watch watch; /* a pipe, or the pty's master */
    struct session *session;
    enum frame_type type;
    size_t left; /* the most that is still to be read: bounded once the process has ended */
};

struct session {
    struct watch host;
    struct buffer unsent; /* frames */
    struct process process;
    struct input input;
    struct output outputs[OUTPUT_COUNT]; /* stdout, then stderr */
    struct frame_exit end;               /* its cause is 0 until that frame is due */
    bool has_sent_end;
    /* For a frame that is not about the process. */
    void (*on_frame)(const struct frame *frame);
    /* The host has closed, or has been sent FRAME_EXIT. May free the session. */
    void (*on_over)(struct session *session);
};

/* Takes the connection. The caller has zeroed `session`, and set its two functions. */
void session_open(struct session *session, int connection);
/* Goes on over another connection, which it takes. */
void session_move(struct session *session, int connection);
void session_close(struct session *session);

/* The caller then connects the input. */
int session_start(struct session *session, struct description *description);

/* Acts on a frame that has come after FRAME_START. */
void session_obey(struct session *session, const struct frame *frame);

/* Sends a frame, after what has been read of the output. */
void session_send(struct session *session, enum frame_type type, struct span body);
/* Sends all that the process has written, waiting for the host to take it. */
int session_flush(struct session *session, uint64_t deadline);
/* Sends what the process has written, and then FRAME_EXIT. */
void session_end(struct session *session, struct frame_exit end);
