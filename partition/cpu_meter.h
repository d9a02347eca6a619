/* The `cpu-seconds` quota: the processor time of the VMM, guest included, and of the supervisor. */
#pragma once

#include <time.h>

#include "broker/broker.h"

struct cpu_meter {
    struct timer timer;
    struct loop *loop;
    struct broker *broker;
    clockid_t vmm_clock;
    uint64_t charged; /* seconds */
};

/* Charges the broker from now on, for each second as it is begun. */
MUST_CHECK bool cpu_meter_start(struct cpu_meter *meter, struct loop *loop, struct broker *broker,
                                pid_t vmm, struct error *error);
