/* One segment at MACHINE_KERNEL_ADDRESS, linked where the direct map (KERNEL_BASE) shows it. */
kernel_base = 0x7e0000000000;

ENTRY(physical_start)
PHDRS { kernel PT_LOAD; }

SECTIONS {
    . = kernel_base + 0x100000;
    .text : AT(0x100000) {
        kernel_text_start = .;
        KEEP(*(.nucleus))
        *(.text .text.*)
        kernel_text_end = .;
    } :kernel
    .rodata : { *(.rodata .rodata.*) }
    .got : { *(.got .got.plt) }
    .data : ALIGN(4096) { *(.data.pages) *(.data .data.*) }
    .bss : { *(.bss .bss.* COMMON) }
    kernel_end = ALIGN(4096);

    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}

physical_start = ABSOLUTE(nucleus_start) - kernel_base;
