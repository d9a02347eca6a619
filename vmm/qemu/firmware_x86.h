/*
 * The firmware of QEMU's machine, which is ours. RAM already holds the kernel and its tables, as
 * under our own VMM, so all that it does is to put the processor in the state that the kernel's
 * entry point expects.
 */
#pragma once

#define FIRMWARE_SIZE 0x10000 /* the least that QEMU takes */

/* Four 32-bit words in RAM. */
#define FIRMWARE_ORDERS 0x7000
#define FIRMWARE_ENTRY (FIRMWARE_ORDERS + 0)
#define FIRMWARE_ARGUMENT (FIRMWARE_ORDERS + 4) /* for %rdi and %rsi */
#define FIRMWARE_PAGE_TABLES (FIRMWARE_ORDERS + 8)
#define FIRMWARE_HAS_RUN (FIRMWARE_ORDERS + 12)

/* A triple fault resets the machine. The firmware then writes this to the panic port. */
#define FIRMWARE_WAS_RESET 0xfe

#ifndef __ASSEMBLER__
#include <stdint.h>

struct firmware_orders {
    uint32_t entry;
    uint32_t argument;
    uint32_t page_tables;
    uint32_t has_run;
};

/* The firmware ends with these bytes. */
extern const uint8_t firmware_start[], firmware_end[];
#endif
