/* One request to a control socket, and the wait for its answer, on the loop. */
#pragma once

#include "broker/peers/packet.h"
#include "broker/peers/run_folder.h"
#include "support/clock.h"
#include "support/loop.h"

#define PETITION_TIMEOUT (10 * SECOND)

/* The owner fills in `done` of a zeroed one, which may be started again and again. */
struct petition {
    /* Called once, from the loop and never from petition_start. It may release the petition. */
    void (*done)(struct petition *petition);
    uint64_t patience; /* nanoseconds, if not PETITION_TIMEOUT */

    int status; /* 0 and an answer, or an errno and an error */
    struct packet answer;
    struct error error;

    struct loop *loop;
    struct watch watch; /* after an answer, its socket is there to be taken */
    struct timer timer;
};

void petition_start(struct petition *petition, struct loop *loop, enum run_key key,
                    const char *partition, const struct packet *request);

/* Withdraws a request that has not been read yet. */
void petition_release(struct petition *petition);
