/* The ways to build a machine, and where their programs are. */
#pragma once

#include "support/error.h"

enum vmm_backend {
    VMM_BACKEND_KVM, /* our own VMM */
    VMM_BACKEND_QEMU_KVM,
    VMM_BACKEND_QEMU_TCG,
    VMM_BACKEND_COUNT
};

/* "kvm", "qemu-kvm" or "qemu-tcg". */
const char *vmm_backend_name(enum vmm_backend backend);

enum vmm_program {
    VMM_PROGRAM_OURS,    /* beside rvm: rvm-vmm, or rvm-qemu, which stands in for it */
    VMM_PROGRAM_QEMU,    /* the first on PATH */
    VMM_PROGRAM_LIBVIRT, /* beside rvm, if it was built */
    VMM_PROGRAM_COUNT
};

/* The caller frees it. */
char *vmm_find_program(enum vmm_backend backend, enum vmm_program program, struct error *error);

/* For reading: measure this descriptor, and spawn it. */
int vmm_open_program(enum vmm_backend backend, enum vmm_program program, struct error *error);
