/* The machine that a guest finds, and the ways in which it stops. */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libfdt.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest/abi/machine_x86.h"
#include "support/file.h"
#include "tests/vmm/fixture.h"
#include "tests/vmm/guest/report.h"

#define INTERRUPT_FLAG 0x200

static void run_to_stop(const char *guest, enum vmm_stop stop, const char *text, struct buffer *log)
{
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, guest, TEST_MEMORY);
    start_guest(&vmm, NULL, 0);
    struct vmm_event event = expect_stop(&vmm, stop, log);
    assert_contains(event.text, text);
}

static void the_kernel_starts_in_ring_0_with_zeroed_ram_and_an_empty_bus(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = {0};
    run_to_stop("describe", VMM_STOP_PANIC, "panicked", &log);
    struct boot_report report;
    struct reader reader = reader_of(buffer_span(&log));
    reader_copy(&reader, &report, sizeof report);
    assert_false(reader.failed);
    assert_int_equal(report.code_segment & 3, 0);
    assert_int_equal(report.flags & INTERRUPT_FLAG, 0);
    assert_true(report.tree_address + reader.rest.length <= MACHINE_KERNEL_ADDRESS);
    assert_int_equal(report.unused_ram, 0);
    assert_int_equal(report.empty_port, UINT8_MAX);
    assert_int_equal(report.empty_address, UINT32_MAX);
    assert_int_equal(report.nested_virtualisation, 0);
}

/* Returns the node, which must come after `previous`. */
static int expect_range(const void *tree, int previous, const char *kind, uint64_t address,
                        uint64_t size)
{
    int node = fdt_path_offset(tree, harness_path("/%s@%" PRIx64, kind, address));
    assert_true(node > previous);
    fdt64_t range[] = {cpu_to_fdt64(address), cpu_to_fdt64(size)};
    assert_memory_equal(fdt_getprop(tree, node, "reg", NULL), range, sizeof range);
    return node;
}

static uint32_t cell(const void *tree, int node, const char *name)
{
    const fdt32_t *value = fdt_getprop(tree, node, name, NULL);
    assert_non_null(value);
    return fdt32_ld(value);
}

static void the_tree_lists_ram_round_the_hole_then_every_image(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, "describe", MACHINE_HOLE_START + TEST_MEMORY);
    AUTO_FD int image = sealed_memfd_of(span_of_string("one page"));
    int images[VMM_MAX_IMAGES];
    for (size_t i = 0; i < VMM_MAX_IMAGES; i++)
        images[i] = image;
    start_guest(&vmm, images, VMM_MAX_IMAGES);
    AUTO_BUFFER struct buffer log = {0};
    expect_stop(&vmm, VMM_STOP_PANIC, &log);

    buffer_drop_front(&log, sizeof(struct boot_report));
    const void *tree = log.data;
    assert_int_equal(fdt_check_full(tree, log.length), 0);
    int node = expect_range(tree, 0, "memory", 0, MACHINE_HOLE_START);
    node = expect_range(tree, node, "memory", MACHINE_HOLE_END, TEST_MEMORY);
    for (size_t i = 0; i < VMM_MAX_IMAGES; i++) {
        node = expect_range(tree, node, "image", MACHINE_HOLE_END + (i + 1) * GIB, 4 * KIB);
        assert_int_equal(fdt_node_check_compatible(tree, node, MACHINE_IMAGE), 0);
    }
    node = expect_range(tree, 0, "virtio_mmio", MACHINE_VIRTIO_ADDRESS, 0x200);
    assert_int_equal(fdt_node_check_compatible(tree, node, MACHINE_VIRTIO), 0);
    assert_int_equal(cell(tree, node, MACHINE_MSI_VECTOR), MACHINE_VIRTIO_VECTOR);
    node = fdt_path_offset(tree, "/cpus");
    assert_in_range(cell(tree, node, MACHINE_TSC_KHZ), 100000, 10000000);
    assert_int_equal(cell(tree, node, MACHINE_APIC_KHZ), 1000000);
}

static void a_write_to_image_memory_changes_nothing(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, "scribble", TEST_MEMORY);
    AUTO_FD int image = sealed_memfd_of(span_of_string("kept"));
    start_guest(&vmm, &image, 1);
    AUTO_BUFFER struct buffer log = {0};
    expect_stop(&vmm, VMM_STOP_PANIC, &log);
    assert_string_equal(buffer_string(&log), "keptkept");
}

static void a_triple_fault_is_reported_after_the_unfinished_log_line(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = {0};
    run_to_stop("triple_fault", VMM_STOP_TRIPLE_FAULT, "triple-faulted", &log);
    assert_string_equal(buffer_string(&log), "last words");
}

static void running_where_there_is_no_memory_is_an_emulation_failure(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = {0};
    run_to_stop("run_nowhere", VMM_STOP_EMULATION_FAILURE, "at 0x20000000", &log);
}

static void a_buffer_outside_memory_is_a_driver_fault(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = {0};
    run_to_stop("misuse_device", VMM_STOP_DRIVER_FAULT, "outside memory", &log);
}

static void the_log_is_bounded(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = {0};
    run_to_stop("chatter", VMM_STOP_PANIC, "panicked", &log);
    assert_int_equal(log.length, VMM_MAX_LOG);
}

static void a_connect_waits_for_a_socket_then_carries_bytes_and_interrupts(void **state)
{
    (void)state;
    struct error error;
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, "echo", TEST_MEMORY);
    start_guest(&vmm, NULL, 0);
    expect_event(&vmm, VMM_LOG);
    AUTO_FD int socket = vmm_offer_socket(&vmm, &error);
    assert_ok(socket >= 0, &error);
    expect_event(&vmm, VMM_WANTS_SOCKET);

    char answer[16] = "";
    assert_int_equal(write(socket, "hello", 5), 5);
    assert_int_equal(poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, -1), 1);
    assert_int_equal(read(socket, answer, sizeof answer), 5);
    assert_string_equal(answer, "hello");

    shutdown(socket, SHUT_WR);
    AUTO_BUFFER struct buffer log = {0};
    expect_stop(&vmm, VMM_STOP_PANIC, &log);
    assert_string_equal(buffer_string(&log), "interrupted\n");
}

/* The I/O thread's part of this, from draining to freeing, must fit the jail. */
static void a_backlog_reaches_the_host_after_the_guest_has_closed(void **state)
{
    (void)state;
    struct error error;
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, "flood", TEST_MEMORY);
    AUTO_FD int socket = vmm_offer_socket(&vmm, &error);
    assert_ok(socket >= 0, &error);
    start_guest(&vmm, NULL, 0);
    expect_event(&vmm, VMM_WANTS_SOCKET);
    expect_event(&vmm, VMM_LOG);

    AUTO_BUFFER struct buffer heard = {0};
    assert_int_equal(fcntl(socket, F_SETFL, 0), 0);
    assert_ok(file_read_fd(socket, "the socket", MIB, &heard, &error), &error);
    assert_int_equal(heard.length, FLOOD_SIZE);
    kill(vmm.pid, SIGTERM);
    struct vmm_event event = expect_event(&vmm, VMM_STOPPED);
    assert_contains(event.text, "signal 15");
}

/* On some hosts, a signal that lands in a machine's first KVM_RUN makes it fail with ENOMEM. */
static void signals_around_the_first_run_stop_no_machine(void **state)
{
    (void)state;
    for (int round = 0; round < 25; round++) {
        AUTO_VMM struct vmm vmm = {0};
        spawn_guest(&vmm, "panic", TEST_MEMORY);
        start_guest(&vmm, NULL, 0);
        struct pollfd gone = {.fd = vmm.pidfd, .events = POLLIN};
        for (int burst = 0; burst < 200 && poll(&gone, 1, 0) == 0; burst++) {
            kill(vmm.pid, SIGSTOP);
            kill(vmm.pid, SIGCONT);
        }
        AUTO_BUFFER struct buffer log = {0};
        expect_stop(&vmm, VMM_STOP_PANIC, &log);
    }
}

static void no_instruction_runs_with_an_image_that_could_change(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, "idle", TEST_MEMORY);
    AUTO_FD int image = memfd_of(span_of_string("loose"));
    start_guest(&vmm, &image, 1);
    struct vmm_event event = expect_event(&vmm, VMM_FAILED);
    assert_contains(event.text, "an image is not sealed");
}

/* The unread offer must not hide the reason. */
static void expect_refusal(struct span kernel, const char *text)
{
    struct error error;
    AUTO_VMM struct vmm vmm = {0};
    spawn_setup(&vmm, setup_for(kernel, TEST_MEMORY));
    AUTO_FD int socket = vmm_offer_socket(&vmm, &error);
    assert_ok(socket >= 0, &error);
    assert_int_equal(poll(&(struct pollfd){.fd = vmm.pidfd, .events = POLLIN}, 1, -1), 1);
    struct vmm_event event = expect_event(&vmm, VMM_FAILED);
    assert_contains(event.text, text);
}

static void a_damaged_kernel_is_refused_by_name(void **state)
{
    (void)state;
    needs_kvm();
    size_t segment = sizeof(Elf64_Ehdr);
    const struct {
        size_t offset;
        uint64_t value;
        const char *text;
    } damages[] = {
        {0, 0, "not an ELF file"},
        {offsetof(Elf64_Ehdr, e_phoff), UINT64_MAX, "not an ELF file"},
        {offsetof(Elf64_Ehdr, e_entry), 0x1000, "entry point"},
        {segment + offsetof(Elf64_Phdr, p_offset), UINT64_MAX, "cut short"},
        {segment + offsetof(Elf64_Phdr, p_memsz), 1, "cut short"},
        {segment + offsetof(Elf64_Phdr, p_memsz), UINT64_MAX, "more memory"},
        {segment + offsetof(Elf64_Phdr, p_paddr), 0x1000, "do not fit"},
        {segment + offsetof(Elf64_Phdr, p_paddr), TEST_MEMORY - 1, "more memory"},
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        AUTO_BUFFER struct buffer kernel = guest_kernel("idle");
        buffer_patch(&kernel, damages[i].offset, span_of(&damages[i].value, sizeof(uint64_t)));
        expect_refusal(buffer_span(&kernel), damages[i].text);
    }
    expect_refusal(span_of("", 0), "the guest kernel is empty");
}

static void an_impossible_memory_size_is_refused_with_the_range(void **state)
{
    (void)state;
    const uint64_t sizes[] = {0, VMM_MIN_MEMORY + 4096, VMM_MAX_MEMORY + 2 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct error error;
        struct vmm vmm = {0};
        assert_false(vmm_spawn(&vmm, &(struct vmm_setup){.memory = sizes[i]}, &error));
        assert_contains(error.text, "multiple of 2 MiB from 4 MiB to 256 GiB");
    }
}

/* Whoever knows the host, as the rig does, names its kind in RVM_TEST_KVM. */
static void the_kind_of_kvm_is_the_loaded_module(void **state)
{
    (void)state;
    static const char *const modules[] = {"kvm_intel", "kvm_amd", "kvm_pvm"};
    AUTO_VMM struct vmm vmm = {0};
    struct vmm_event ready = spawn_guest(&vmm, "idle", TEST_MEMORY);
    assert_int_equal(access(harness_path("/sys/module/%s", modules[ready.kvm]), F_OK), 0);
    const char *expected = getenv("RVM_TEST_KVM");
    if (expected)
        assert_string_equal(vmm_kvm_name(ready.kvm), expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_starts_in_ring_0_with_zeroed_ram_and_an_empty_bus),
        cmocka_unit_test(the_tree_lists_ram_round_the_hole_then_every_image),
        cmocka_unit_test(a_write_to_image_memory_changes_nothing),
        cmocka_unit_test(a_triple_fault_is_reported_after_the_unfinished_log_line),
        cmocka_unit_test(running_where_there_is_no_memory_is_an_emulation_failure),
        cmocka_unit_test(a_buffer_outside_memory_is_a_driver_fault),
        cmocka_unit_test(the_log_is_bounded),
        cmocka_unit_test(a_connect_waits_for_a_socket_then_carries_bytes_and_interrupts),
        cmocka_unit_test(a_backlog_reaches_the_host_after_the_guest_has_closed),
        cmocka_unit_test(signals_around_the_first_run_stop_no_machine),
        cmocka_unit_test(no_instruction_runs_with_an_image_that_could_change),
        cmocka_unit_test(a_damaged_kernel_is_refused_by_name),
        cmocka_unit_test(an_impossible_memory_size_is_refused_with_the_range),
        cmocka_unit_test(the_kind_of_kvm_is_the_loaded_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
