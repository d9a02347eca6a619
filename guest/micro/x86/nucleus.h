/* What nucleus.S (ring 0), entry.S (ring 3) and the C beside them agree on. */
#pragma once

/* Linux's own selectors. Under PVM ring 3 runs on the host's segments, which are these. */
#define SELECTOR_NUCLEUS_CODE 0x10
#define SELECTOR_SYSRET_BASE 0x23
#define SELECTOR_DATA 0x2b
#define SELECTOR_CODE 0x33
#define SELECTOR_TSS 0x40

/* Interrupts on, and the bit that is always set. */
#define RFLAGS_PLAIN 0x202

#define VECTOR_DIVIDE 0
#define VECTOR_DEBUG 1
#define VECTOR_BREAKPOINT 3
#define VECTOR_INVALID_OPCODE 6
#define VECTOR_SEGMENT_ABSENT 11
#define VECTOR_STACK 12
#define VECTOR_PAGE_FAULT 14
#define VECTOR_X87 16
#define VECTOR_ALIGNMENT 17
#define VECTOR_SIMD 19
#define VECTOR_TIMER 0x20
#define VECTOR_SPURIOUS 0x2f

#define INTERRUPT_TIMER 0
#define INTERRUPT_DEVICE 1

#define PAGE_PRESENT 0x001
#define PAGE_WRITABLE 0x002
#define PAGE_USER 0x004
#define PAGE_UNCACHED 0x010
#define PAGE_ACCESSED 0x020
#define PAGE_DIRTY 0x040
#define PAGE_HUGE 0x080
/* Accessed and dirty from the start: a shadow MMU prefetches only such entries. */
#define PAGE_TABLE (PAGE_PRESENT | PAGE_WRITABLE | PAGE_USER | PAGE_ACCESSED | PAGE_DIRTY)

#define REGISTERS_SIZE (22 * 8)

#ifdef __ASSEMBLER__
/* clang-format off */
.macro routine name
    .globl \name
\name:
.endm
/* clang-format on */
#else
#include "guest/micro/x86/cpu.h"

/* Runs one of the routines below in ring 0. */
void nucleus_call(const void *routine, uint64_t first, uint64_t second);
extern const char nucleus_load_root[];   /* physical address */
extern const char nucleus_flush_pages[]; /* array of addresses, count */
extern const char nucleus_halt[];
extern const char nucleus_write_port[]; /* port, byte */

extern uint64_t nucleus_fault_address;
/* By INTERRUPT_*: whether one has come. Ring 3 clears these. */
extern volatile bool nucleus_interrupts[2];

extern uint64_t boot_root[];
extern uint64_t direct_map_directories[];
extern const char kernel_text_start[], kernel_text_end[];

/* The running task's saved registers. Its kernel stack lies directly below them. */
extern struct registers *entry_registers;
void entry_switch(void **save_stack, void *load_stack);

/* entry.S calls these. */
void trap_system_call(struct registers *registers);
void trap_exception(struct registers *registers);
#endif
