/* The frames that tell a guest what to run. */
#pragma once

#include "broker/broker.h"

/* False unless the scope is a loopback address, of which a guest must be told. */
MUST_CHECK bool description_loopback(const char *network_scope, struct frame_loopback *loopback);

/* Appends what describes a process: its arguments, environment, folder, user and terminal. */
MUST_CHECK bool description_put_command(struct buffer *out, const struct launch_description *launch,
                                        struct error *error);

/* Appends all of the description but the clock, ending with FRAME_START. */
MUST_CHECK bool description_put(struct buffer *out, const struct broker_options *options,
                                struct error *error);
