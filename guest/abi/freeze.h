/*
 * Freezing a guest so that its machine can be saved, and waking it. These frames travel on the
 * entry process's session: see channel.h. A guest that takes no part can be paused, but not saved.
 *
 * 1. The host stops reading the operator's input, and sends FRAME_QUIESCE. The guest then
 *      - stops every process of the agent;
 *      - takes into its own memory all that is still on its way on CHANNEL_STDIN, until it has had
 *        `input_bytes` on that connection since it was opened;
 *      - sends all output that the agent has written, and awaits each 9P reply that it is owed;
 *      - sends FRAME_QUIESCED, and from then on only waits on the session.
 *    The host pauses the machine, and may save it.
 *
 * 2. Either FRAME_THAW comes. It is the same machine, with all its connections, and the agent goes
 *    on. One follows each FRAME_QUIESCE, even one that failed or is not yet answered.
 *
 * 3. Or the session is reset. It is a new machine under a new supervisor, whose device resets every
 *    connection that the old one had. The guest opens a new CHANNEL_SESSION, and reads a
 * description of FRAME_CLOCK, FRAME_WAKE, FRAME_FOLDER, FRAME_LOOPBACK, FRAME_TERMINAL and
 * FRAME_SEED, up to FRAME_START. Before the agent runs again, the guest
 *      - sets its clock and reseeds its randomness;
 *      - opens again, by name and without creating or truncating, each file that is open in a
 *        granted folder. One that the host refuses gives that error from then on;
 *      - forgets the folders and loopback addresses that were not described, and adds the new ones;
 *      - fails the agent's other connections with ECONNRESET.
 *    Standard input goes on with what the guest had kept, and then a new CHANNEL_STDIN, even if the
 *    old one had ended. The host's first FRAME_SIGNAL is SIGCONT, by which an agent can tell.
 */
#pragma once

#include <stdint.h>

struct frame_quiesce {
    uint64_t round; /* counts from 1 on each session */
    uint64_t input_bytes;
};

struct frame_quiesced {
    uint64_t round;
    uint64_t status; /* 0, or the errno for which the guest cannot be saved now */
};

/* The input that was kept is another's to read: drop it. */
#define FRAME_WAKE_FORK 1

struct frame_wake {
    uint32_t flags;
};
