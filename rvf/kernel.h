/* A KERNEL segment's payload: RVF's 128-byte header, then a Linux kernel for x86-64. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define KERNEL_MAX_SIZE GIB

/* Refuses, by name, a file that is not of the form that rvm boots. Its loader checks the rest. */
MUST_CHECK bool kernel_check(struct span file, struct error *error);

void kernel_wrap(struct buffer *payload, struct span file);

/* Refuses a payload that asks for what rvm would not do, such as a command line of its own. */
MUST_CHECK bool kernel_unwrap(struct span payload, struct span *file, struct error *error);
