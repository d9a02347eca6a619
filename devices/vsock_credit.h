/* Flow control for one vsock stream (virtio 1.2, 5.10.6.3). Every counter wraps. */
#pragma once

#include "support/base.h"

/* What the guest may send beyond the bytes that we have passed on. */
#define VSOCK_WINDOW (512 * KIB)

/*
 * Newer Linux charges each queued packet this much of its window, and resets a connection that
 * overdraws it. So we count the packets that the guest has not read, as well as their bytes.
 */
#define VSOCK_PACKET_CHARGE 576
#define VSOCK_MAX_UNREAD_PACKETS 512

/* Starts as {0}. */
struct vsock_credit {
    /* To the guest. */
    uint32_t guest_window;
    uint32_t sent;
    uint32_t read;
    uint32_t packets_sent;
    uint32_t packets_read;
    uint32_t packet_ends[VSOCK_MAX_UNREAD_PACKETS]; /* `sent` after each unread packet */

    /* From the guest. */
    uint32_t forwarded;
    uint32_t announced; /* `forwarded`, as the guest last heard it */
};

/* Takes in the two fields that every packet from the guest carries. */
void vsock_credit_hear(struct vsock_credit *credit, uint32_t window, uint32_t read);

/* The most that the next packet to the guest may hold. */
size_t vsock_credit_room(const struct vsock_credit *credit);
void vsock_credit_spend(struct vsock_credit *credit, size_t length);

/* True if the guest sees room that we do not, and so has no reason to tell us when it reads. */
bool vsock_credit_must_ask(const struct vsock_credit *credit);

/* True if the guest could stall for want of hearing `forwarded`. */
bool vsock_credit_must_announce(const struct vsock_credit *credit);
