#include "vmm/cpu_x86.h"

#include <asm/processor-flags.h>

#include "guest/abi/machine_x86.h"
#include "vmm/machine.h"
#include "vmm/mapping.h"

#define CPUID_EBX_TOPOLOGY 0xffff0000U /* the APIC's id, and the count of processors */
#define CPUID_EBX_ONE_PROCESSOR 0x00010000U
#define CPUID_ECX_HYPERVISOR (1U << 31)
#define CPUID_COUNTERS 0xa
#define CPUID_TOPOLOGY 0xb
#define CPUID_XSAVE 0xd
#define CPUID_TOPOLOGY_V2 0x1f
#define CPUID_ADDRESS_SIZES 0x80000008
#define DEFAULT_ADDRESS_BITS 36

#define EFER_LONG_MODE_ENABLE (1U << 8)
#define EFER_LONG_MODE_ACTIVE (1U << 10)

#define PAGE_PRESENT_WRITABLE 0x3U
#define PAGE_HUGE 0x80U

#define CODE_SELECTOR 0x08
#define DATA_SELECTOR 0x10
#define CODE_DESCRIPTOR UINT64_C(0x00af9b000000ffff)
#define DATA_DESCRIPTOR UINT64_C(0x00cf93000000ffff)
#define TYPE_CODE_ACCESSED 11
#define TYPE_DATA_ACCESSED 3
#define TYPE_BUSY_TSS 11
#define TSS_LIMIT 0x67

/* KVM reports the identity of whichever host processor it was asked on. */
static void adjust_leaf(struct kvm_cpuid_entry2 *leaf)
{
    switch (leaf->function) {
    case CPUID_FEATURES:
        leaf->ebx = (leaf->ebx & ~CPUID_EBX_TOPOLOGY) | CPUID_EBX_ONE_PROCESSOR;
        leaf->ecx = (leaf->ecx & ~CPUID_ECX_VMX) | CPUID_ECX_HYPERVISOR;
        break;
    case CPUID_COUNTERS:
    case CPUID_TOPOLOGY:
    case CPUID_TOPOLOGY_V2:
        leaf->eax = leaf->ebx = leaf->ecx = leaf->edx = 0;
        break;
    case CPUID_EXTENDED_FEATURES:
        leaf->ecx &= ~CPUID_EXTENDED_ECX_SVM;
        break;
    case CPUID_ADDRESS_SIZES:
        leaf->ecx = 0; /* AMD's count of further cores */
        break;
    default:
        break;
    }
}

bool cpu_choose_features(int kvm, struct cpu_features *features, struct error *error)
{
    features->count = CPU_MAX_LEAVES;
    features->padding = 0;
    if (!kvm_call(kvm, KVM_GET_SUPPORTED_CPUID, features, error))
        return false;
    for (size_t i = 0; i < features->count; i++)
        adjust_leaf(&features->leaves[i]);
    return true;
}

/*
 * The guest sets XCR0 too, but a KVM that is itself emulated may not see it do so, and would then
 * enter the guest with the vector registers left out of its XSAVE.
 */
bool cpu_set_features(int vcpu, struct cpu_features *features, struct error *error)
{
    struct kvm_xcrs registers = {0};
    for (size_t i = 0; i < features->count; i++) {
        const struct kvm_cpuid_entry2 *leaf = &features->leaves[i];
        if (leaf->function == CPUID_XSAVE && leaf->index == 0 && leaf->eax)
            registers = (struct kvm_xcrs){.nr_xcrs = 1, .xcrs[0].value = leaf->eax & MACHINE_XCR0};
    }
    return kvm_call(vcpu, KVM_SET_CPUID2, features, error) &&
           (!registers.nr_xcrs || kvm_call(vcpu, KVM_SET_XCRS, &registers, error));
}

uint64_t cpu_address_limit(const struct cpu_features *features)
{
    for (size_t i = 0; i < features->count; i++) {
        if (features->leaves[i].function == CPUID_ADDRESS_SIZES)
            return UINT64_C(1) << (features->leaves[i].eax & UINT8_MAX);
    }
    return UINT64_C(1) << DEFAULT_ADDRESS_BITS;
}

static uint64_t *boot_page(const struct guest_memory *memory, uint64_t address)
{
    uint64_t *page = guest_memory_at(memory, address, SMALL_PAGE, GUEST_WRITE);
    INVARIANT(page);
    return page;
}

static void write_tables(const struct guest_memory *memory)
{
    uint64_t *gdt = boot_page(memory, BOOT_GDT);
    gdt[CODE_SELECTOR / sizeof *gdt] = CODE_DESCRIPTOR;
    gdt[DATA_SELECTOR / sizeof *gdt] = DATA_DESCRIPTOR;

    *boot_page(memory, BOOT_PML4) = BOOT_PDPT | PAGE_PRESENT_WRITABLE;
    *boot_page(memory, BOOT_PDPT) = BOOT_PAGE_DIRECTORY | PAGE_PRESENT_WRITABLE;
    uint64_t *directory = boot_page(memory, BOOT_PAGE_DIRECTORY);
    for (size_t i = 0; i < BOOT_MAPPED_SIZE / HUGE_PAGE; i++)
        directory[i] = i * HUGE_PAGE | PAGE_PRESENT_WRITABLE | PAGE_HUGE;
}

/* Intel's entry checks want accessed types, a granularity that fits the limit, and a busy TSS. */
static void set_segments(struct kvm_sregs *state)
{
    struct kvm_segment flat = {.limit = UINT32_MAX, .present = 1, .s = 1, .g = 1};
    state->cs = flat;
    state->cs.selector = CODE_SELECTOR;
    state->cs.type = TYPE_CODE_ACCESSED;
    state->cs.l = 1;

    flat.selector = DATA_SELECTOR;
    flat.type = TYPE_DATA_ACCESSED;
    flat.db = 1;
    state->ds = state->es = state->fs = state->gs = state->ss = flat;

    state->tr = (struct kvm_segment){.limit = TSS_LIMIT, .type = TYPE_BUSY_TSS, .present = 1};
    state->ldt = (struct kvm_segment){.unusable = 1};
    state->gdt = (struct kvm_dtable){.base = BOOT_GDT, .limit = DATA_SELECTOR + 7};
    state->idt = (struct kvm_dtable){0};
}

bool cpu_prepare_boot(int vcpu, const struct guest_memory *memory, uint64_t entry,
                      struct error *error)
{
    write_tables(memory);
    struct kvm_sregs state = {0};
    if (!kvm_call(vcpu, KVM_GET_SREGS, &state, error))
        return false;
    set_segments(&state);
    state.cr0 = X86_CR0_PE | X86_CR0_MP | X86_CR0_ET | X86_CR0_NE | X86_CR0_WP | X86_CR0_PG;
    state.cr3 = BOOT_PML4;
    state.cr4 = X86_CR4_PAE;
    state.efer = EFER_LONG_MODE_ENABLE | EFER_LONG_MODE_ACTIVE;

    struct kvm_regs registers = {.rip = entry, .rdi = BOOT_TREE, .rflags = X86_EFLAGS_FIXED};
    return kvm_call(vcpu, KVM_SET_SREGS, &state, error) &&
           kvm_call(vcpu, KVM_SET_REGS, &registers, error);
}
