/* A vCPU as plain data, and the features of the processor that it ran on. */
#pragma once

#include "vmm/cpu_x86.h"

#define SAVED_FEATURE_WORDS 16
#define SAVED_MAX_MSRS 48

/* The words of CPUID from which software learns what it may use. */
struct feature_words {
    uint32_t of[SAVED_FEATURE_WORDS];
};

struct feature_words feature_words_offered(const struct cpu_features *features);
/* PVM shows ring 3 these, whatever it offers. */
struct feature_words feature_words_of_host(void);
/* False, naming the first word that differs. */
MUST_CHECK bool feature_words_match(const struct feature_words *saved,
                                    const struct feature_words *here, struct error *error);

/* KVM's own structures, which KVM checks when it is given them. */
struct saved_cpu {
    struct kvm_mp_state activity;
    uint32_t padding;
    struct kvm_regs registers;
    struct kvm_sregs system;
    uint32_t vectors[KIB]; /* struct kvm_xsave */
    struct kvm_xcrs controls;
    struct kvm_debugregs debug;
    struct kvm_lapic_state apic;
    struct kvm_vcpu_events events;
    uint64_t msrs_present; /* a bit for each of those that we list */
    uint64_t msrs[SAVED_MAX_MSRS];
};

/* Its last KVM_RUN must have ended with EINTR: until then, an exit may be only half served. */
MUST_CHECK bool saved_cpu_take(struct saved_cpu *saved, int vcpu, struct error *error);

/* Call this on the first vCPU before any is loaded. */
MUST_CHECK bool saved_cpu_forget_tsc(int vcpu, struct error *error);
MUST_CHECK bool saved_cpu_load(const struct saved_cpu *saved, int vcpu, struct error *error);
