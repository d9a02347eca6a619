#include "vmm/saved_cpu_x86.h"

#include <cpuid.h>
#include <linux/kvm_para.h>

#include "vmm/vm.h"

#define MSR_TSC 0x10
#define DISTANT_TSC (UINT64_C(1) << 60)

enum word {
    EAX,
    EBX,
    ECX,
    EDX,
    WORD_COUNT
};

/* The order is part of the saved format, here and in the next table. */
static const struct feature_word {
    uint32_t leaf;
    uint32_t index;
    enum word word;
} feature_words[] = {
    {0, 0, EBX}, /* the maker */
    {CPUID_FEATURES, 0, ECX},
    {CPUID_FEATURES, 0, EDX},
    {0x7, 0, EBX}, /* later instructions */
    {0x7, 0, ECX},
    {0x7, 0, EDX},
    {0x7, 1, EAX},
    {0xd, 0, EAX}, /* XSAVE's components, size and variants */
    {0xd, 0, ECX},
    {0xd, 1, EAX},
    {CPUID_EXTENDED_FEATURES, 0, ECX},
    {CPUID_EXTENDED_FEATURES, 0, EDX},
    {CPUID_ADDRESS_SIZES, 0, EAX},
    {CPUID_ADDRESS_SIZES, 0, EBX},
    {KVM_CPUID_FEATURES, 0, EAX},
};

/* A snapshot cannot name others. The TSC comes before the deadline that is counted by it. */
static const uint32_t msrs[] = {
    MSR_TSC,
    0x3b,       /* its adjustment */
    0x6e0,      /* the APIC timer's deadline */
    0x48,       /* speculation control */
    0x122,      /* TSX control */
    0x140,      /* CPUID faulting */
    0x174,      /* SYSENTER's segment */
    0x175,      /* its stack */
    0x176,      /* its entry */
    0x1a0,      /* miscellaneous features */
    0x277,      /* the page attribute table */
    0x2ff,      /* the default memory type */
    0xda0,      /* XSAVES's components */
    0xe1,       /* UMWAIT control */
    0xc0000081, /* SYSCALL's segments */
    0xc0000082, /* its entry */
    0xc0000083, /* its entry from 32-bit code */
    0xc0000084, /* the flags that it clears */
    0xc0000102, /* the other GS base */
    0xc0000103, /* what RDTSCP gives */
    0xc0010015, /* AMD's configuration */
    0xc001011f, /* AMD's speculation control */
    MSR_KVM_SYSTEM_TIME_NEW,
    MSR_KVM_STEAL_TIME,
    MSR_KVM_PV_EOI_EN,
    MSR_KVM_POLL_CONTROL,
    MSR_KVM_ASYNC_PF_INT,
    MSR_KVM_ASYNC_PF_EN,
};

_Static_assert(COUNT_OF(feature_words) <= SAVED_FEATURE_WORDS, "the format has room for them");
_Static_assert(COUNT_OF(msrs) <= SAVED_MAX_MSRS, "the format has room for them");
_Static_assert(sizeof((struct saved_cpu *)0)->vectors == sizeof(struct kvm_xsave), "it is one");

/* struct kvm_msrs, with room for its entries. */
struct msr_list {
    uint32_t count;
    uint32_t padding;
    struct kvm_msr_entry entries[SAVED_MAX_MSRS];
};

struct feature_words feature_words_offered(const struct cpu_features *features)
{
    struct feature_words words = {0};
    for (size_t i = 0; i < features->count; i++) {
        const struct kvm_cpuid_entry2 *leaf = &features->leaves[i];
        uint32_t values[WORD_COUNT] = {leaf->eax, leaf->ebx, leaf->ecx, leaf->edx};
        for (size_t j = 0; j < COUNT_OF(feature_words); j++) {
            if (feature_words[j].leaf == leaf->function && feature_words[j].index == leaf->index)
                words.of[j] = values[feature_words[j].word];
        }
    }
    return words;
}

struct feature_words feature_words_of_host(void)
{
    struct feature_words words = {0};
    uint32_t values[WORD_COUNT] = {0};
    for (size_t i = 0; i < COUNT_OF(feature_words); i++) {
        const struct feature_word *wanted = &feature_words[i];
        if (wanted->leaf == KVM_CPUID_FEATURES) /* the host's own hypervisor's */
            continue;
        /* The host is a virtual machine too, where each CPUID is an exit. */
        if (i == 0 || wanted->leaf != wanted[-1].leaf || wanted->index != wanted[-1].index)
            __cpuid_count(wanted->leaf, wanted->index, values[EAX], values[EBX], values[ECX],
                          values[EDX]);
        words.of[i] = values[wanted->word];
    }
    return words;
}

bool feature_words_match(const struct feature_words *saved, const struct feature_words *here,
                         struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(feature_words); i++) {
        const struct feature_word *word = &feature_words[i];
        if (saved->of[i] != here->of[i])
            return fail(error, ERROR_TARGET,
                        "it was saved on a processor with other features (CPUID %#x.%u E%cX was "
                        "%#x, and is %#x here)",
                        word->leaf, word->index, 'A' + word->word, saved->of[i], here->of[i]);
    }
    return true;
}

/* One at a time, since KVM stops at the first that this processor lacks. */
static void take_msrs(struct saved_cpu *saved, int vcpu)
{
    for (size_t i = 0; i < COUNT_OF(msrs); i++) {
        struct msr_list list = {.count = 1, .entries[0].index = msrs[i]};
        if (ioctl(vcpu, KVM_GET_MSRS, &list) == 1) {
            saved->msrs_present |= UINT64_C(1) << i;
            saved->msrs[i] = list.entries[0].data;
        }
    }
}

static bool holds_already(int vcpu, struct kvm_msr_entry wanted)
{
    struct msr_list list = {.count = 1, .entries[0].index = wanted.index};
    return ioctl(vcpu, KVM_GET_MSRS, &list) == 1 && list.entries[0].data == wanted.data;
}

/* KVM lets us read some that it will not let us write, even with the value that they have. */
static bool load_msrs(const struct saved_cpu *saved, int vcpu, struct error *error)
{
    struct msr_list list = {0};
    for (size_t i = 0; i < COUNT_OF(msrs); i++) {
        if (saved->msrs_present >> i & 1)
            list.entries[list.count++] =
                (struct kvm_msr_entry){.index = msrs[i], .data = saved->msrs[i]};
    }
    for (;;) {
        int done = ioctl(vcpu, KVM_SET_MSRS, &list);
        if (done < 0)
            return fail_errno(error, "KVM refused KVM_SET_MSRS");
        if ((uint32_t)done == list.count)
            return true;
        if (!holds_already(vcpu, list.entries[done]))
            return fail(error, ERROR_TARGET, "KVM refused the value of MSR %#x",
                        list.entries[done].index);
        list.count -= (uint32_t)done + 1;
        memmove(list.entries, &list.entries[done + 1], list.count * sizeof *list.entries);
    }
}

/* Asking for the activity makes KVM accept a pending INIT or SIPI, which changes all the rest. */
bool saved_cpu_take(struct saved_cpu *saved, int vcpu, struct error *error)
{
    memset(saved, 0, sizeof *saved);
    if (!kvm_call(vcpu, KVM_GET_MP_STATE, &saved->activity, error) ||
        !kvm_call(vcpu, KVM_GET_REGS, &saved->registers, error) ||
        !kvm_call(vcpu, KVM_GET_SREGS, &saved->system, error) ||
        !kvm_call(vcpu, KVM_GET_XSAVE, saved->vectors, error) ||
        !kvm_call(vcpu, KVM_GET_XCRS, &saved->controls, error) ||
        !kvm_call(vcpu, KVM_GET_DEBUGREGS, &saved->debug, error))
        return false;
    /* A deadline that passes between these two is then in one of them, or in both. */
    take_msrs(saved, vcpu);
    return kvm_call(vcpu, KVM_GET_LAPIC, &saved->apic, error) &&
           kvm_call(vcpu, KVM_GET_VCPU_EVENTS, &saved->events, error);
}

/*
 * KVM takes a TSC within a second of the last one written as meant to equal it, which keeps the
 * vCPUs in step. Before Linux 6.7 that includes the zero of a new VM, so a young guest's would step
 * back.
 */
bool saved_cpu_forget_tsc(int vcpu, struct error *error)
{
    struct msr_list list = {.count = 1, .entries[0] = {.index = MSR_TSC, .data = DISTANT_TSC}};
    return kvm_call(vcpu, KVM_SET_MSRS, &list, error);
}

/*
 * The APIC needs its base, which is among the system registers, and the deadline needs the APIC.
 * Setting the general registers drops a pending exception, so the events come after them.
 */
bool saved_cpu_load(const struct saved_cpu *saved, int vcpu, struct error *error)
{
    return kvm_call(vcpu, KVM_SET_SREGS, &saved->system, error) &&
           kvm_call(vcpu, KVM_SET_REGS, &saved->registers, error) &&
           kvm_call(vcpu, KVM_SET_XSAVE, saved->vectors, error) &&
           kvm_call(vcpu, KVM_SET_XCRS, &saved->controls, error) &&
           kvm_call(vcpu, KVM_SET_DEBUGREGS, &saved->debug, error) &&
           kvm_call(vcpu, KVM_SET_LAPIC, &saved->apic, error) && load_msrs(saved, vcpu, error) &&
           kvm_call(vcpu, KVM_SET_VCPU_EVENTS, &saved->events, error) &&
           kvm_call(vcpu, KVM_SET_MP_STATE, &saved->activity, error);
}
