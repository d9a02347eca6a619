/* A guest's time, across saving and loading. */
#include <fcntl.h>
#include <unistd.h>

#include "tests/vmm/fixture.h"

static int save(struct vmm *vmm)
{
    struct error error;
    int file = memfd_of(span_of("", 0));
    assert_ok(vmm_save(vmm, file, &error), &error);
    assert_int_equal(ftruncate(file, (off_t)expect_event(vmm, VMM_SAVED).saved_size), 0);
    assert_int_equal(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW), 0);
    return file;
}

/* It can fail only on a host before Linux 6.7, such as the rig. */
static void a_machine_saved_in_its_first_second_keeps_its_tsc(void **state)
{
    (void)state;
    AUTO_VMM struct vmm first = {0};
    spawn_guest(&first, "watch_clock", TEST_MEMORY);
    start_guest(&first, NULL, 0);
    expect_event(&first, VMM_LOG);
    struct vmm_setup setup = setup_for(span_of("", 0), TEST_MEMORY);
    close(setup.kernel);
    setup.kernel = save(&first);
    setup.is_saved = true;
    vmm_release(&first);

    AUTO_VMM struct vmm second = {0};
    spawn_setup(&second, setup);
    expect_event(&second, VMM_READY);
    AUTO_FD int image = sealed_memfd_of(span_of_string("moved"));
    start_guest(&second, &image, 1);
    AUTO_BUFFER struct buffer log = {0};
    expect_stop(&second, VMM_STOP_PANIC, &log);
    assert_string_equal(buffer_string(&log), "forwards");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_machine_saved_in_its_first_second_keeps_its_tsc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
