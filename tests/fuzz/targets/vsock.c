/* Virtqueues and the vsock device, behind virtio-mmio's registers, and saved and loaded. */
#include <linux/virtio_config.h>

#include "devices/saved_device.h"
#include "tests/fuzz/guest.h"

static struct virtio_mmio mmio;

static bool try_register(uint64_t offset, uint32_t value, struct error *error)
{
    return virtio_mmio_write(&mmio, offset, span_of(&value, sizeof value), error);
}

static void set_register(uint64_t offset, uint32_t value)
{
    FUZZ_OK(try_register(offset, value, &guest.error), &guest.error);
}

static void set_address(uint64_t low, uint64_t address)
{
    set_register(low, (uint32_t)address);
    set_register(low + sizeof(uint32_t), address >> 32);
}

static void start_driver(void)
{
    set_register(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
    set_register(VIRTIO_MMIO_DRIVER_FEATURES, 1);
    for (enum vsock_queue queue = VSOCK_RX; queue <= VSOCK_TX; queue++) {
        struct virtqueue_layout layout = guest_layout(queue);
        set_register(VIRTIO_MMIO_QUEUE_SEL, queue);
        set_register(VIRTIO_MMIO_QUEUE_NUM, layout.size);
        set_address(VIRTIO_MMIO_QUEUE_DESC_LOW, layout.descriptors);
        set_address(VIRTIO_MMIO_QUEUE_AVAIL_LOW, layout.available);
        set_address(VIRTIO_MMIO_QUEUE_USED_LOW, layout.used);
        set_register(VIRTIO_MMIO_QUEUE_READY, 1);
    }
    set_register(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
}

static void write_register(struct reader *script)
{
    uint64_t offset = reader_u16(script) % VIRTIO_MMIO_SIZE;
    size_t width = reader_u8(script) % (sizeof(uint64_t) + 1);
    guest.is_sound = false;
    guest_note(virtio_mmio_write(&mmio, offset, reader_take(script, width), &guest.error));
    INVARIANT(!guest.vsock.device.running || (mmio.status & VIRTIO_CONFIG_S_FEATURES_OK));
}

static void read_register(struct reader *script)
{
    uint64_t offset = reader_u16(script) % VIRTIO_MMIO_SIZE;
    size_t width = 1 + reader_u8(script) % sizeof(uint64_t);
    AUTO_FREE uint8_t *value = memory_new(1, width);
    virtio_mmio_read(&mmio, offset, value, width);
}

/* The script changes what was saved, as a hostile snapshot would. */
static void save_and_load(struct reader *script)
{
    struct saved_device saved;
    saved_device_take(&saved, &mmio, &guest.vsock);
    size_t offset = reader_u16(script) % sizeof saved;
    struct span change = script_bytes(script);
    if (change.length > 0) {
        memcpy((uint8_t *)&saved + offset, change.data,
               size_min(change.length, sizeof saved - offset));
        guest.is_sound = false;
    }
    set_register(VIRTIO_MMIO_STATUS, 0);
    guest_note(saved_device_load(&saved, &mmio, &guest.vsock, &guest.error));
}

static bool notify(struct error *error)
{
    return try_register(VIRTIO_MMIO_QUEUE_NOTIFY, VSOCK_TX, error);
}

static void interrupt(void)
{
    INVARIANT(!virtio_mmio_take_interrupt(&mmio) || mmio.interrupt_status != 0);
}

void fuzz_one(struct span input)
{
    static const struct step steps[] = {
        {'W', write_register}, {'R', read_register}, {'L', save_and_load}};
    struct reader script = reader_of(input);
    guest_open();
    mmio = (struct virtio_mmio){.device = &guest.vsock.device, .memory = &guest.memory};
    start_driver();
    guest_run(&(struct transport){notify, interrupt, steps, COUNT_OF(steps)}, &script);
    guest_close();
}

void fuzz_start(void)
{
    guest_seed(span_of_string(""));
    struct buffer seed = {0};
    for (unsigned offset = 0; offset <= VIRTIO_MMIO_CONFIG; offset += sizeof(uint32_t)) {
        guest_put_connect(&seed);
        script_put(&seed, 'W', "214", VIRTIO_MMIO_QUEUE_READY, sizeof(uint32_t), 0);
        script_put(&seed, 'W', "214", offset, sizeof(uint32_t), 0);
        script_put(&seed, 'R', "21", offset, sizeof(uint32_t) - 1);
        script_put(&seed, 'W', "214", VIRTIO_MMIO_QUEUE_READY, sizeof(uint32_t), 1);
        script_put(&seed, 'L', "2s", offset, offset % 8 ? "\1" : "");
        guest_put_packet(&seed, VIRTIO_VSOCK_OP_RW, 0, 8);
        script_offer(&seed);
    }
}
