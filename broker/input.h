/* CHANNEL_STDIN: the operator's standard input, read only as fast as the guest takes it. */
#pragma once

#include "broker/connection.h"
#include "broker/stream.h"

struct input {
    struct stream stream;
    struct connection *connection; /* NULL before the guest asks, and after it closes */
    bool is_endless;               /* its end is not passed on: a terminal that nobody types at */
    bool held;                     /* none is read for now */
};

void input_open(struct input *input, int fd);

/* Makes the connection this input's. */
void input_attach(struct input *input, struct connection *connection);

/* The same for the entry process's. */
int input_accept(struct connection *connection, struct span body);
