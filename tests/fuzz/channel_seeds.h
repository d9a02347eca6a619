/* Where the channel's fuzzer starts: a sound use of each kind of request. */
#pragma once

#define CHANNEL_B_ID "0123456789abcdef0123456789abcdef"
#define CHANNEL_PARTY(name, id)                  \
    "{\"name\":\"" name "\",\"partition\":\"" id \
    "\",\"artifact\":\"sha256:" CHANNEL_B_ID CHANNEL_B_ID "\"}"

/* In a packet's head, these stand for the two parties, since A's id is new each time. */
#define CHANNEL_SEED_A "$"
#define CHANNEL_SEED_B "&"

/* The descriptor that goes with a packet. */
enum enclosure {
    ENCLOSE_NOTHING,
    ENCLOSE_HOLDER,
    ENCLOSE_GUEST /* a new connection, in the guest's last slot */
};

void channel_seed(void);
