/* Running the real rvm-vmm on the kernels of guest/guest.c. */
#pragma once

#include "tests/harness.h"
#include "vmm/vmm.h"

#define TEST_MEMORY (16 * MIB)

/* Paths in the build folder. */
const char *built_file(const char *name);
struct buffer guest_kernel(const char *name);

int memfd_of(struct span bytes);
int sealed_memfd_of(struct span bytes);

/* Skips the test where there is no KVM. */
void needs_kvm(void);

/* Waives only the layers that this host lacks. spawn_setup closes its descriptors. */
struct vmm_setup setup_for(struct span kernel, uint64_t memory);
void spawn_setup(struct vmm *vmm, struct vmm_setup setup);

/* All of those three. Returns the VMM_READY event. */
struct vmm_event spawn_guest(struct vmm *vmm, const char *name, uint64_t memory);

void start_guest(struct vmm *vmm, const int *images, size_t count);
struct vmm_event expect_event(struct vmm *vmm, enum vmm_event_kind kind);

/* Gathers the kernel's log until the machine stops, which must be for `stop`. */
struct vmm_event expect_stop(struct vmm *vmm, enum vmm_stop stop, struct buffer *log);
