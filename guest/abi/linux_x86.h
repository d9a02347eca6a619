/*
 * How every backend starts the Linux guest on x86-64.
 *
 * The kernel, a vmlinux or a bzImage, is entered by Linux's 64-bit boot protocol. Its initramfs is
 * a cpio archive whose /init is ours. There is no ACPI, PCI or firmware to rely on: an MP table
 * lists the processors and an I/O APIC, and the command line (vmm/command_line_x86.h) says more.
 *
 * Image N of frame_extent's numbering is legacy persistent memory, and appears as /dev/pmemN. That
 * device is the image's size rounded up to LINUX_IMAGE_ALIGNMENT; what follows the image is
 * undefined. It must never be written to.
 *
 * The kernel's log goes to MACHINE_LOG_PORT through an early console. There is no /dev/console, so
 * init writes to /dev/kmsg, where errors and worse are passed on. A panic, a restart or a halt
 * ends the machine at once, so after FRAME_EXIT init only waits.
 */
#pragma once

#include "guest/abi/machine_x86.h"

#define LINUX_IMAGE_DEVICE "/dev/pmem"

/* Of an image's address. Linux joins images that touch, so at least this much lies between two. */
#define LINUX_IMAGE_ALIGNMENT 0x200000

#define LINUX_MAX_CPUS 64

/* In our own VMM's machine, the device at MACHINE_VIRTIO_ADDRESS pulses this I/O APIC pin. */
#define LINUX_IOAPIC_ADDRESS 0xfec00000
#define LINUX_VIRTIO_IRQ 5
