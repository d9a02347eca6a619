/*
 * CHANNEL_MESSAGES and CHANNEL_CAPABILITIES: frames with a struct frame_header, both ways.
 *
 * The guest sends one request at a time. The host answers with any number of PEERS_OUTPUT frames,
 * and then PEERS_DONE. A request's fields are text, each ended by a NUL.
 */
#pragma once

#include <stdint.h>

#define PEERS_MAX_MESSAGE 65536
#define PEERS_MAX_FIELD 1024 /* without its NUL */

/* The FORMAT field is this, or empty for the plain form. */
#define PEERS_FORMAT_JSON "json"
/* The WAIT field is this, a duration such as 30s, or empty for no wait. */
#define PEERS_WAIT_FOREVER "forever"

enum peers_frame {
    /* Guest to host, on CHANNEL_MESSAGES. */
    PEERS_SEND = 1,    /* PEER, then the message's bytes */
    PEERS_RECEIVE = 2, /* FORMAT, WAIT. Puts out the oldest message. A half-close ends the wait */

    /* Guest to host, on CHANNEL_CAPABILITIES. */
    PEERS_LIST = 3,     /* FORMAT. Puts out the live capabilities */
    PEERS_DELEGATE = 4, /* PEER, CLASS=SCOPE, a duration or nothing. Puts out the new id's line */
    PEERS_REVOKE = 5,   /* ID */

    /* Host to guest. */
    PEERS_OUTPUT = 16, /* bytes */
    PEERS_DONE = 17,   /* uint32_t: 0, or a Linux errno and then a line that says why */
};
