/*
 * A local model's runner, llama.cpp's llama-server. The first allowed request starts it, in the
 * jail of host programs, on a sealed copy of the weights. Its Unix socket loses its name at once.
 */
#pragma once

#include "broker/http/server.h"
#include "broker/http/weights.h"
#include "broker/process/child.h"

struct runner;

/* The caller fills in `done`, whose `failure` is NULL once requests may be sent. */
struct runner_waiter {
    void (*done)(struct runner_waiter *waiter, const struct error *failure);
    struct runner *runner; /* NULL unless it is waiting */
    struct runner_waiter *next;
};

struct runner_log {
    struct watch watch;
    struct runner *runner;
};

struct runner {
    const char *name;
    struct upstream *upstream;
    struct weights weights;
    struct program *program;
    struct string_list arguments;
    char *libraries;

    /* While it runs. */
    struct broker *broker;
    struct child *child;
    struct runner_log logs[2]; /* its output and its errors */
    struct buffer last_words;
    struct timer timer;
    uint64_t deadline;
    struct transfer *probe;
    bool is_ready;
    bool has_failed_before;
    struct runner_waiter *waiters;
};

/*
 * Starts as {.name, .upstream}. If `measured` is NULL, as for a model that is not granted, the
 * entry is only checked.
 */
MUST_CHECK bool runner_plan(struct runner *runner, struct services *services, const cJSON *entry,
                            cJSON *measured, struct error *error);
void runner_release(struct runner **runner);

/* Starts the runner if it is not running. `done` may be called at once. */
void runner_await(struct runner *runner, struct broker *broker, struct runner_waiter *waiter);
void runner_stop_waiting(struct runner_waiter *waiter);
void runner_stop(struct runner *runner);

/* In its scratch home, which is its working folder. */
#define RUNNER_SOCKET "runner.sock"
