#include "vmm/ioapic_x86.h"

#include "guest/abi/linux_x86.h"

#define OFFSET_SELECT 0x00
#define OFFSET_WINDOW 0x10

#define REGISTER_ID 0x00
#define REGISTER_VERSION 0x01
#define REGISTER_ARBITRATION 0x02
#define REGISTER_FIRST_ENTRY 0x10

#define ID_BITS 0x0f000000U
#define VERSION_LAST_PIN_SHIFT 16

enum {
    LOW,
    HIGH
};

#define LOW_VECTOR 0xffU
#define LOW_DELIVERY_MODE 0x700U
#define LOW_LOGICAL (1U << 11)
#define LOW_MASKED (1U << 16)
#define LOW_WRITABLE 0x1afffU /* all but the delivery status and the remote IRR */
#define HIGH_DESTINATION_SHIFT 24
#define HIGH_WRITABLE 0xff000000U

#define MESSAGE_LOGICAL (1U << 2)
#define MESSAGE_DESTINATION_SHIFT 12

void ioapic_reset(struct ioapic *ioapic)
{
    *ioapic = (struct ioapic){.id = IOAPIC_ID};
    for (size_t pin = 0; pin < IOAPIC_PINS; pin++)
        ioapic->entries[pin][LOW] = LOW_MASKED;
}

static bool selects_entry(const struct ioapic *ioapic, uint32_t *pin, uint32_t *word)
{
    uint32_t index = ioapic->selected - REGISTER_FIRST_ENTRY;
    *pin = index / 2;
    *word = index % 2;
    return *pin < IOAPIC_PINS;
}

static uint32_t read_selected(const struct ioapic *ioapic)
{
    uint32_t pin, word;
    if (selects_entry(ioapic, &pin, &word))
        return ioapic->entries[pin][word];
    if (ioapic->selected == REGISTER_VERSION)
        return (IOAPIC_PINS - 1) << VERSION_LAST_PIN_SHIFT | IOAPIC_VERSION;
    if (ioapic->selected == REGISTER_ID || ioapic->selected == REGISTER_ARBITRATION)
        return ioapic->id;
    return 0;
}

uint32_t ioapic_read(const struct ioapic *ioapic, uint64_t offset)
{
    if (offset == OFFSET_SELECT)
        return ioapic->selected;
    return offset == OFFSET_WINDOW ? read_selected(ioapic) : 0;
}

static void write_selected(struct ioapic *ioapic, uint32_t value)
{
    uint32_t pin, word;
    if (ioapic->selected == REGISTER_ID)
        ioapic->id = value & ID_BITS;
    if (!selects_entry(ioapic, &pin, &word))
        return;
    uint32_t *entry = ioapic->entries[pin];
    if (pin == LINUX_VIRTIO_IRQ && word == LOW && (entry[LOW] & LOW_VECTOR) && value == LOW_MASKED)
        ioapic->dismantled = true;
    entry[word] = value & (word == LOW ? LOW_WRITABLE : HIGH_WRITABLE);
}

void ioapic_write(struct ioapic *ioapic, uint64_t offset, uint32_t value)
{
    if (offset == OFFSET_SELECT)
        ioapic->selected = value & UINT8_MAX;
    else if (offset == OFFSET_WINDOW)
        write_selected(ioapic, value);
}

void ioapic_pulse(struct ioapic *ioapic)
{
    ioapic->pending = true;
}

bool ioapic_take_message(struct ioapic *ioapic, struct apic_message *message)
{
    const uint32_t *entry = ioapic->entries[LINUX_VIRTIO_IRQ];
    if ((entry[LOW] & LOW_MASKED) || !TAKE(ioapic->pending))
        return false;
    uint32_t destination = entry[HIGH] >> HIGH_DESTINATION_SHIFT;
    message->address = MACHINE_APIC_ADDRESS | destination << MESSAGE_DESTINATION_SHIFT |
                       (entry[LOW] & LOW_LOGICAL ? MESSAGE_LOGICAL : 0);
    message->data = entry[LOW] & (LOW_VECTOR | LOW_DELIVERY_MODE);
    return true;
}
