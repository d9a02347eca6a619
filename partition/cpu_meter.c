#include "partition/cpu_meter.h"

#include "partition/usage.h"
#include "support/clock.h"

#define READING_INTERVAL (100 * MILLISECOND)

static void take_reading(struct timer *timer)
{
    struct cpu_meter *meter = CONTAINER_OF(timer, struct cpu_meter, timer);
    uint64_t used = 0;
    usage_add_cpu(meter->vmm, &used);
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
    *meter = (struct cpu_meter){
        .timer.expired = take_reading, .loop = loop, .broker = broker, .vmm = vmm};
    if (!usage_add_cpu(vmm, &(uint64_t){0}))
        return fail_errno(error, "cannot read the VMM's processor time");
    take_reading(&meter->timer);
    return true;
}
