#include "devices/vsock_credit.h"

static uint32_t unread_bytes(const struct vsock_credit *credit)
{
    return credit->sent - credit->read;
}

static uint32_t unread_packets(const struct vsock_credit *credit)
{
    return credit->packets_sent - credit->packets_read;
}

void vsock_credit_hear(struct vsock_credit *credit, uint32_t window, uint32_t read)
{
    credit->guest_window = window;
    /* A count that runs backwards, or beyond what was sent, earns nothing. */
    if (read - credit->read > unread_bytes(credit))
        return;
    credit->read = read;
    while (unread_packets(credit) > 0) {
        uint32_t end = credit->packet_ends[credit->packets_read % VSOCK_MAX_UNREAD_PACKETS];
        if (credit->sent - end < unread_bytes(credit))
            break;
        credit->packets_read++;
    }
}

size_t vsock_credit_room(const struct vsock_credit *credit)
{
    size_t packets = unread_packets(credit);
    if (packets == VSOCK_MAX_UNREAD_PACKETS)
        return 0;
    /* A window too small for the charge still gets one packet at a time. */
    if (packets == 0 && credit->guest_window <= VSOCK_PACKET_CHARGE)
        return credit->guest_window;
    size_t charged = unread_bytes(credit) + (packets + 1) * VSOCK_PACKET_CHARGE;
    return charged < credit->guest_window ? credit->guest_window - charged : 0;
}

void vsock_credit_spend(struct vsock_credit *credit, size_t length)
{
    INVARIANT(length > 0 && length <= vsock_credit_room(credit));
    credit->sent += (uint32_t)length;
    credit->packet_ends[credit->packets_sent++ % VSOCK_MAX_UNREAD_PACKETS] = credit->sent;
}

bool vsock_credit_must_ask(const struct vsock_credit *credit)
{
    return vsock_credit_room(credit) == 0 && unread_bytes(credit) < credit->guest_window;
}

bool vsock_credit_must_announce(const struct vsock_credit *credit)
{
    /* Linux sends no more than its own window, however large ours is. */
    size_t window = size_min(VSOCK_WINDOW, credit->guest_window);
    return credit->forwarded - credit->announced > window / 2;
}
