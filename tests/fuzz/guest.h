/*
 * A scripted guest and supervisor around the real vsock device, for either transport.
 *
 * Whatever the script does, the device stays within its bounds and blames no fault on the host.
 * While the script leaves the rings sound, the device's packets are checked too: each is well
 * formed and within its credit, and no byte crosses from one connection to another.
 */
#pragma once

#include "tests/devices/driver.h"
#include "tests/fuzz/script.h"

#define GUEST_PORTS 4
#define GUEST_SOCKETS 8
#define GUEST_SLOT_SIZE 1024
#define GUEST_PAYLOAD_SIZE (16 * KIB)

struct guest_ram {
    struct ring rings[2]; /* by enum vsock_queue */
    struct virtio_vsock_hdr headers[RING_SIZE];
    uint8_t slots[RING_SIZE][GUEST_SLOT_SIZE];
    uint8_t payloads[GUEST_PORTS][GUEST_PAYLOAD_SIZE];
};

extern struct guest {
    struct guest_ram *ram;
    struct guest_memory memory;
    struct vsock vsock;
    struct error error;
    bool is_sound;   /* the script has not meddled with the rings or the transport */
    bool has_failed; /* which would end the machine */
} guest;

struct transport {
    bool (*notify)(struct error *error);
    void (*interrupt)(void);
    const struct step *steps; /* its own, beside the guest's */
    size_t step_count;
};

/* For each input: open, start the transport, run, close the transport, close. */
void guest_open(void);
void guest_run(const struct transport *transport, struct reader *script);
void guest_close(void);

/* Follows each call into the device. */
void guest_note(bool ok);

struct virtqueue_layout guest_layout(enum vsock_queue queue);

/* Offers seeds of the guest's own steps, each after `opening`. */
void guest_seed(struct span opening);
/* Adds the steps that post buffers and connect port 0 to socket 0. */
void guest_put_connect(struct buffer *seed);
/* Adds a step that sends a packet from port 0. */
void guest_put_packet(struct buffer *seed, unsigned op, unsigned flags, unsigned length);
