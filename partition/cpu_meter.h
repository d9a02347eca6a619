/* The `cpu-seconds` quota: the processor time of the VMM, QEMU and guest included, and of the
 * supervisor. */
#pragma once

#include "broker/broker.h"
#include "vmm/vmm.h"

struct cpu_meter {
    struct timer timer;
    struct loop *loop;
    struct broker *broker;
    const struct vmm *vmm;
    uint64_t charged; /* seconds */
};

/* Charges the broker from now on, for each second as it is begun. */
MUST_CHECK bool cpu_meter_start(struct cpu_meter *meter, struct loop *loop, struct broker *broker,
                                const struct vmm *vmm, struct error *error);
