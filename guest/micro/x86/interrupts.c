/* The APIC is driven through its memory, which ring 3 can reach, not through MSRs. */
#include "guest/micro/x86/interrupts.h"

#include "guest/abi/machine_x86.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/process/time.h"
#include "guest/micro/process/wait.h"
#include "guest/micro/x86/nucleus.h"
#include "guest/micro/x86/paging.h"

enum apic_register {
    APIC_END_OF_INTERRUPT = 0x0b0,
    APIC_SPURIOUS = 0x0f0,
    APIC_TIMER_VECTOR = 0x320,
    APIC_TIMER_COUNT = 0x380,
    APIC_TIMER_DIVIDER = 0x3e0,
};

#define APIC_ENABLE 0x100
#define APIC_DIVIDE_BY_128 0xa
#define TIMER_DIVISOR 128
/* The count has 32 bits. A later deadline just takes more than one interrupt. */
#define LONGEST_WAIT (300 * SECOND)

static uint32_t bus_khz;
static void (*acknowledge)(void);
static uint64_t timer_due = FOREVER;
static bool untaken;

static void apic_write(enum apic_register offset, uint32_t value)
{
    *(volatile uint32_t *)frame_pointer(MACHINE_APIC_ADDRESS + offset) = value;
}

void interrupts_init(uint32_t apic_khz, uint32_t device_vector, void (*acknowledge_device)(void))
{
    INVARIANT(device_vector == MACHINE_VIRTIO_VECTOR);
    bus_khz = apic_khz;
    acknowledge = acknowledge_device;
    paging_map_device(MACHINE_APIC_ADDRESS);
    apic_write(APIC_SPURIOUS, APIC_ENABLE | VECTOR_SPURIOUS);
    apic_write(APIC_TIMER_DIVIDER, APIC_DIVIDE_BY_128);
    apic_write(APIC_TIMER_VECTOR, VECTOR_TIMER);
}

void interrupts_wake_by(uint64_t deadline)
{
    if (deadline >= timer_due)
        return;
    uint64_t now = time_monotonic();
    uint64_t wait = deadline > now ? min_of(deadline - now, LONGEST_WAIT) : 0;
    uint64_t count = wait * bus_khz / (MILLISECOND * TIMER_DIVISOR) + 1;
    timer_due = deadline;
    apic_write(APIC_TIMER_COUNT, (uint32_t)min_of(count, UINT32_MAX));
}

void interrupts_forget_timer(void)
{
    timer_due = FOREVER;
}

static bool end_interrupt(void)
{
    bool timer = nucleus_interrupts[INTERRUPT_TIMER];
    if (!timer && !nucleus_interrupts[INTERRUPT_DEVICE])
        return false;
    nucleus_interrupts[timer ? INTERRUPT_TIMER : INTERRUPT_DEVICE] = false;
    if (timer)
        timer_due = FOREVER;
    else
        acknowledge();
    apic_write(APIC_END_OF_INTERRUPT, 0);
    untaken = true;
    return true;
}

void interrupts_wait(void)
{
    if (!end_interrupt()) {
        nucleus_call(nucleus_halt, 0, 0);
        end_interrupt();
    }
}

bool interrupts_take(void)
{
    end_interrupt();
    bool any = untaken;
    untaken = false;
    return any;
}
