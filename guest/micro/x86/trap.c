/* What the agent's system calls and exceptions mean. */
#include <sys/mman.h>

#include "guest/micro/memory/fault.h"
#include "guest/micro/process/task.h"
#include "guest/micro/syscalls.h"
#include "guest/micro/x86/nucleus.h"

#define FAULT_WAS_WRITE 0x02
#define FAULT_WAS_FETCH 0x10

void trap_system_call(struct registers *registers)
{
    const uint64_t arguments[SYSCALL_ARGUMENTS] = {
        registers->rdi, registers->rsi, registers->rdx,
        registers->r10, registers->r8,  registers->r9,
    };
    current->call = (uint32_t)registers->rax;
    registers->rax = (uint64_t)syscall_dispatch((uint32_t)registers->rax, arguments);
}

static void handle_page_fault(const struct registers *registers)
{
    user_address address = nucleus_fault_address;
    int access = registers->error & FAULT_WAS_WRITE   ? PROT_WRITE
                 : registers->error & FAULT_WAS_FETCH ? PROT_EXEC
                                                      : PROT_READ;
    int result = fault_resolve(current->process->space, address, access);
    if (result == -EFAULT)
        signal_force(SIGSEGV, SEGV_MAPERR, address);
    else if (result == -EACCES)
        signal_force(SIGSEGV, SEGV_ACCERR, address);
    else if (result < 0)
        signal_force(SIGBUS, BUS_ADRERR, address);
}

void trap_exception(struct registers *registers)
{
    user_address at = registers->rip;
    if (at >= (uintptr_t)kernel_text_start && at < (uintptr_t)kernel_text_end)
        panic("exception %lu (error %lx) at %lx; the last page fault was at %lx", registers->vector,
              registers->error, at, nucleus_fault_address);

    switch (registers->vector) {
    case VECTOR_PAGE_FAULT:
        handle_page_fault(registers);
        break;
    case VECTOR_DIVIDE:
        signal_force(SIGFPE, FPE_INTDIV, at);
        break;
    case VECTOR_X87:
    case VECTOR_SIMD:
        signal_force(SIGFPE, FPE_FLTINV, at);
        break;
    case VECTOR_DEBUG:
        signal_force(SIGTRAP, TRAP_TRACE, at);
        break;
    case VECTOR_BREAKPOINT:
        signal_force(SIGTRAP, SI_KERNEL, 0);
        break;
    case VECTOR_INVALID_OPCODE:
        signal_force(SIGILL, ILL_ILLOPN, at);
        break;
    case VECTOR_SEGMENT_ABSENT:
    case VECTOR_STACK:
    case VECTOR_ALIGNMENT:
        signal_force(SIGBUS, SI_KERNEL, 0);
        break;
    default:
        signal_force(SIGSEGV, SI_KERNEL, 0);
    }
}
