/*
 * An I/O APIC (Intel's 82093AA) for one device, whose line only pulses. So each interrupt is one
 * edge-triggered message, and no end of interrupt has to come back. It knows nothing of KVM.
 */
#pragma once

#include "support/base.h"

#define IOAPIC_ID 0
#define IOAPIC_VERSION 0x11
#define IOAPIC_PINS 24
#define IOAPIC_SIZE 0x20

/* Plain data that can be saved. Any value is safe to load. */
struct ioapic {
    uint32_t selected;
    uint32_t id;
    uint32_t entries[IOAPIC_PINS][2]; /* the low and the high word */
    uint32_t pending;                 /* whether a pulse has yet to be delivered */
    uint32_t dismantled; /* whether the guest has wiped the device's entry, as Linux does last */
};

/* In the form of an MSI. */
struct apic_message {
    uint32_t address;
    uint32_t data;
};

void ioapic_reset(struct ioapic *ioapic);

/* `offset` is from the I/O APIC's base. What is not a register reads as zero and ignores writes. */
uint32_t ioapic_read(const struct ioapic *ioapic, uint64_t offset);
void ioapic_write(struct ioapic *ioapic, uint64_t offset, uint32_t value);

/* The device's pulse. Unlike the real part, this keeps one that comes while its pin is masked. */
void ioapic_pulse(struct ioapic *ioapic);

/* Ask after a pulse or a write. True if `message` is now to be delivered. */
bool ioapic_take_message(struct ioapic *ioapic, struct apic_message *message);
