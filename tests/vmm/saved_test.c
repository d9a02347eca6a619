/* Saving a machine that takes no part in it, and what a VMM will not load. */
#include "vmm/saved.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/file.h"
#include "tests/vmm/fixture.h"

/* Places in struct saved_cpu. */
#define XMM0_WORD 40
#define COMPONENTS_WORD 128
#define COMPONENT_SSE 2
#define APIC_PRIORITY 0x80
#define SYSCALL_ENTRY 15

static struct buffer save(struct vmm *vmm)
{
    struct error error;
    AUTO_FD int file = memfd_create("saved", MFD_CLOEXEC);
    vmm_pause(vmm);
    assert_ok(vmm_save(vmm, file, &error), &error);
    vmm_resume(vmm);
    uint64_t size = expect_event(vmm, VMM_SAVED).saved_size;
    struct buffer bytes = {0};
    assert_ok(file_read_fd(file, "saved", size, &bytes, &error), &error);
    assert_int_equal(bytes.length, size);
    return bytes;
}

static void spawn_saved(struct vmm *vmm, struct span saved, uint64_t memory)
{
    struct vmm_setup setup = setup_for(saved, memory);
    setup.is_saved = true;
    spawn_setup(vmm, setup);
}

static void start_idle(struct vmm *vmm)
{
    spawn_guest(vmm, "idle", TEST_MEMORY);
    start_guest(vmm, NULL, 0);
    expect_event(vmm, VMM_LOG);
}

static void expect_echo(int socket, const char *text)
{
    char bytes[16] = "";
    assert_int_equal(fcntl(socket, F_SETFL, 0), 0);
    assert_int_equal(write(socket, text, strlen(text)), strlen(text));
    assert_int_equal(recv(socket, bytes, strlen(text), MSG_WAITALL), strlen(text));
    assert_string_equal(bytes, text);
}

static void a_busy_machine_goes_on_after_it_is_saved(void **state)
{
    (void)state;
    struct error error;
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, "echo", TEST_MEMORY);
    start_guest(&vmm, NULL, 0);
    expect_event(&vmm, VMM_LOG);
    AUTO_BUFFER struct buffer saved = save(&vmm);
    assert_true(saved.length < TEST_MEMORY / 16);
    AUTO_FD int socket = vmm_offer_socket(&vmm, &error);
    expect_echo(socket, "still here");
}

static void a_loaded_machine_saves_as_it_was_loaded(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    start_idle(&vmm);
    AUTO_BUFFER struct buffer first = save(&vmm);
    struct saved_cpu *cpu = (void *)&first.data[sizeof(struct saved_header)];
    cpu->registers.r12 = 12;
    cpu->system.gs.base = 0x1000;
    cpu->debug.db[0] = 0x2000;
    cpu->vectors[XMM0_WORD] = 0x3000;
    cpu->vectors[COMPONENTS_WORD] |= COMPONENT_SSE;
    cpu->apic.regs[APIC_PRIORITY] = 0x40;
    cpu->system.cr8 = 4;
    cpu->msrs[SYSCALL_ENTRY] = 0x5000;
    first.data[first.length - 1] = 6;

    AUTO_VMM struct vmm copy = {0};
    spawn_saved(&copy, buffer_span(&first), TEST_MEMORY);
    expect_event(&copy, VMM_READY);
    start_guest(&copy, NULL, 0);
    AUTO_BUFFER struct buffer second = save(&copy);
    const struct saved_cpu *again = (void *)&second.data[sizeof(struct saved_header)];
    assert_int_equal(again->registers.r12, 12);
    assert_int_equal(again->system.gs.base, 0x1000);
    assert_int_equal(again->debug.db[0], 0x2000);
    assert_int_equal(again->vectors[XMM0_WORD], 0x3000);
    assert_int_equal(again->apic.regs[APIC_PRIORITY], 0x40);
    assert_int_equal(again->msrs[SYSCALL_ENTRY], 0x5000);
    assert_int_equal(second.length, first.length);
    assert_int_equal(second.data[second.length - 1], 6);
}

static void expect_refusal(struct span saved, uint64_t memory, const char *complaint)
{
    AUTO_VMM struct vmm vmm = {0};
    spawn_saved(&vmm, saved, memory);
    assert_contains(expect_event(&vmm, VMM_FAILED).text, complaint);
}

static void another_host_shape_or_format_is_refused(void **state)
{
    (void)state;
    static const struct {
        size_t offset;
        uint8_t flipped;
        const char *complaint;
    } changes[] = {
        {offsetof(struct saved_header, magic), 1, "not a saved machine"},
        {offsetof(struct saved_header, version), 2, "version 3"},
        {offsetof(struct saved_header, kvm), 1, "another kind of KVM"},
        {offsetof(struct saved_header, cpus), 2, "other CPUs"},
        {offsetof(struct saved_header, tsc_khz) + 2, 1, "TSC runs at"},
        {offsetof(struct saved_header, offered.of[1]), 1, "other features (CPUID 0x1.0 ECX"},
        {offsetof(struct saved_header, host.of[3]), 1, "other features (CPUID 0x7.0 EBX"},
        {offsetof(struct saved_header, grains[TEST_MEMORY / SAVED_SMALL_GRAIN / 8 - 1]), 1,
         "memory is missing"},
        {sizeof(struct saved_header) + offsetof(struct saved_cpu, system.cr0), 1,
         "refused KVM_SET_SREGS"},
    };
    AUTO_VMM struct vmm vmm = {0};
    start_idle(&vmm);
    AUTO_BUFFER struct buffer saved = save(&vmm);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        saved.data[changes[i].offset] ^= changes[i].flipped;
        expect_refusal(buffer_span(&saved), TEST_MEMORY, changes[i].complaint);
        saved.data[changes[i].offset] ^= changes[i].flipped;
    }
    expect_refusal(span_of(saved.data, sizeof(struct saved_header)), TEST_MEMORY, "not a saved");
    expect_refusal(buffer_span(&saved), 2 * TEST_MEMORY, "memory");
}

static void a_file_that_cannot_be_written_leaves_the_machine_as_it_was(void **state)
{
    (void)state;
    struct error error;
    AUTO_VMM struct vmm vmm = {0};
    start_idle(&vmm);
    AUTO_FD int sealed = sealed_memfd_of(span_of_string("sealed"));
    assert_ok(vmm_save(&vmm, sealed, &error), &error);
    assert_contains(expect_event(&vmm, VMM_NOT_SAVED).text, "cannot write the machine");
    AUTO_BUFFER struct buffer saved = save(&vmm);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_machine_goes_on_after_it_is_saved),
        cmocka_unit_test(a_loaded_machine_saves_as_it_was_loaded),
        cmocka_unit_test(another_host_shape_or_format_is_refused),
        cmocka_unit_test(a_file_that_cannot_be_written_leaves_the_machine_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
