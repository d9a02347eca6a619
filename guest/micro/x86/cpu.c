/* Task contexts, and the registers of the running one. */
#include <asm/prctl.h>
#include <cpuid.h>

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/nucleus.h"
#include "guest/micro/x86/vector_state.h"

#define SYSCALL_INSTRUCTION_SIZE 2
#define SWITCH_SAVED_REGISTERS 6
#define STACK_CANARY UINT64_C(0x5374616b47757264)

_Static_assert(sizeof(struct registers) == REGISTERS_SIZE, "entry.S pushes these");

static uint64_t hardware_capabilities;

static void read_bases(struct cpu_context *context)
{
    __asm__ volatile("rdfsbase %0; rdgsbase %1" : "=r"(context->fs_base), "=r"(context->gs_base));
}

static void write_bases(uint64_t fs_base, uint64_t gs_base)
{
    __asm__ volatile("wrfsbase %0; wrgsbase %1" : : "r"(fs_base), "r"(gs_base));
}

void cpu_init(void)
{
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    hardware_capabilities = d;
    bool has_xsave = c & bit_OSXSAVE;
    __cpuid_count(7, 0, a, b, c, d);
    if (!has_xsave || !(b & bit_FSGSBASE))
        panic("this CPU lacks XSAVE or FSGSBASE, which the micro guest needs");
    vector_state_init();

    /* libfdt is built with a stack protector, which reads its canary through FS. */
    static uint64_t thread_block[8];
    write_bases((uintptr_t)thread_block, 0);
}

uint64_t cpu_hardware_capabilities(void)
{
    return hardware_capabilities;
}

/* One allocation, from the bottom: a canary, the stack, the registers, the vector state. */
void cpu_context_init(struct cpu_context *context, void (*start)(void))
{
    uint8_t *stack = heap_new(TASK_STACK_SIZE + vector_state_size() + VECTOR_STATE_ALIGNMENT);
    *(uint64_t *)stack = STACK_CANARY;
    uint8_t *top = (uint8_t *)align_up((uintptr_t)stack + TASK_STACK_SIZE, VECTOR_STATE_ALIGNMENT);
    struct registers *registers = (struct registers *)top - 1;

    /* As if entry_switch had been called from the start of `start`, with the ABI's alignment. */
    uint64_t *return_address = (uint64_t *)registers - 2;
    *return_address = (uintptr_t)start;
    *context = (struct cpu_context){
        .stack_pointer = return_address - SWITCH_SAVED_REGISTERS,
        .stack = stack,
        .registers = registers,
        .vector_state = top,
    };
    vector_state_save(context->vector_state);
}

void cpu_context_free(struct cpu_context *context)
{
    heap_free(context->stack);
}

void cpu_context_fork(struct cpu_context *context, user_address stack)
{
    *context->registers = *entry_registers;
    context->registers->rax = 0;
    if (stack)
        context->registers->rsp = stack;
    read_bases(context);
}

void cpu_context_set_thread_pointer(struct cpu_context *context, user_address pointer)
{
    context->fs_base = pointer;
}

void cpu_context_save(struct cpu_context *context)
{
    INVARIANT(*(uint64_t *)context->stack == STACK_CANARY);
    vector_state_save(context->vector_state);
    read_bases(context);
}

void cpu_context_load(const struct cpu_context *context)
{
    vector_state_load(context->vector_state);
    write_bases(context->fs_base, context->gs_base);
}

void cpu_switch(struct cpu_context *from, struct cpu_context *to)
{
    if (from->stack)
        cpu_context_save(from);
    cpu_context_load(to);
    entry_registers = to->registers;
    entry_switch(&from->stack_pointer, to->stack_pointer);
}

void cpu_start_program(user_address entry, user_address stack)
{
    *entry_registers = (struct registers){
        .rip = entry,
        .cs = SELECTOR_CODE,
        .rflags = RFLAGS_PLAIN,
        .rsp = stack,
        .ss = SELECTOR_DATA,
    };
    vector_state_reset();
    write_bases(0, 0);
}

user_address cpu_agent_stack(void)
{
    return entry_registers->rsp;
}

long cpu_call_result(void)
{
    return (long)entry_registers->rax;
}

void cpu_set_call_result(long result)
{
    entry_registers->rax = (uint64_t)result;
}

void cpu_restart_call(long number)
{
    entry_registers->rax = (uint64_t)number;
    entry_registers->rip -= SYSCALL_INSTRUCTION_SIZE;
}

void cpu_write_port(uint16_t port, uint8_t value)
{
    nucleus_call(nucleus_write_port, port, value);
}

long sys_arch_prctl(int request, user_address address)
{
    struct cpu_context live;
    read_bases(&live);
    switch (request) {
    case ARCH_GET_FS:
        return user_write(address, &live.fs_base, sizeof live.fs_base);
    case ARCH_GET_GS:
        return user_write(address, &live.gs_base, sizeof live.gs_base);
    case ARCH_SET_FS:
        live.fs_base = address;
        break;
    case ARCH_SET_GS:
        live.gs_base = address;
        break;
    default:
        return -EINVAL;
    }
    if (address >= USER_END)
        return -EPERM;
    write_bases(live.fs_base, live.gs_base);
    return 0;
}
