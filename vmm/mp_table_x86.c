#include "vmm/mp_table_x86.h"

#include "guest/abi/linux_x86.h"
#include "support/buffer.h"
#include "vmm/ioapic_x86.h"

#define POINTER_OFFSET (MP_TABLE_SIZE - KIB)
#define REVISION 4
#define LOCAL_APIC_VERSION 0x14
#define ENABLED 1
#define BOOT_PROCESSOR 2
#define ISA_BUS 0
#define VECTORED_INTERRUPT 0
#define TIMER_IRQ 0
#define TIMER_PIN 2

enum entry_type {
    ENTRY_PROCESSOR,
    ENTRY_BUS,
    ENTRY_IOAPIC,
    ENTRY_INTERRUPT,
};

struct pointer {
    char signature[4];
    uint32_t table;
    uint8_t paragraphs;
    uint8_t revision;
    uint8_t checksum;
    uint8_t features[5];
};

struct header {
    char signature[4];
    uint16_t length;
    uint8_t revision;
    uint8_t checksum;
    char maker[8];
    char product[12];
    uint32_t maker_table;
    uint16_t maker_table_size;
    uint16_t entry_count;
    uint32_t local_apic;
    uint32_t extension;
};

struct processor {
    uint8_t type;
    uint8_t apic_id;
    uint8_t apic_version;
    uint8_t flags;
    uint32_t unused[4]; /* CPUID says it better */
};

struct bus {
    uint8_t type;
    uint8_t id;
    char kind[6];
};

struct io_apic {
    uint8_t type;
    uint8_t id;
    uint8_t version;
    uint8_t flags;
    uint32_t address;
};

struct interrupt {
    uint8_t type;
    uint8_t kind;
    uint16_t flags; /* none: as on its bus, which for ISA is a rising edge */
    uint8_t bus;
    uint8_t irq;
    uint8_t ioapic_id;
    uint8_t pin;
};

/* What follows the processors. */
struct devices {
    struct bus bus;
    struct io_apic ioapic;
    struct interrupt virtio;
    struct interrupt timer; /* only QEMU's emulation has one; Linux finds out by the PIC */
};

#define DEVICE_ENTRIES 4

_Static_assert(sizeof(struct header) + LINUX_MAX_CPUS * sizeof(struct processor) +
                       sizeof(struct devices) <=
                   POINTER_OFFSET,
               "the largest table ends before its pointer");

/* The byte that makes the sum of all zero. */
static uint8_t checksum_for(const void *bytes, size_t length)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += ((const uint8_t *)bytes)[i];
    return (uint8_t)-sum;
}

static void put_entries(struct buffer *table, unsigned cpus)
{
    for (unsigned id = 0; id < cpus; id++) {
        struct processor processor = {
            .type = ENTRY_PROCESSOR,
            .apic_id = (uint8_t)id,
            .apic_version = LOCAL_APIC_VERSION,
            .flags = id == 0 ? ENABLED | BOOT_PROCESSOR : ENABLED,
        };
        buffer_put(table, span_of(&processor, sizeof processor));
    }
    static const struct devices devices = {
        .bus = {ENTRY_BUS, ISA_BUS, "ISA   "},
        .ioapic = {ENTRY_IOAPIC, IOAPIC_ID, IOAPIC_VERSION, ENABLED, LINUX_IOAPIC_ADDRESS},
        .virtio = {ENTRY_INTERRUPT, VECTORED_INTERRUPT, 0, ISA_BUS, LINUX_VIRTIO_IRQ, IOAPIC_ID,
                   LINUX_VIRTIO_IRQ},
        .timer = {ENTRY_INTERRUPT, VECTORED_INTERRUPT, 0, ISA_BUS, TIMER_IRQ, IOAPIC_ID, TIMER_PIN},
    };
    buffer_put(table, span_of(&devices, sizeof devices));
}

void mp_table_write(uint8_t *page, unsigned cpus)
{
    INVARIANT(cpus >= 1 && cpus <= LINUX_MAX_CPUS);
    AUTO_BUFFER struct buffer table = {0};
    buffer_put_zeros(&table, sizeof(struct header));
    put_entries(&table, cpus);
    struct header header = {
        .signature = "PCMP",
        .length = (uint16_t)table.length,
        .revision = REVISION,
        .maker = "rvm     ",
        .product = "partition   ",
        .entry_count = (uint16_t)(cpus + DEVICE_ENTRIES),
        .local_apic = MACHINE_APIC_ADDRESS,
    };
    header.checksum = checksum_for(&header, sizeof header) + checksum_for(table.data, table.length);
    buffer_patch(&table, 0, span_of(&header, sizeof header));
    memcpy(page, table.data, table.length);

    struct pointer pointer = {"_MP_", MP_TABLE_ADDRESS, .paragraphs = 1, .revision = REVISION};
    pointer.checksum = checksum_for(&pointer, sizeof pointer);
    memcpy(&page[POINTER_OFFSET], &pointer, sizeof pointer);
}
