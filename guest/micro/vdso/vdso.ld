/* One page that holds the whole library, headers and all, with the clock's page before it. */
PHDRS {
    text PT_LOAD FILEHDR PHDRS FLAGS(5);
    dynamic PT_DYNAMIC FLAGS(4);
}

SECTIONS {
    clock_page = . - 4096;
    . = SIZEOF_HEADERS;
    .hash : { *(.hash) } :text
    .gnu.hash : { *(.gnu.hash) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.version : { *(.gnu.version) }
    .gnu.version_d : { *(.gnu.version_d) }
    .dynamic : { *(.dynamic) } :text :dynamic
    .text : { *(.rodata .rodata.* .text .text.*) } :text
    ASSERT(. <= 4096, "the vDSO must fit in one page")

    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}

VERSION {
    LINUX_2.6 { global: __vdso_*; local: *; };
}
