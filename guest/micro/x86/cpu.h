/* The CPU as the rest of the kernel sees it. */
#pragma once

#include <signal.h>

#include "guest/micro/lib/base.h"

#define CPU_PLATFORM "x86_64"
#define CPU_ELF_MACHINE EM_X86_64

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

/* A new task's context, which starts by calling `start`. */
void cpu_context_init(struct cpu_context *context, void (*start)(void));
void cpu_context_free(struct cpu_context *context);
/* Makes it a copy of the running one that sees 0 returned. A zero `stack` is not applied. */
void cpu_context_fork(struct cpu_context *context, user_address stack);
void cpu_context_set_thread_pointer(struct cpu_context *context, user_address pointer);
/* These move the running task's registers that the kernel never uses, to memory and back. */
void cpu_context_save(struct cpu_context *context);
void cpu_context_load(const struct cpu_context *context);
/* Returns when something switches back to `from`. */
void cpu_switch(struct cpu_context *from, struct cpu_context *to);

/* Gives the running task the registers of a new program. */
void cpu_start_program(user_address entry, user_address stack);
_Noreturn void cpu_return_to_agent(void);

/* The running task's stack pointer, and the result of its system call. */
user_address cpu_agent_stack(void);
long cpu_call_result(void);
void cpu_set_call_result(long result);
void cpu_restart_call(long number);

struct signal_action;
/*
 * Enters a handler, with a frame below `stack` that remembers `blocked` and `alternate`.
 * cpu_leave_handler undoes it. Both give 0 or -EFAULT.
 */
int cpu_enter_handler(const struct signal_action *action, const siginfo_t *info, user_address stack,
                      uint64_t blocked, const stack_t *alternate);
int cpu_leave_handler(uint64_t *blocked, stack_t *alternate);

void cpu_write_port(uint16_t port, uint8_t value);

static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* What AT_HWCAP and AT_HWCAP2 say, and the most stack that entering a handler takes. */
uint64_t cpu_hardware_capabilities(void);
#define CPU_HARDWARE_CAPABILITIES_2 2 /* FSGSBASE */
size_t cpu_signal_frame_size(void);
