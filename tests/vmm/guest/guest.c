/* Tiny kernels that stay in ring 0. Each ENTRY is linked as a file of its own. */
#include <cpuid.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_vsock.h>
#include <stddef.h>
#include <stdint.h>

#include "guest/abi/channel.h"
#include "guest/abi/machine_x86.h"
#include "tests/vmm/guest/report.h"

/*
 * A kernel whose function returns panics, which is how most of these tell the test they are done.
 */
#define ENTRY(name)                                                                    \
    __asm__(".text; .globl enter_" #name "; enter_" #name ": mov $stack + 4096, %rsp;" \
            "call " #name "; call panic");                                             \
    void name(__attribute__((unused)) const uint32_t *tree)

#define PAGE 4096
#define GIB (UINT64_C(1) << 30)
#define FIRST_IMAGE MACHINE_HOLE_END
#define QUEUE_SIZE 8
#define APIC_SPURIOUS 0xf0
#define APIC_ENABLED 0x1ff
#define APIC_REQUESTED 0x200
#define MSR_TSC 0x10
#define YOUNG_TSC 1900000000

__attribute__((aligned(16))) uint8_t stack[PAGE];

static volatile void *at(uint64_t address)
{
    return (volatile void *)address;
}

static volatile uint32_t *word_at(uint64_t address)
{
    return at(address);
}

static void log_bytes(const volatile void *bytes, size_t length)
{
    __asm__ volatile("rep outsb" : "+S"(bytes), "+c"(length) : "d"(MACHINE_LOG_PORT) : "memory");
}

#define log_text(text) log_bytes(text, sizeof(text) - 1)

/* Adds the hole, with its devices, and the first image to the VMM's identity map. */
static void map_upper_memory(void)
{
    static volatile uint64_t directories[2][512] __attribute__((aligned(PAGE)));
    uint64_t root;
    __asm__ volatile("mov %%cr3, %0" : "=r"(root));
    volatile uint64_t *gibibytes = at(*(volatile uint64_t *)at(root) & -(uint64_t)PAGE);
    for (uint64_t i = 0; i < 2; i++) {
        for (uint64_t page = 0; page < 512; page++)
            directories[i][page] = ((3 + i) * GIB + (page << 21)) | 0x83;
        gibibytes[3 + i] = (uint64_t)directories[i] | 0x3;
    }
    __asm__ volatile("mov %0, %%cr3" : : "r"(root) : "memory");
}

ENTRY(panic)
{
    __asm__ volatile("outb %%al, %%dx" : : "d"(MACHINE_PANIC_PORT));
}

ENTRY(describe)
{
    static struct boot_report report;
    __asm__ volatile("mov %%cs, %0" : "=r"(report.code_segment));
    __asm__ volatile("pushfq; pop %0" : "=r"(report.flags));
    __asm__ volatile("xor %%eax, %%eax; inb $0x60, %%al" : "=a"(report.empty_port));
    __asm__ volatile("xor %%eax, %%eax; inb %%dx, %%al"
                     : "=&a"(report.fw_cfg_dma_port)
                     : "d"(0x514));
    report.tree_address = (uint64_t)tree;
    for (uint64_t address = UNUSED_RAM_START; address < UNUSED_RAM_END; address += 4 * PAGE)
        report.unused_ram |= *word_at(address);
    map_upper_memory();
    report.empty_address = *word_at(MACHINE_HOLE_START);

    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    report.nested_virtualisation = ecx & (1 << 5);
    __cpuid(0x80000001, eax, ebx, ecx, edx);
    report.nested_virtualisation |= ecx & (1 << 2);

    log_bytes(&report, sizeof report);
    log_bytes(tree, __builtin_bswap32(tree[1]));
}

ENTRY(scribble)
{
    map_upper_memory();
    uint32_t seen[2] = {*word_at(FIRST_IMAGE)};
    *word_at(FIRST_IMAGE) = 0x21212121;
    seen[1] = *word_at(FIRST_IMAGE);
    log_bytes(seen, sizeof seen);
}

ENTRY(triple_fault)
{
    log_text("last words");
    __asm__ volatile("ud2");
}

ENTRY(run_nowhere)
{
    __asm__ volatile("jmp *%0" : : "r"(GIB / 2));
}

/* Logs 64 KiB and 100 bytes, with no line break. */
ENTRY(chatter)
{
    log_bytes(at(UNUSED_RAM_START), 65536 + 100);
}

ENTRY(idle)
{
    log_text("idle\n");
    for (;;)
        __asm__ volatile("hlt");
}

struct __attribute__((packed)) packet {
    struct virtio_vsock_hdr header;
    uint8_t data[FLOOD_SIZE];
};

static volatile struct queue {
    struct {
        uint64_t address;
        uint32_t length;
        uint16_t flags, next;
    } descriptors[QUEUE_SIZE];
    struct {
        uint16_t flags, index, ring[QUEUE_SIZE];
    } available;
    struct {
        uint16_t flags, index;
        uint32_t ring[2 * QUEUE_SIZE];
    } used;
} rx, tx;

static void set_register(unsigned offset, uint64_t value)
{
    *word_at(MACHINE_VIRTIO_ADDRESS + offset) = (uint32_t)value;
}

static void start_device(void)
{
    map_upper_memory();
    *word_at(MACHINE_APIC_ADDRESS + APIC_SPURIOUS) = APIC_ENABLED;
    set_register(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
    set_register(VIRTIO_MMIO_DRIVER_FEATURES, 1);
    for (unsigned i = 0; i < 2; i++) {
        volatile struct queue *queue = i ? &tx : &rx;
        set_register(VIRTIO_MMIO_QUEUE_SEL, i);
        set_register(VIRTIO_MMIO_QUEUE_NUM, QUEUE_SIZE);
        set_register(VIRTIO_MMIO_QUEUE_DESC_LOW, (uint64_t)queue->descriptors);
        set_register(VIRTIO_MMIO_QUEUE_AVAIL_LOW, (uint64_t)&queue->available);
        set_register(VIRTIO_MMIO_QUEUE_USED_LOW, (uint64_t)&queue->used);
        set_register(VIRTIO_MMIO_QUEUE_READY, 1);
    }
    set_register(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
}

static void offer(volatile struct queue *queue, uint64_t address, uint32_t payload)
{
    queue->descriptors[0].address = address;
    queue->descriptors[0].length = sizeof(struct virtio_vsock_hdr) + payload;
    queue->descriptors[0].flags = queue == &rx ? 2 : 0;
    queue->available.index++;
    set_register(VIRTIO_MMIO_QUEUE_NOTIFY, queue == &tx);
}

ENTRY(misuse_device)
{
    start_device();
    offer(&tx, GIB / 2, 0);
}

static volatile struct packet packet;

static void send_packet(uint16_t op, uint32_t received)
{
    packet.header.src_cid = CHANNEL_GUEST_CID;
    packet.header.dst_cid = CHANNEL_HOST_CID;
    packet.header.src_port = 1;
    packet.header.dst_port = CHANNEL_PORT;
    packet.header.type = VIRTIO_VSOCK_TYPE_STREAM;
    packet.header.op = op;
    packet.header.buf_alloc = 65536;
    packet.header.fwd_cnt = received;
    offer(&tx, (uint64_t)&packet, packet.header.len);
}

static void receive_packet(void)
{
    offer(&rx, (uint64_t)&packet, sizeof packet.data);
    while (rx.used.index != rx.available.index)
        continue;
}

/* Connects, sends more than a socket holds, and resets the connection. */
ENTRY(flood)
{
    start_device();
    send_packet(VIRTIO_VSOCK_OP_REQUEST, 0);
    receive_packet();
    packet.header.len = sizeof packet.data;
    send_packet(VIRTIO_VSOCK_OP_RW, 0);
    send_packet(VIRTIO_VSOCK_OP_RST, 0);
    idle(tree);
}

/* Connects and sends back all that it gets. At the end, says if its APIC got the interrupt. */
ENTRY(echo)
{
    start_device();
    send_packet(VIRTIO_VSOCK_OP_REQUEST, 0);
    log_text("connecting\n");
    for (uint32_t received = 0; packet.header.op != VIRTIO_VSOCK_OP_SHUTDOWN;) {
        receive_packet();
        received += packet.header.len;
        if (packet.header.op == VIRTIO_VSOCK_OP_RW)
            send_packet(VIRTIO_VSOCK_OP_RW, received);
    }
    uint32_t requested =
        *word_at(MACHINE_APIC_ADDRESS + APIC_REQUESTED + MACHINE_VIRTIO_VECTOR / 32 * 16);
    if (requested == 1U << MACHINE_VIRTIO_VECTOR % 32)
        log_text("interrupted\n");
}

/* Sets its TSC to under a second, and watches it until it finds itself on a machine with an image.
 */
ENTRY(watch_clock)
{
    map_upper_memory();
    __asm__ volatile("wrmsr" : : "c"(MSR_TSC), "a"(YOUNG_TSC), "d"(0));
    uint64_t highest = __builtin_ia32_rdtsc();
    log_text("watching\n");
    while (*word_at(FIRST_IMAGE) == UINT32_MAX) {
        uint64_t now = __builtin_ia32_rdtsc();
        highest = now > highest ? now : highest;
    }
    if (__builtin_ia32_rdtsc() >= highest)
        log_text("forwards");
}
