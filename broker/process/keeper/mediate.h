/* The system calls that Landlock does not cover, and that the filter passes to the keeper. */
#pragma once

#include "broker/process/order.h"

/* Answers the one call that is waiting at `listener`. */
void mediate_call(int listener, const struct keeper_order_head *order);
