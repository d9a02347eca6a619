/* The two pages that every process maps: the clock's, then the vDSO. */
    .section .data.pages, "aw"
    .balign 4096
    .globl vdso_pages
vdso_pages:
    .skip 4096
    .incbin VDSO_FILE
    .org vdso_pages + 2 * 4096

    .section .note.GNU-stack, "", @progbits
