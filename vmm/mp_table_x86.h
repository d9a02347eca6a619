/* The table of Intel's MultiProcessor Specification 1.4, which tells Linux of its APICs. */
#pragma once

#include "support/base.h"

/* The last page of base memory. Linux seeks the table's pointer in the last KiB of that. */
#define MP_TABLE_ADDRESS 0x9f000
#define MP_TABLE_SIZE 0x1000

/* Processor N has APIC id N. `page` is MP_TABLE_SIZE bytes that lie at MP_TABLE_ADDRESS. */
void mp_table_write(uint8_t *page, unsigned cpus);
