/*
 * Interrupts: the local APIC's timer, and the device's. One that comes only leaves a mark, and
 * brings a running agent into the kernel.
 */
#pragma once

#include "guest/micro/lib/base.h"

/* `acknowledge_device` is called for each of the device's interrupts. */
void interrupts_init(uint32_t apic_khz, uint32_t device_vector, void (*acknowledge_device)(void));

/* Makes sure that an interrupt comes no later than `deadline`. One may come sooner. */
void interrupts_wake_by(uint64_t deadline);
/* On a new machine, whose timer may not be counting. */
void interrupts_forget_timer(void);

/* Halts until an interrupt comes. Returns at once if one has, since the last of these two calls. */
void interrupts_wait(void);
/* Whether any has come since the last call of this. */
bool interrupts_take(void);
