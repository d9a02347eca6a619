/* Parts of the micro kernel, compiled as host code. host.c stands in for the machine beneath. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define HOST_RAM_SIZE ((size_t)64 << 20)

/* Gives the frame allocator its RAM, at the address where the kernel expects it. Call it once. */
void host_boot(void);

/* The seeded generator of tests/harness.h, whose other names clash with the kernel's. */
uint64_t harness_random(uint64_t *seed);
