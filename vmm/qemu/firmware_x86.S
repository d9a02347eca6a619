/* Data to this program. QEMU shows it to the guest just below 1 MiB, and again below 4 GiB. */
#include "guest/abi/linux_x86.h"
#include "vmm/qemu/firmware_x86.h"

#define LENGTH 0x200
#define RESET_VECTOR (LENGTH - 16)
#define REAL_SEGMENT 0xf000
#define OFFSET(label) (label - firmware_start + FIRMWARE_SIZE - LENGTH)
#define ADDRESS(label) (OFFSET(label) + (REAL_SEGMENT << 4))

/* The last two are what Linux's boot protocol asks for. */
#define SELECTOR_CODE_32 0x08
#define SELECTOR_CODE_64 0x10
#define SELECTOR_DATA 0x18

#define CR0_PROTECTED 0x11       /* with the caches on */
#define CR0_PAGED 0x80010033     /* as vmm/cpu_x86.c has it */
#define CR4_PAE 0x20
#define MSR_EFER 0xc0000080
#define EFER_LONG_MODE 0x100

#define IOAPIC_WINDOW 0x10
#define IOAPIC_ROUTE(pin) (0x10 + 2 * (pin))

    .section .rodata.firmware, "a"
    .globl firmware_start, firmware_end
firmware_start:

    .code16
real_mode:
    cmpb $0, FIRMWARE_HAS_RUN
    jne was_reset
    incb FIRMWARE_HAS_RUN
    lgdtl %cs:OFFSET(gdt_pointer)
    mov $CR0_PROTECTED, %eax
    mov %eax, %cr0
    ljmpl $SELECTOR_CODE_32, $ADDRESS(protected_mode)

was_reset:
    mov $MACHINE_PANIC_PORT, %dx
    mov $FIRMWARE_WAS_RESET, %al
    out %al, %dx
1:  hlt
    jmp 1b

    .code32
protected_mode:
    mov $SELECTOR_DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %fs
    mov %eax, %gs
    mov %eax, %ss
    lidt ADDRESS(no_idt)

    /* The micro kernel knows no I/O APIC: this route stands for our VMM's message. Linux redoes it. */
    movl $IOAPIC_ROUTE(LINUX_VIRTIO_IRQ), LINUX_IOAPIC_ADDRESS
    movl $MACHINE_VIRTIO_VECTOR, LINUX_IOAPIC_ADDRESS + IOAPIC_WINDOW

    mov FIRMWARE_PAGE_TABLES, %eax
    mov %eax, %cr3
    mov $CR4_PAE, %eax
    mov %eax, %cr4
    mov $MSR_EFER, %ecx
    mov $EFER_LONG_MODE, %eax
    xor %edx, %edx
    wrmsr
    mov $CR0_PAGED, %eax
    mov %eax, %cr0
    ljmp $SELECTOR_CODE_64, $ADDRESS(long_mode)

    .code64
long_mode:
    mov FIRMWARE_ARGUMENT, %edi
    mov %edi, %esi
    mov FIRMWARE_ENTRY, %eax
    jmp *%rax

gdt:
    .quad 0
    .quad 0x00cf9b000000ffff
    .quad 0x00af9b000000ffff
    .quad 0x00cf93000000ffff
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .long ADDRESS(gdt)
no_idt:
    .word 0
    .long 0

    .code16
    .org firmware_start + RESET_VECTOR
    ljmp $REAL_SEGMENT, $OFFSET(real_mode)
    .org firmware_start + LENGTH
firmware_end:

    .section .note.GNU-stack, "", @progbits
