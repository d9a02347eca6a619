/*
 * Copying and filling. The string instructions are fast on long runs without touching a vector
 * register, but slow to start, so short copies go by words. Their byte forms are avoided, as an
 * emulator takes them one byte at a time.
 */
#define SHORT 64

    .text
    .globl memcpy, memmove, memset

memmove:
    mov %rdi, %rax
    sub %rsi, %rax
    cmp %rdx, %rax
    jae memcpy
    /* The destination overlaps the source's end, so go backwards. */
    mov %rdi, %rax
    jmp 2f
1:  sub $8, %rdx
    mov (%rsi, %rdx), %rcx
    mov %rcx, (%rdi, %rdx)
2:  cmp $8, %rdx
    jae 1b
    jmp 4f
3:  dec %rdx
    movb (%rsi, %rdx), %cl
    movb %cl, (%rdi, %rdx)
4:  test %rdx, %rdx
    jnz 3b
    ret

memcpy:
    mov %rdi, %rax
    cmp $SHORT, %rdx
    jbe 2f
    mov %rdx, %rcx
    shr $3, %rcx
    and $7, %edx
    rep movsq
    jmp 2f
1:  mov (%rsi), %rcx
    mov %rcx, (%rdi)
    add $8, %rsi
    add $8, %rdi
    sub $8, %rdx
2:  cmp $8, %rdx
    jae 1b
    xor %r8d, %r8d
    jmp 4f
3:  movb (%rsi, %r8), %cl
    movb %cl, (%rdi, %r8)
    inc %r8
4:  cmp %rdx, %r8
    jb 3b
    ret

memset:
    mov %rdi, %r8
    movzbl %sil, %eax
    movabs $0x0101010101010101, %rcx
    imul %rcx, %rax
    mov %rdx, %rcx
    shr $3, %rcx
    rep stosq
    jmp 2f
1:  movb %al, (%rdi)
    inc %rdi
    dec %edx
2:  test $7, %dl
    jnz 1b
    mov %r8, %rax
    ret

    .section .note.GNU-stack, "", @progbits
