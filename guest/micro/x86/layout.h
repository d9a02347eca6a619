/*
 * The virtual address space. The kernel runs in ring 3, which under PVM reaches only the lower
 * half, so it takes the last 512 GiB that such a guest is sure to have.
 */
#pragma once

/* Physical address 0 is mapped here, and the kernel is linked where that puts it. */
#ifndef KERNEL_BASE
#define KERNEL_BASE 0x7e0000000000
#endif

#define USER_START 0x10000
#define USER_END 0x7e0000000000
