/* Ring 3: from the agent into the kernel's C, and from one task to another. */
#include "guest/micro/x86/nucleus.h"

#define BOOT_STACK_SIZE 0x4000

.macro take_kernel_stack
    mov entry_registers(%rip), %rsp
    add $REGISTERS_SIZE, %rsp
.endm

/* Completes struct registers, whose address is then the first argument of a call. */
.macro push_registers
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, %rdi
.endm

/* All of struct registers, where there is no exception's frame to copy. */
.macro push_noted_state
    take_kernel_stack
    push $SELECTOR_DATA
    push entry_rsp(%rip)
    push entry_rflags(%rip)
    push $SELECTOR_CODE
    push entry_rip(%rip)
    push $0
    push $0
    push_registers
.endm

    .text

routine entry_system_call
    mov %rsp, entry_rsp(%rip)
    mov entry_rip(%rip), %rcx
    mov entry_rflags(%rip), %r11
    push_noted_state
    cld
    call trap_system_call
    jmp cpu_return_to_agent

routine entry_exception
    take_kernel_stack
    .irp offset, 8, 16, 24, 32, 40, 48, 56
    push nucleus_exception_stack - \offset(%rip)
    .endr
    push_registers
    call trap_exception
    jmp cpu_return_to_agent

routine entry_interrupt
    push_noted_state

routine cpu_return_to_agent
    mov entry_registers(%rip), %rsp
    call scheduler_before_agent
    jmp entry_leave

routine entry_switch
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

    .data
    .balign 8
routine entry_registers
    .quad entry_boot_stack

    .bss
    .balign 16
    .skip BOOT_STACK_SIZE
routine entry_boot_stack
    .skip REGISTERS_SIZE
routine entry_rsp
    .skip 8
routine entry_rip
    .skip 8
routine entry_rflags
    .skip 8

    .section .note.GNU-stack, "", @progbits
