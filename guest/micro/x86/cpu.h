/* The CPU as the rest of the kernel sees it. */
#pragma once

#include "guest/micro/lib/base.h"

/* The agent's registers, at the top of its task's kernel stack. entry.S knows this layout. */
struct registers {
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax;
    uint64_t vector, error;
    uint64_t rip, cs, rflags, rsp, ss;
};

/* All of a task that is in the CPU while it runs. */
struct cpu_context {
    void *stack_pointer; /* in the kernel, while it is switched out */
    void *stack;
    struct registers *registers;
    void *vector_state; /* an XSAVE area */
    uint64_t fs_base;
    uint64_t gs_base;
};

void cpu_init(void);

/* A new task's context, which starts by calling `start`. It copies `parent`, the running one. */
void cpu_context_init(struct cpu_context *context, const struct cpu_context *parent,
                      void (*start)(void));
void cpu_context_free(struct cpu_context *context);
/* Returns when something switches back to `from`. */
void cpu_switch(struct cpu_context *from, struct cpu_context *to);

/* Gives the running task the registers of a new program. */
void cpu_start_program(struct cpu_context *context, user_address entry, user_address stack);
_Noreturn void cpu_return_to_agent(void);

/* Set by any interrupt. Cleared by whoever then looks at the timers and the device. */
extern volatile bool cpu_interrupted;
/* Halts until an interrupt, unless cpu_interrupted is already set. */
void cpu_halt(void);
void cpu_write_port(uint16_t port, uint8_t value);

static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void cpu_relax(void)
{
    __asm__ volatile("" ::: "memory");
}

/* The size of the vector registers' state, and what AT_HWCAP and AT_HWCAP2 should say. */
size_t cpu_vector_state_size(void);
uint64_t cpu_hardware_capabilities(void);
void cpu_save_vector_state(void *area);
/* Loads an area that the agent may have edited. */
void cpu_load_vector_state(void *area);
void cpu_reset_vector_state(void);
