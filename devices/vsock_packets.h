/* The vsock device's two queues: what each packet from the guest means, and whose goes back. */
#pragma once

#include "devices/vsock.h"

/* Acts on the guest's packets until there are none, no room to answer one, or no `allowance`. */
MUST_CHECK bool vsock_packets_take(struct vsock *vsock, size_t *allowance, struct error *error);

/* Fills the guest's buffers until there are none, or nothing to say. */
MUST_CHECK bool vsock_packets_give(struct vsock *vsock, struct error *error);
