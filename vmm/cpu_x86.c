#include "vmm/cpu_x86.h"

#include <asm/kvm_para.h>
#include <asm/processor-flags.h>

#include "guest/abi/machine_x86.h"
#include "vmm/mapping.h"
#include "vmm/topology_x86.h"
#include "vmm/vm.h"

#define CPUID_ECX_TSC_DEADLINE (1U << 24)
#define CPUID_ECX_HYPERVISOR (1U << 31)
#define CPUID_MORE_FEATURES 7
#define CPUID_MORE_EBX_MPX (1U << 14)
#define CPUID_MORE_ECX_PKU (1U << 3)
#define CPUID_COUNTERS 0xa
#define CPUID_XSAVE 0xd
#define DEFAULT_ADDRESS_BITS 36

/* kvmclock, and what spares exits but holds no state that a saved machine would have to carry. */
#define PARAVIRTUAL_FEATURES                                                     \
    (1U << KVM_FEATURE_CLOCKSOURCE2 | 1U << KVM_FEATURE_CLOCKSOURCE_STABLE_BIT | \
     1U << KVM_FEATURE_NOP_IO_DELAY | 1U << KVM_FEATURE_PV_UNHALT |              \
     1U << KVM_FEATURE_PV_SEND_IPI | 1U << KVM_FEATURE_PV_SCHED_YIELD)

#define MSR_MISC_ENABLE 0x1a0
#define MISC_FAST_STRINGS 1U
#define MSR_MTRR_DEFAULT 0x2ff
#define MTRR_ENABLED_WRITE_BACK 0x806U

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

static void adjust_leaf(struct kvm_cpuid_entry2 *leaf)
{
    switch (leaf->function) {
    case CPUID_FEATURES:
        leaf->ecx = (leaf->ecx & ~CPUID_ECX_VMX) | CPUID_ECX_HYPERVISOR;
        break;
    case CPUID_COUNTERS:
        leaf->eax = leaf->ebx = leaf->ecx = leaf->edx = 0;
        break;
    case KVM_CPUID_FEATURES:
        leaf->eax &= PARAVIRTUAL_FEATURES;
        break;
    case CPUID_EXTENDED_FEATURES:
        leaf->ecx &= ~CPUID_EXTENDED_ECX_SVM;
        break;
    default:
        break;
    }
}

/*
 * Without the deadline timer, Linux would measure the APIC's timer against a PIT. And it enables
 * every XSAVE component that it is shown, which must be those that cpu_set_features enables.
 */
static void adjust_for_linux(struct kvm_cpuid_entry2 *leaf, int kvm)
{
    if (leaf->function == CPUID_FEATURES &&
        ioctl(kvm, KVM_CHECK_EXTENSION, (unsigned long)KVM_CAP_TSC_DEADLINE_TIMER) > 0)
        leaf->ecx |= CPUID_ECX_TSC_DEADLINE;
    if (leaf->function == CPUID_MORE_FEATURES && leaf->index == 0) {
        leaf->ebx &= ~CPUID_MORE_EBX_MPX;
        leaf->ecx &= ~CPUID_MORE_ECX_PKU;
    }
    if (leaf->function == CPUID_XSAVE && leaf->index == 0) {
        leaf->eax &= MACHINE_XCR0;
        leaf->edx = 0;
    }
}

bool cpu_choose_features(int kvm, enum vmm_guest guest, struct cpu_features *features,
                         struct error *error)
{
    features->count = CPU_MAX_LEAVES - TOPOLOGY_LEVELS;
    features->padding = 0;
    if (!kvm_call(kvm, KVM_GET_SUPPORTED_CPUID, features, error))
        return false;
    for (size_t i = 0; i < features->count; i++) {
        adjust_leaf(&features->leaves[i]);
        if (guest == VMM_GUEST_LINUX)
            adjust_for_linux(&features->leaves[i], kvm);
    }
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

/* Both only make the guest faster, so a register that KVM does not have is no error. */
bool cpu_act_as_firmware(int vcpu, struct error *error)
{
    struct {
        uint32_t count;
        uint32_t padding;
        struct kvm_msr_entry entries[2];
    } registers = {
        .count = COUNT_OF(registers.entries),
        .entries = {{.index = MSR_MTRR_DEFAULT, .data = MTRR_ENABLED_WRITE_BACK},
                    {.index = MSR_MISC_ENABLE, .data = MISC_FAST_STRINGS}},
    };
    return kvm_call(vcpu, KVM_SET_MSRS, &registers, error);
}

static uint64_t *boot_page(const struct guest_memory *memory, uint64_t address)
{
    uint64_t *page = guest_memory_at(memory, address, SMALL_PAGE, GUEST_WRITE);
    INVARIANT(page);
    return page;
}

void cpu_write_boot_tables(const struct guest_memory *memory)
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

bool cpu_prepare_boot(int vcpu, const struct guest_memory *memory, struct error *error)
{
    cpu_write_boot_tables(memory);
    struct kvm_sregs state = {0};
    if (!kvm_call(vcpu, KVM_GET_SREGS, &state, error))
        return false;
    set_segments(&state);
    state.cr0 = X86_CR0_PE | X86_CR0_MP | X86_CR0_ET | X86_CR0_NE | X86_CR0_WP | X86_CR0_PG;
    state.cr3 = BOOT_PML4;
    state.cr4 = X86_CR4_PAE;
    state.efer = EFER_LONG_MODE_ENABLE | EFER_LONG_MODE_ACTIVE;
    return kvm_call(vcpu, KVM_SET_SREGS, &state, error);
}

bool cpu_set_entry(int vcpu, uint64_t entry, struct error *error)
{
    struct kvm_regs registers = {
        .rip = entry, .rdi = BOOT_TREE, .rsi = BOOT_PARAMETERS, .rflags = X86_EFLAGS_FIXED};
    return kvm_call(vcpu, KVM_SET_REGS, &registers, error);
}
