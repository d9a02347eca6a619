/*
 * A filesystem in memory that is mounted nowhere. Only its descriptor leads to it, and it ends with
 * the process that holds that, however the process ends.
 */
#pragma once

#include "support/error.h"

/* It holds one name for each page of its size, and at least this many. */
#define RAMDISK_MIN_NAMES 1024

/* Its empty root, or -1. Without CAP_SYS_ADMIN, the host must allow a user namespace. */
MUST_CHECK int ramdisk_open(uint64_t size, struct error *error);
