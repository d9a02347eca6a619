/* The character devices, and /dev. */
#pragma once

#include "guest/micro/fs/node.h"

#define DEVICE_NUMBER(major, minor) ((major) << 8 | (minor))

enum device_number {
    DEVICE_NULL = DEVICE_NUMBER(1, 3),
    DEVICE_ZERO = DEVICE_NUMBER(1, 5),
    DEVICE_FULL = DEVICE_NUMBER(1, 7),
    DEVICE_RANDOM = DEVICE_NUMBER(1, 8),
    DEVICE_URANDOM = DEVICE_NUMBER(1, 9),
    DEVICE_TERMINAL = DEVICE_NUMBER(5, 0),
};

bool device_exists(uint32_t device);
long device_read(uint32_t device, struct io *io);
long device_write(uint32_t device, struct io *io);

/* Puts what /dev holds into an empty folder in RAM. */
void devices_fill(struct entry *folder);
