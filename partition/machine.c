#include "partition/machine.h"

#include <inttypes.h>
#include <string.h>

#include "support/home.h"

void machine_release(struct machine *machine)
{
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
    /* Linux lets nobody write to a file while it is being executed, so this hashes what runs. */
    return vmm_spawn(&machine->vmm, &setup, error) &&
           measure_fd(binary, MACHINE_VMM_FILE, &machine->vmm_digest, error);
}

void machine_order(struct machine *machine, const struct run_options *options)
{
    machine->ordered = spawn(machine, options, &machine->fault);
}

bool machine_await(struct machine *machine, struct error *error)
{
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
