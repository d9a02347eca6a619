#include "partition/machine.h"

#include <inttypes.h>
#include <string.h>

#include "support/home.h"

static void await_measurer(struct machine *machine)
{
    if (TAKE(machine->measuring))
        INVARIANT(pthread_join(machine->measurer, NULL) == 0);
}

void machine_release(struct machine *machine)
{
    await_measurer(machine);
    vmm_release(&machine->vmm);
    image_release(&machine->kernel);
}

bool machine_check(const char *guest, const struct run_options *options, struct error *error)
{
    if (strcmp(options->backend, "kvm") != 0)
        return fail(error, ERROR_TARGET,
                    "this release of rvm does not have the %s backend yet; use --backend kvm",
                    options->backend);
    if (strcmp(guest, "micro") != 0)
        return fail(error, ERROR_TARGET,
                    "this release of rvm does not have the %s guest yet; only the micro kernel can "
                    "run an agent (--guest micro)",
                    guest);
    if (options->cpus != 1)
        return fail(error, ERROR_TARGET,
                    "--cpus %" PRIu64 ": the micro guest has one CPU; leave the option out",
                    options->cpus);
    return true;
}

static bool spawn(struct machine *machine, const struct run_options *options, struct error *error)
{
    AUTO_FREE char *kernel_path = home_companion(MACHINE_KERNEL_FILE, error);
    if (!kernel_path)
        return false;
    if (!image_load(&machine->kernel, kernel_path, error))
        return fail_advising(error, "the guest's kernel belongs beside rvm, so build or install "
                                    "rvm again");
    AUTO_FD int binary = vmm_open_binary(error);
    if (binary < 0)
        return false;
    struct vmm_setup setup = {
        .binary = binary,
        .kernel = machine->kernel.fd,
        .memory = options->memory,
        .waived = options->waived,
    };
    if (!vmm_spawn(&machine->vmm, &setup, error))
        return false;
    machine->vmm_binary = fd_take(&binary);
    return true;
}

/* Linux lets nobody write to a file while it is being executed, so this hashes what runs. */
static void *measure_programs(void *argument)
{
    struct machine *machine = argument;
    AUTO_FD int vmm = fd_take(&machine->vmm_binary);
    machine->ordered = measure_fd(vmm, MACHINE_VMM_FILE, &machine->vmm_digest, &machine->fault) &&
                       measure_file("/proc/self/exe", &machine->supervisor_digest, &machine->fault);
    return NULL;
}

void machine_order(struct machine *machine, const struct run_options *options)
{
    if (!spawn(machine, options, &machine->fault))
        return;
    machine->measuring = thread_start(&machine->measurer, measure_programs, machine);
    if (!machine->measuring)
        measure_programs(machine);
}

bool machine_await(struct machine *machine, struct error *error)
{
    await_measurer(machine);
    if (!machine->ordered) {
        *error = machine->fault;
        return false;
    }
    struct vmm_event event;
    if (!vmm_next_event(&machine->vmm, VMM_WAIT, &event, error))
        return false;
    if (event.kind != VMM_READY)
        return fail(error, ERROR_TARGET, "%s", event.text);
    machine->kvm = event.kvm;
    machine->jail = event.jail;
    return true;
}

bool machine_start(struct machine *machine, const struct plan *plan, struct error *error)
{
    int images[] = {[IMAGE_CONTAINER] = plan->agent.image.fd, [IMAGE_BASE] = plan->base.image.fd};
    return vmm_start(&machine->vmm, images, plan->base.path ? 2 : 1, error);
}
