/*
 * The x86-64 machine that the VMM builds, and how it starts the micro kernel.
 *
 * The kernel is an ELF file whose segments go to their physical addresses, from
 * MACHINE_KERNEL_ADDRESS up. Its entry point is a physical address too. It is entered in ring 0 of
 * 64-bit mode with interrupts off, the first GiB identity-mapped, no stack, and the physical
 * address of a flattened device tree in %rdi. The tree and the VMM's boot tables lie below the
 * kernel. All other RAM is zero.
 *
 * The tree, with two cells for each address and size:
 *
 *   /memory@N        reg; one node for RAM below the hole, and one for any above it
 *   /cpus            MACHINE_TSC_KHZ and MACHINE_APIC_KHZ (the timer's bus), one cell each
 *   /image@N         compatible MACHINE_IMAGE; reg, in the order of frame_extent's numbering
 *   /virtio_mmio@N   compatible MACHINE_VIRTIO; reg; MACHINE_MSI_VECTOR, one cell
 *
 * The local APIC is KVM's, at its usual address. Each used-buffer notification is one
 * edge-triggered message to it.
 */
#pragma once

#define MACHINE_KERNEL_ADDRESS 0x100000

/* The least RAM, from address 0, that any run touches. The VMM has it ready beforehand. */
#define MACHINE_WARM_RAM 0x400000

/* The XSAVE components that are enabled where the processor has them: x87, SSE, AVX, AVX-512. */
#define MACHINE_XCR0 0xe7

/* No RAM lies between these two. Images follow all RAM, each on a GiB boundary of its own. */
#define MACHINE_HOLE_START 0xc0000000
#define MACHINE_HOLE_END 0x100000000
/* Nothing lies at or above this. */
#define MACHINE_ADDRESS_LIMIT 0x8000000000

#define MACHINE_VIRTIO_ADDRESS 0xfeb00000
#define MACHINE_VIRTIO_VECTOR 0x21
#define MACHINE_APIC_ADDRESS 0xfee00000

/* A byte written here joins the kernel's log, which is bounded and carries no authority. */
#define MACHINE_LOG_PORT 0x3f8
/* Any byte written here stops the machine: its kernel has panicked. */
#define MACHINE_PANIC_PORT 0x505

#define MACHINE_IMAGE "rvm,image"
#define MACHINE_VIRTIO "virtio,mmio"
#define MACHINE_MSI_VECTOR "rvm,msi-vector"
#define MACHINE_TSC_KHZ "rvm,tsc-khz"
#define MACHINE_APIC_KHZ "rvm,apic-khz"
