/*
 * The broker: the host end of a partition's channel. It serves the guest's connections on the
 * supervisor's loop, and takes every privileged request through the gate and the witness log.
 *
 *   broker_open, witness_launch, broker_adopt..., loop_turn..., broker_finish, witness_exit
 *
 * The process must ignore SIGPIPE and SIGXFSZ, and hold descriptors 0 to 2 open or closed for good
 * before it opens any other.
 */
#pragma once

#include "attest/witness.h"
#include "broker/approvals.h"
#include "broker/files/identity.h"
#include "guest/abi/channel.h"
#include "guest/abi/exec.h"
#include "guest/abi/freeze.h"
#include "policy/quota.h"
#include "support/loop.h"

/* Idle spares included. */
#define BROKER_MAX_CONNECTIONS 256

struct feed;
struct gate;
struct services;

/* Whoever makes a folder in memory last. Embedded in its owner. */
struct folder_keeper {
    void (*changed)(struct folder_keeper *keeper); /* or is about to, in this turn */
    int (*sync)(struct folder_keeper *keeper);     /* for an fsync: 0 or an errno */
};

struct granted_folder {
    int fd;                 /* O_PATH is enough */
    const char *guest_path; /* absolute and normalised, as in its capability */
    bool writable;
    bool is_displaced;            /* it has ended, the guest is to drop it, and `fd` is closed */
    struct identity was;          /* what `fd` led to, once it is displaced */
    struct folder_keeper *keeper; /* only for persistent state, which no host program is shown */
};

/* A file or folder that no grant may reach. The path need not exist: then it cannot be made. */
struct trust_root {
    const char *path;
    bool readable; /* only changing it is refused, as for this run's policy and config */
};

struct launch_payload {
    struct frame_extent extent;
    const char *path; /* beneath /agent */
};

struct launch_description {
    const char *const *arguments;
    size_t argument_count;
    const char *const *environment; /* NAME=VALUE */
    size_t environment_count;
    const char *workdir;
    const char *user;                    /* NULL for root */
    const struct frame_window *terminal; /* its size, or NULL for none */
    const struct frame_wake *wake;       /* if not NULL, the agent runs already: see freeze.h */
    const struct frame_extent *layers;   /* lowest first */
    size_t layer_count;
    const struct launch_payload *payloads;
    size_t payload_count;
};

enum broker_end_cause {
    BROKER_END_EXIT,      /* the guest sent `exit`, and all of its earlier output is written */
    BROKER_END_HANGUP,    /* the session closed without an exit */
    BROKER_END_VIOLATION, /* the guest broke the protocol */
    BROKER_END_QUOTA,     /* a quota that ends the run is overdrawn: see the gate's `exhausted` */
    BROKER_END_FAILURE,   /* the host failed: the log or the output cannot be written, say */
};

struct broker_end {
    enum broker_end_cause cause;
    struct frame_exit exit; /* for BROKER_END_EXIT: a known cause, with a value in its range */
    struct error error;     /* for the others: what to tell the operator */
};

/*
 * Called from loop_turn, with the options' `owner`. Any may be NULL. They may call broker_adopt,
 * but not broker_finish or broker_release. Spans hold a guest's bytes: see text_put_safe.
 */
struct broker_events {
    /* At most once. Nothing is served afterwards. */
    void (*ended)(void *owner, const struct broker_end *end);
    /* An adopted socket was closed, by either side, before the end. */
    void (*connection_closed)(void *owner);
    /* Each decision, once its receipt is written. Only a refusal has a `check`. */
    void (*decided)(void *owner, const struct decision_receipt *receipt, uint64_t seq);
    /* Once for each number. */
    void (*missing_call)(void *owner, uint32_t number);
    /* For the first few only. */
    void (*out_of_memory_kill)(void *owner, struct span name);
    /* The guest has answered broker_quiesce, with 0 or an errno. */
    void (*quiesced)(void *owner, int status);
    /* Something that a service relies on has failed, and the run goes on. May be hostile text. */
    void (*trouble)(void *owner, const char *line);
};

/* Keeps what the agent wrote to FRAME_STDOUT or FRAME_STDERR. A failure ends the run. */
typedef bool output_store(void *owner, enum frame_type stream, struct span bytes,
                          struct error *error);

/* The launch and the roots are used up by broker_open. All else must outlive the broker. */
struct broker_options {
    struct loop *loop;
    struct gate *gate;
    struct witness *witness; /* its folder is a root of trust without being listed */
    struct approval_options approvals;
    struct services *services; /* planned */
    const struct granted_folder *folders;
    size_t folder_count;
    const struct trust_root *roots; /* looked at only for a folder or a host program */
    size_t root_count;
    struct launch_description launch;

    /* The operator's. Never closed, and their flags never changed. -1 stands for a closed one. */
    int stdin_fd;
    bool stdin_is_endless; /* the guest is never told of its end */
    int stdout_fd;
    int stderr_fd;
    /* If not 0, output is not written: this many bytes of each stream are kept instead. */
    size_t capture_limit;
    /* If not NULL, output goes there instead, and nothing is served while it is full. */
    struct feed *feed;
    /* If not NULL, output is handed to this, whatever else is set. */
    output_store *store_output;

    struct broker_events events;
    void *owner;
};

struct broker;

/*
 * Writes no receipt, so that its error can refuse the launch: a folder that lies in a root of
 * trust, or a string too long for a frame.
 */
struct broker *broker_open(const struct broker_options *options, struct error *error);

#define AUTO_BROKER AUTO(broker_release)
void broker_release(struct broker **broker);

/*
 * Serves a connected Unix stream socket, which may stay silent for as long as it likes. The broker
 * owns `socket` even when this fails, as it does past BROKER_MAX_CONNECTIONS.
 */
MUST_CHECK bool broker_adopt(struct broker *broker, int socket, struct error *error);

/* Sends a signal to the entry process, as soon as there is a session. */
void broker_signal(struct broker *broker, int signal_number);

/* The same for a new size of its terminal. */
void broker_resize(struct broker *broker, struct frame_window window);

/* Counts what the owner measures, such as processor time. This may end the run. */
void broker_charge(struct broker *broker, enum quota quota, uint64_t amount);

struct stream_summary {
    /* Of what was read or written. Under capture, of all that the guest sent. */
    struct digest sha256;
    uint64_t bytes;
    struct span captured; /* valid until broker_release */
    bool truncated;
};

struct broker_summary {
    struct stream_summary input;
    struct stream_summary output;
    struct stream_summary errors;
    uint64_t refusals;
};

/*
 * Closes every connection and writes the outcome receipts of what was still open. It calls no
 * event. `summary` is filled in even when the log cannot be written.
 */
MUST_CHECK bool broker_finish(struct broker *broker, struct broker_summary *summary,
                              struct error *error);
