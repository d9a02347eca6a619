#include "tests/vmm/fixture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/file.h"
#include "support/home.h"
#include "vmm/jail.h"

const char *built_file(const char *name)
{
    struct error error;
    AUTO_FREE char *tests = home_companion("", &error);
    assert_ok(tests, &error);
    return harness_path("%s../%s", tests, name);
}

struct buffer guest_kernel(const char *name)
{
    struct error error;
    struct buffer kernel = {0};
    const char *path = built_file(harness_path("tests/guests/%s", name));
    assert_ok(file_read(path, MIB, &kernel, &error), &error);
    return kernel;
}

int memfd_of(struct span bytes)
{
    struct error error;
    int file = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_ok(file_write_fd(file, "a memfd", bytes, &error), &error);
    return file;
}

int sealed_memfd_of(struct span bytes)
{
    int file = memfd_of(bytes);
    assert_int_equal(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW), 0);
    return file;
}

struct vmm_setup setup_for(struct span kernel, uint64_t memory)
{
    return (struct vmm_setup){
        .binary = open(built_file("rvm-vmm"), O_RDONLY | O_CLOEXEC),
        .kernel = sealed_memfd_of(kernel),
        .memory = memory,
        .waived = jail_has_landlock() ? 0 : JAIL_LANDLOCK,
    };
}

void needs_kvm(void)
{
    if (access("/dev/kvm", R_OK | W_OK) == 0)
        return;
    print_message("/dev/kvm is not usable\n");
    skip();
}

void spawn_setup(struct vmm *vmm, struct vmm_setup setup)
{
    struct error error;
    assert_ok(vmm_spawn(vmm, &setup, &error), &error);
    close(setup.binary);
    close(setup.kernel);
}

struct vmm_event spawn_guest(struct vmm *vmm, const char *name, uint64_t memory)
{
    needs_kvm();
    AUTO_BUFFER struct buffer kernel = guest_kernel(name);
    spawn_setup(vmm, setup_for(buffer_span(&kernel), memory));
    return expect_event(vmm, VMM_READY);
}

void start_guest(struct vmm *vmm, const int *images, size_t count)
{
    struct error error;
    assert_ok(vmm_start(vmm, images, count, &error), &error);
}

static struct vmm_event next_event(struct vmm *vmm)
{
    struct error error;
    struct vmm_event event;
    assert_ok(vmm_next_event(vmm, VMM_WAIT, &event, &error), &error);
    return event;
}

struct vmm_event expect_event(struct vmm *vmm, enum vmm_event_kind kind)
{
    struct vmm_event event = next_event(vmm);
    if (event.kind != kind)
        fail_msg("expected event %d, not %d: %s", kind, event.kind, event.text);
    return event;
}

struct vmm_event expect_stop(struct vmm *vmm, enum vmm_stop stop, struct buffer *log)
{
    struct vmm_event event;
    while ((event = next_event(vmm)).kind == VMM_LOG)
        buffer_put(log, span_of(event.text, event.length));
    if (event.kind != VMM_STOPPED || event.stop != stop)
        fail_msg("expected a %s, not event %d: %s", vmm_stop_name(stop), event.kind, event.text);
    return event;
}
