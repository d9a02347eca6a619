/* Which system calls a jailed program may make. Any other fails with ENOSYS. */
#pragma once

#include "broker/process/order.h"

/* Appends the filter for this order, as BPF. */
MUST_CHECK bool filter_build(const struct keeper_order_head *order, struct buffer *filter,
                             struct error *error);

/* Binds the caller and all its descendants. Returns the descriptor for mediate.h, or -1. */
int filter_enter(struct span filter, struct error *error);
