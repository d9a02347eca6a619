/* The x86-64 processor that a guest finds: its features, and its state at the entry point. */
#pragma once

#include <linux/kvm.h>

#include "devices/guest_memory.h"
#include "vmm/vmm.h"

/* What the VMM puts in RAM below the kernel. */
#define BOOT_GDT 0x1000
#define BOOT_PML4 0x2000
#define BOOT_PDPT 0x3000
#define BOOT_PAGE_DIRECTORY 0x4000
#define BOOT_TREE 0x8000
#define BOOT_TREE_SIZE 0x2000
#define BOOT_PARAMETERS BOOT_TREE /* for Linux, these two pages take the tree's place */
#define BOOT_COMMAND_LINE 0x9000
#define BOOT_MAPPED_SIZE GIB

#define CPUID_FEATURES 1
#define CPUID_ECX_VMX (1U << 5)
#define CPUID_EXTENDED_FEATURES 0x80000001
#define CPUID_EXTENDED_ECX_SVM (1U << 2)
#define CPUID_ADDRESS_SIZES 0x80000008

#define CPU_MAX_LEAVES 256

/* struct kvm_cpuid2, with room for its entries. */
struct cpu_features {
    uint32_t count;
    uint32_t padding;
    struct kvm_cpuid_entry2 leaves[CPU_MAX_LEAVES];
};

/* What KVM supports, less the means to host machines. See topology_apply for the rest. */
MUST_CHECK bool cpu_choose_features(int kvm, enum vmm_guest guest, struct cpu_features *features,
                                    struct error *error);
MUST_CHECK bool cpu_set_features(int vcpu, struct cpu_features *features, struct error *error);

/* The first physical address that the processor cannot reach. */
uint64_t cpu_address_limit(const struct cpu_features *features);

/* Sets the registers that Linux expects a PC's firmware to have set, in every processor. */
MUST_CHECK bool cpu_act_as_firmware(int vcpu, struct error *error);

void cpu_write_boot_tables(const struct guest_memory *memory);

/* Writes the boot tables, and puts the processor in 64-bit mode. */
MUST_CHECK bool cpu_prepare_boot(int vcpu, const struct guest_memory *memory, struct error *error);

/* Points it at a kernel's entry, with the argument that either guest expects. */
MUST_CHECK bool cpu_set_entry(int vcpu, uint64_t entry, struct error *error);
