#include "partition/cpu_meter.h"

#include <errno.h>

#include "support/clock.h"

#define READING_INTERVAL (100 * MILLISECOND)

/* 0 once the process is gone. */
static uint64_t time_used(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static void take_reading(struct timer *timer)
{
    struct cpu_meter *meter = CONTAINER_OF(timer, struct cpu_meter, timer);
    uint64_t used = 0;
    for (size_t i = 0; i < meter->clock_count; i++)
        used += time_used(meter->clocks[i]);
    uint64_t begun = used / SECOND + 1;
    if (begun > meter->charged) {
        broker_charge(meter->broker, QUOTA_CPU_SECONDS, begun - meter->charged);
        meter->charged = begun;
    }
    loop_arm(meter->loop, timer, clock_monotonic() + READING_INTERVAL);
}

bool cpu_meter_start(struct cpu_meter *meter, struct loop *loop, struct broker *broker,
                     const struct vmm *vmm, struct error *error)
{
    *meter = (struct cpu_meter){.timer.expired = take_reading, .loop = loop, .broker = broker};
    meter->clocks[meter->clock_count++] = CLOCK_PROCESS_CPUTIME_ID;
    errno = clock_getcpuclockid(vmm->pid, &meter->clocks[meter->clock_count++]);
    if (!errno && vmm->qemu)
        errno = clock_getcpuclockid(vmm->qemu, &meter->clocks[meter->clock_count++]);
    if (errno)
        return fail_errno(error, "cannot read the VMM's processor time");
    take_reading(&meter->timer);
    return true;
}
