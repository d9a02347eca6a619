/* The x86-64 processor that a guest finds: its features, and its state at the entry point. */
#pragma once

#include <linux/kvm.h>

#include "devices/guest_memory.h"
#include "support/error.h"

/* What the VMM puts in RAM below the kernel. */
#define BOOT_GDT 0x1000
#define BOOT_PML4 0x2000
#define BOOT_PDPT 0x3000
#define BOOT_PAGE_DIRECTORY 0x4000
#define BOOT_TREE 0x8000
#define BOOT_TREE_SIZE 0x2000
#define BOOT_MAPPED_SIZE GIB

#define CPUID_FEATURES 1
#define CPUID_ECX_VMX (1U << 5)
#define CPUID_EXTENDED_FEATURES 0x80000001
#define CPUID_EXTENDED_ECX_SVM (1U << 2)

#define CPU_MAX_LEAVES 256

/* struct kvm_cpuid2, with room for its entries. */
struct cpu_features {
    uint32_t count;
    uint32_t padding;
    struct kvm_cpuid_entry2 leaves[CPU_MAX_LEAVES];
};

/* What KVM supports, as one processor that cannot host machines of its own. */
MUST_CHECK bool cpu_choose_features(int kvm, struct cpu_features *features, struct error *error);
MUST_CHECK bool cpu_set_features(int vcpu, struct cpu_features *features, struct error *error);

/* The first physical address that the processor cannot reach. */
uint64_t cpu_address_limit(const struct cpu_features *features);

/* Writes the boot tables, and sets the registers to enter `entry` in 64-bit mode. */
MUST_CHECK bool cpu_prepare_boot(int vcpu, const struct guest_memory *memory, uint64_t entry,
                                 struct error *error);
