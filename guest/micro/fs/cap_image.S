/* The file /usr/local/bin/rvm-cap. Processes map its pages from here. */
    .section .data.pages, "aw"
    .balign 4096
    .globl cap_image, cap_image_size
cap_image:
    .incbin CAP_FILE
1:  .balign 8
cap_image_size:
    .quad 1b - cap_image

    .section .note.GNU-stack, "", @progbits
