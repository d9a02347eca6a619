/* From the nucleus to the agent's first instruction. */
#include "guest/abi/machine_x86.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/grant.h"
#include "guest/micro/host/session.h"
#include "guest/micro/host/stdio.h"
#include "guest/micro/host/virtio.h"
#include "guest/micro/ipc/remote.h"
#include "guest/micro/machine.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/process/invocation.h"
#include "guest/micro/process/scheduler.h"
#include "guest/micro/x86/interrupts.h"
#include "guest/micro/x86/paging.h"

/* A payload or a folder, which must wait until all the layers have come. */
struct attachment {
    struct link link;
    struct frame frame;
};

struct description {
    struct invocation invocation;
    struct list attachments;
};

extern const char kernel_end[];
_Noreturn void kernel_main(physical_address tree);

static struct machine machine;

void panic(const char *pattern, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, pattern);
    size_t length = format_list(text, sizeof text, pattern, arguments);
    va_end(arguments);
    text[length] = '\n';
    for (size_t i = 0; i <= length; i++)
        cpu_write_port(MACHINE_LOG_PORT, (uint8_t)text[i]);
    for (;;)
        cpu_write_port(MACHINE_PANIC_PORT, 1);
}

static const void *extent_bytes(const struct frame *frame, size_t *length)
{
    const struct frame_extent *extent = (const void *)frame->body;
    INVARIANT(frame->length >= sizeof *extent && extent->image < MACHINE_MOST_IMAGES);
    struct region image = machine.images[extent->image];
    INVARIANT(extent->offset + extent->length <= image.end - image.start);
    *length = extent->length;
    return frame_pointer(image.start + extent->offset);
}

static void require_root(int result)
{
    if (result < 0)
        session_end(EXIT_CAUSE_BAD_ROOT, (uint32_t)-result);
}

static void require_start(int result)
{
    if (result < 0)
        session_end(EXIT_CAUSE_NOT_STARTED, (uint32_t)-result);
}

static void receive_description(struct description *description)
{
    AUTO(frame_release) struct frame frame = {0};
    while (session_next_launch_frame(&frame)) {
        require_start(invocation_add(&description->invocation, &frame));
        if (frame.type == FRAME_LAYER) {
            size_t length;
            const void *bytes = extent_bytes(&frame, &length);
            require_root(fs_add_layer(bytes, length));
        } else if (frame.type == FRAME_PAYLOAD || frame.type == FRAME_FOLDER) {
            struct attachment *attachment = heap_new(sizeof *attachment);
            attachment->frame = frame;
            frame = (struct frame){0};
            list_append(&description->attachments, &attachment->link);
        }
    }
}

static int attach(const struct frame *frame)
{
    if (frame->type == FRAME_FOLDER) {
        const struct frame_folder *folder = (const void *)frame->body;
        remote_reserve_connection();
        const char *path = frame->body + sizeof *folder;
        return fs_add_folder(path, path, folder->flags & FRAME_FOLDER_WRITABLE);
    }
    size_t length;
    const void *bytes = extent_bytes(frame, &length);
    return fs_add_payload(frame->body + sizeof(struct frame_extent), bytes, length);
}

static void assemble_root(struct description *description)
{
    require_root(fs_assemble());
    list_for_each (attachment, &description->attachments, struct attachment, link) {
        require_root(attach(&attachment->frame));
        frame_release(&attachment->frame);
        heap_free(attachment);
    }
    require_root(fs_enter_workdir(description->invocation.workdir ?: "/"));
}

static void start_entry_process(void)
{
    struct description description = {0};
    receive_description(&description);
    assemble_root(&description);
    stdio_install(&entry_session);
    int result = invocation_execute(&description.invocation);
    if (entry_process->out_of_memory)
        exit_run_out_of_memory();
    require_start(result);
    invocation_release(&description.invocation);
    cpu_return_to_agent();
}

/* All that the kernel holds only for speed. */
static void reclaim(size_t wanted)
{
    grant_cache_reclaim(wanted);
    list_for_each (process, &all_processes, struct process, link) {
        if (process->space && frames_available() < wanted)
            space_reclaim(process->space);
    }
}

static void take_memory(void)
{
    frames_init(frame_address(kernel_end), max_of(machine.low_ram.end, machine.high_ram.end));
    if (machine.high_ram.end)
        frames_exclude(machine.low_ram.end, machine.high_ram.start);
    frames_set_reclaimer(reclaim);
    paging_map_memory(machine.low_ram.start, machine.low_ram.end);
    paging_map_memory(machine.high_ram.start, machine.high_ram.end);
    for (size_t i = 0; i < MACHINE_MOST_IMAGES; i++)
        paging_map_memory(machine.images[i].start, machine.images[i].end);
}

void kernel_main(physical_address tree)
{
    cpu_init();
    machine_read(frame_pointer(tree), &machine);
    time_init(machine.tsc_khz);
    take_memory();
    interrupts_init(machine.apic_khz, machine.device_vector, virtio_acknowledge);
    vsock_init(machine.device.start);
    session_open();
    entry_process = entry_session.process = process_first(start_entry_process);
    scheduler_start();
}
