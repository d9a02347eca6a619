/*
 * A saved machine: a header, a struct saved_cpu for each vCPU, and then, from the next multiple of
 * SAVED_SMALL_GRAIN, each grain of RAM that is not all zero. Structures are stored as they lie.
 *
 * Another VMM wrote it, so it is hostile. Loading takes no length or offset from it: the shape is
 * the supervisor's word, and every bitmap stands for some RAM.
 */
#pragma once

#include "devices/saved_device.h"
#include "vmm/ioapic_x86.h"
#include "vmm/saved_cpu_x86.h"

#define SAVED_MAGIC "rvmsaved"
#define SAVED_VERSION 1

/* Each run of grains is a mapping, and a process may have only so many. So large RAM is coarser. */
#define SAVED_SMALL_GRAIN (64 * KIB)
#define SAVED_SMALL_MEMORY (2 * GIB)
#define SAVED_LARGE_GRAIN (2 * MIB)
#define SAVED_MAX_GRAINS (VMM_MAX_MEMORY / SAVED_LARGE_GRAIN)

struct saved_header {
    char magic[sizeof SAVED_MAGIC - 1];
    uint32_t version;
    uint32_t kvm;   /* enum vmm_kvm */
    uint32_t guest; /* enum vmm_guest */
    uint32_t cpus;
    uint64_t memory;
    uint64_t clock; /* kvmclock's nanoseconds */
    uint64_t tsc_khz;
    struct feature_words offered;
    struct feature_words host; /* zero but under PVM */
    struct ioapic ioapic;
    struct saved_device device;
    uint8_t grains[SAVED_MAX_GRAINS / 8]; /* a bit for each that is stored */
};

struct monitor;

/* With every vCPU held. Returns how many bytes it wrote, or 0. */
uint64_t saved_write(struct monitor *monitor, int file, struct error *error);

/*
 * Gives a new machine the RAM, copy-on-write, and the vCPUs of a sealed file. It comes before the
 * jail is sealed, so that no VMM keeps the means to set them; it only compares and passes on.
 */
MUST_CHECK bool saved_load(struct monitor *monitor, int file, struct error *error);

/*
 * Copies now, while nothing waits for it, what every waking uses. KVM maps eight pages at a fault
 * where they are the VMM's own, but only one where they are still the file's.
 */
void saved_warm(const struct monitor *monitor);

/* The devices follow within the sealed jail, once the images are in place. */
MUST_CHECK bool saved_load_devices(struct monitor *monitor, struct error *error);
