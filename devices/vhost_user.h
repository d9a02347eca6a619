/*
 * The vhost-user transport: a device of ours as the back end of another program's machine.
 *
 * The front end is as hostile as its guest. So the memory that it offers is never mapped: the owner
 * made the guest's memory and has mapped it already, and the front end's table only translates the
 * addresses of rings. It offers VIRTIO_F_VERSION_1, and the device's configuration.
 */
#pragma once

#include "devices/vhost_user_wire.h"
#include "devices/virtio.h"

/* Where the front end sees a range of the guest's memory. */
struct vhost_region {
    uint64_t guest_address;
    uint64_t size;
    uint64_t front_address;
};

struct vhost_ring {
    struct virtqueue_layout layout;
    uint16_t base; /* where it starts, or where it stopped */
    int kick;
    int call;
    bool enabled;
};

struct vhost_user {
    struct virtio_device *device;
    const struct guest_memory *memory;
    int socket; /* blocking, and borrowed; readable when vhost_user_answer has work */
    int kicks;  /* readable when vhost_user_take_kicks has work */
    struct vhost_region regions[VHOST_MAX_REGIONS];
    size_t region_count;
    struct vhost_ring rings[VIRTIO_MAX_QUEUES];
};

/* A process that outlives it calls vhost_user_close afterwards, even if this fails. */
MUST_CHECK bool vhost_user_open(struct vhost_user *vhost, struct virtio_device *device,
                                const struct guest_memory *memory, int socket, struct error *error);
void vhost_user_close(struct vhost_user *vhost);

/* Obeys one request. If the front end has gone, the error's system_code is ECONNRESET. */
MUST_CHECK bool vhost_user_answer(struct vhost_user *vhost, struct error *error);

/* Serves the queues that the driver has notified. */
MUST_CHECK bool vhost_user_take_kicks(struct vhost_user *vhost, struct error *error);

/* Call whenever the device may have worked: raises the interrupts that the guest is owed. */
void vhost_user_interrupt(struct vhost_user *vhost);
