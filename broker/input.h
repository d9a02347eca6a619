/* CHANNEL_STDIN: the operator's standard input, read only as fast as the guest takes it. */
#pragma once

#include "broker/connection.h"
#include "broker/stream.h"

struct input {
    struct stream stream;
    struct connection *connection; /* NULL before the guest asks, and after it closes */
};

void input_open(struct input *input, int fd);

int input_accept(struct connection *connection, struct span body);
