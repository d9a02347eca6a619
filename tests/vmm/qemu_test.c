/* QEMU's emulated machine is the same machine, to the kernels of guest/guest.c. */
#include <fcntl.h>
#include <libfdt.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest/abi/machine_x86.h"
#include "tests/vmm/fixture.h"
#include "tests/vmm/guest/report.h"

#define INTERRUPT_FLAG 0x200
#define PAGE (4 * KIB)

static void spawn_emulated(struct vmm *vmm, const char *guest, uint64_t memory, size_t image_count)
{
    struct error error;
    AUTO_FD int qemu = vmm_open_program(VMM_BACKEND_QEMU_TCG, VMM_PROGRAM_QEMU, &error);
    if (qemu < 0) {
        print_message("%s\n", error.text);
        skip();
    }
    AUTO_FD int image = sealed_memfd_of(span_of((char[PAGE]){"kept"}, PAGE));
    int images[VMM_MAX_IMAGES];
    for (size_t i = 0; i < image_count; i++)
        images[i] = image;

    AUTO_BUFFER struct buffer kernel = guest_kernel(guest);
    struct vmm_setup setup = setup_for(buffer_span(&kernel), memory);
    close(setup.binary);
    setup.binary = open(built_file("rvm-qemu"), O_RDONLY | O_CLOEXEC);
    setup.backend = VMM_BACKEND_QEMU_TCG;
    setup.qemu = qemu;
    setup.images = images;
    setup.image_count = image_count;
    spawn_setup(vmm, setup);
    assert_int_equal(expect_event(vmm, VMM_READY).kvm, VMM_KVM_NONE);
}

static struct buffer run_to_stop(const char *guest, enum vmm_stop stop)
{
    AUTO_VMM struct vmm vmm = {0};
    struct buffer log = {0};
    spawn_emulated(&vmm, guest, TEST_MEMORY, 1);
    start_guest(&vmm, NULL, 0);
    expect_stop(&vmm, stop, &log);
    return log;
}

static void the_kernel_starts_as_under_our_vmm_with_ram_round_the_hole(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    AUTO_BUFFER struct buffer log = {0};
    spawn_emulated(&vmm, "describe", MACHINE_HOLE_START + TEST_MEMORY, VMM_MAX_IMAGES);
    start_guest(&vmm, NULL, 0);
    expect_stop(&vmm, VMM_STOP_PANIC, &log);

    struct boot_report report;
    assert_true(log.length > sizeof report);
    memcpy(&report, log.data, sizeof report);
    assert_int_equal(report.code_segment & 3, 0);
    assert_int_equal(report.flags & INTERRUPT_FLAG, 0);
    assert_int_equal(report.unused_ram, 0);
    assert_int_equal(report.empty_port, UINT8_MAX);
    assert_int_equal(report.fw_cfg_dma_port, UINT8_MAX);
    assert_int_equal(report.nested_virtualisation, 0);
    buffer_drop_front(&log, sizeof report);
    assert_int_equal(fdt_check_full(log.data, log.length), 0);
    assert_true(fdt_path_offset(log.data, "/memory@100000000") > 0);
    assert_true(fdt_path_offset(log.data, "/image@300000000") > 0);
}

static void an_image_is_the_sealed_bytes_and_a_write_to_it_is_lost(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = run_to_stop("scribble", VMM_STOP_PANIC);
    /* Under QEMU, a guest goes on for a moment after it has written to the panic port. */
    assert_true(span_starts_with(buffer_span(&log), "keptkept"));
}

static void a_triple_fault_ends_the_machine_after_its_last_words(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = run_to_stop("triple_fault", VMM_STOP_TRIPLE_FAULT);
    assert_string_equal(buffer_string(&log), "last words");
}

static void the_log_is_bounded(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer log = run_to_stop("chatter", VMM_STOP_PANIC);
    assert_int_equal(log.length, VMM_MAX_LOG);
}

static void a_pause_stops_qemu_and_a_release_reaps_it(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    spawn_emulated(&vmm, "idle", TEST_MEMORY, 0);
    start_guest(&vmm, NULL, 0);
    pid_t qemu = vmm.qemu;
    siginfo_t change = {0};
    vmm_pause(&vmm);
    assert_int_equal(waitid(P_PID, qemu, &change, WSTOPPED | WNOHANG), 0);
    assert_int_equal(change.si_code, CLD_STOPPED);
    vmm_resume(&vmm);
    assert_int_equal(waitid(P_PID, qemu, &change, WCONTINUED | WNOHANG), 0);
    assert_int_equal(change.si_code, CLD_CONTINUED);
    vmm_release(&vmm);
    assert_int_equal(kill(qemu, 0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_starts_as_under_our_vmm_with_ram_round_the_hole),
        cmocka_unit_test(an_image_is_the_sealed_bytes_and_a_write_to_it_is_lost),
        cmocka_unit_test(a_triple_fault_ends_the_machine_after_its_last_words),
        cmocka_unit_test(the_log_is_bounded),
        cmocka_unit_test(a_pause_stops_qemu_and_a_release_reaps_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
