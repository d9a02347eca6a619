/*
 * All that runs in ring 0. PVM emulates each of these instructions, at about a microsecond apiece,
 * so the tables are assembled rather than built and every path is as short as it can be.
 */
#include "guest/abi/machine_x86.h"
#include "guest/micro/x86/layout.h"
#include "guest/micro/x86/nucleus.h"

#define MSR_EFER 0xc0000080
#define MSR_STAR 0xc0000081
#define MSR_LSTAR 0xc0000082
#define MSR_SFMASK 0xc0000084

#define EFER_BITS 0x801       /* syscall, no-execute */
#define CR0_BITS 0x80010033   /* paging, write protection, native x87 errors, protected mode */
#define CR4_BITS 0x620        /* PAE, SSE state, SSE exceptions */
#define CR4_FSGSBASE_BIT 16
#define CR4_OSXSAVE_BIT 18
#define CPUID_XSAVE_BIT 26
/*
 * Trap, direction, nested task, alignment check. Interrupts stay on: under PVM a system call never
 * leaves ring 3, which could not turn them on again.
 */
#define SFMASK_BITS 0x44500

#define HUGE_PAGE 0x200000

/* This file is linked first, so a label's address is known when it is assembled. */
#define PHYSICAL(label) (label - nucleus_start + MACHINE_KERNEL_ADDRESS)
#define KERNEL_HIGH (KERNEL_BASE >> 32)

.macro write_msr number, high, low
    mov $\number, %ecx
    mov $\high, %edx
    mov $\low, %eax
    wrmsr
.endm

    .section .nucleus, "awx"

routine nucleus_start
    mov $PHYSICAL(boot_root), %eax
    mov %rax, %cr3
    movabs $1f, %rax
    jmp *%rax
1:  lgdt gdt_pointer(%rip)
    lidt idt_pointer(%rip)
    mov $SELECTOR_TSS, %eax
    ltr %ax

    mov $MSR_EFER, %ecx
    rdmsr
    or $EFER_BITS, %eax
    wrmsr
    write_msr MSR_STAR, (SELECTOR_SYSRET_BASE << 16 | SELECTOR_NUCLEUS_CODE), 0
    write_msr MSR_LSTAR, KERNEL_HIGH, PHYSICAL(system_call)
    write_msr MSR_SFMASK, 0, SFMASK_BITS
    mov $CR0_BITS, %eax
    mov %rax, %cr0

    /* PVM lists neither FSGSBASE nor XSAVE and would refuse the bits, yet ring 3 has both. */
    mov $CR4_BITS, %esi
    mov $7, %eax
    xor %ecx, %ecx
    cpuid
    and $1, %ebx
    shl $CR4_FSGSBASE_BIT, %ebx
    or %ebx, %esi
    mov %rsi, %cr4
    mov $1, %eax
    cpuid
    bt $CPUID_XSAVE_BIT, %ecx
    jnc 2f
    bts $CR4_OSXSAVE_BIT, %esi
    mov %rsi, %cr4
    mov $0xd, %eax
    xor %ecx, %ecx
    cpuid
    and $MACHINE_XCR0, %eax
    xor %ecx, %ecx
    xor %edx, %edx
    xsetbv

2:  lea to_kernel_main(%rip), %rsp
    iretq

/* Hardware arrives here in ring 0 and drops straight back. PVM never left ring 3. */
system_call:
    mov %rcx, entry_rip(%rip)
    mov %r11, entry_rflags(%rip)
    mov %cs, %ecx
    test $3, %cl
    jnz entry_system_call
    lea entry_system_call(%rip), %rcx
    mov $RFLAGS_PLAIN, %r11d
    sysretq

/*
 * An exception leaves its frame on a stack of its own, where entry_exception reads it from ring 3.
 * Only the kernel's own fault could overwrite it before then.
 */
.macro exception vector, pushes_error
exception_\vector:
    .if !\pushes_error
    push $0
    .endif
    push $\vector
    lea to_entry_exception(%rip), %rsp
    iretq
.endm

page_fault:
    push %rax
    mov %cr2, %rax
    mov %rax, nucleus_fault_address(%rip)
    pop %rax
    exception 14, 1

/* The one `ud2` in nucleus_call is how the kernel asks for a routine. */
invalid_opcode:
    cmpl $PHYSICAL(call_site), (%rsp)
    jne exception_6
    cmpl $KERNEL_HIGH, 4(%rsp)
    jne exception_6
    addq $2, (%rsp)
    jmp *%rdi

    .irp vector, 0, 1, 2, 3, 4, 5, 6, 7, 9, 15, 16, 18, 19
    exception \vector, 0
    .endr
    .irp vector, 8, 10, 11, 12, 13, 17
    exception \vector, 1
    .endr

routine nucleus_call
call_site:
    ud2
    ret

routine nucleus_load_root
    mov %rsi, %cr3
    iretq

routine nucleus_flush_pages
    mov -8(%rsi, %rdx, 8), %rax
    invlpg (%rax)
    dec %edx
    jnz nucleus_flush_pages
    iretq

routine nucleus_halt
    cmpw $0, nucleus_interrupts(%rip)
    jne 1f
    sti
halting:
    hlt
1:  iretq

routine nucleus_write_port
    mov %edx, %eax
    mov %esi, %edx
    out %al, %dx
    iretq

/*
 * An interrupt of the agent enters the kernel. One of the kernel only leaves a mark to be found,
 * unless the kernel has already looked for the last time: then it is sent back to look again.
 */
timer_interrupt:
    movb $1, nucleus_interrupts + INTERRUPT_TIMER(%rip)
    jmp interrupt
device_interrupt:
    movb $1, nucleus_interrupts + INTERRUPT_DEVICE(%rip)
interrupt:
    cmpl $KERNEL_HIGH, 4(%rsp)
    je 1f
    /* PVM ends an interrupt as it delivers it, so the next may overwrite this frame at once. */
    pop entry_rip(%rip)
    add $8, %rsp
    pop entry_rflags(%rip)
    pop entry_rsp(%rip)
    lea to_entry_interrupt(%rip), %rsp
    iretq
    /* `sti` should hold interrupts off until `hlt`, but a hypervisor can lose that at an exit. */
1:  cmpl $PHYSICAL(halting), (%rsp)
    jne 2f
    incl (%rsp)
2:  cmpl $PHYSICAL(leaving), (%rsp)
    jb spurious_interrupt
    cmpl $PHYSICAL(left), (%rsp)
    jae spurious_interrupt
    movl $PHYSICAL(leaving), (%rsp)
spurious_interrupt:
    iretq

/* Ring 3, but the path above must know its bounds. It can start again at any point. */
routine entry_leave
leaving:
    mov entry_registers(%rip), %rsp
    cmpw $0, nucleus_interrupts(%rip)
    jne cpu_return_to_agent
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
    pop %\register
    .endr
    add $16, %rsp
    iretq
left:

/* What is written goes on another page than the code, or the CPU would take it for changed code. */
    .balign 4096, 0
.macro ring3_frame name, rip, rsp
\name:
    .quad \rip, SELECTOR_CODE, RFLAGS_PLAIN, \rsp, SELECTOR_DATA
.endm
    ring3_frame to_kernel_main, kernel_main, (entry_boot_stack - 8)
    ring3_frame to_entry_exception, entry_exception, 0
    ring3_frame to_entry_interrupt, entry_interrupt, 0

routine nucleus_fault_address
    .quad 0
routine nucleus_interrupts
    .word 0

    .balign 16, 0
    .skip 256
routine nucleus_exception_stack
    .skip 128
interrupt_stack:

tss:
    .skip 36
    .quad nucleus_exception_stack, interrupt_stack /* the gates' stacks 1 and 2 */
    .skip 50
    .word tss_end - tss /* no I/O bitmap */
tss_end:

    .balign 16, 0
gdt:
    .quad 0, 0
    .quad 0x00af9b000000ffff, 0x00cf93000000ffff /* ring 0 code and data */
    .quad 0
    .quad 0x00cff3000000ffff, 0x00affb000000ffff /* ring 3 data and code */
    .quad 0
    .word tss_end - tss - 1, PHYSICAL(tss) & 0xffff
    .byte PHYSICAL(tss) >> 16, 0x89, 0, 0
    .quad KERNEL_HIGH
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .quad gdt

.macro gate handler, stack=1, ring=0
    .word PHYSICAL(\handler) & 0xffff, SELECTOR_NUCLEUS_CODE
    .byte \stack, 0x8e | \ring << 5
    .word PHYSICAL(\handler) >> 16
    .quad KERNEL_HIGH
.endm

    .balign 16, 0
idt:
    .irp vector, 0, 1, 2
    gate exception_\vector
    .endr
    gate exception_3, ring=3
    gate exception_4
    gate exception_5
    gate invalid_opcode
    .irp vector, 7, 8, 9, 10, 11, 12, 13
    gate exception_\vector
    .endr
    gate page_fault
    .irp vector, 15, 16, 17, 18, 19
    gate exception_\vector
    .endr
    .org idt + 16 * VECTOR_TIMER
    gate timer_interrupt, stack=2
    .org idt + 16 * MACHINE_VIRTIO_VECTOR
    gate device_interrupt, stack=2
    .org idt + 16 * VECTOR_SPURIOUS
    gate spurious_interrupt, stack=2
idt_pointer:
    .word idt_pointer - idt - 1
    .quad idt

/* The first GiB, at 0 for the first few instructions and at KERNEL_BASE for good. */
    .balign 4096, 0
routine boot_root
    .quad PHYSICAL(direct_map_directories) + PAGE_TABLE
    .org boot_root + 8 * (KERNEL_BASE >> 39)
    .quad PHYSICAL(direct_map_directories) + PAGE_TABLE
    .balign 4096, 0
routine direct_map_directories
    .quad PHYSICAL(first_directory) + PAGE_TABLE
    .balign 4096, 0
first_directory:
    .set address, 0
    .rept 512
    .quad address + PAGE_TABLE + PAGE_HUGE
    .set address, address + HUGE_PAGE
    .endr

    .section .note.GNU-stack, "", @progbits
