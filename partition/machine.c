#include "partition/machine.h"

#include <string.h>

static void await_measurer(struct machine *machine)
{
    if (TAKE(machine->measuring))
        INVARIANT(pthread_join(machine->measurer, NULL) == 0);
}

void machine_release(struct machine *machine)
{
    await_measurer(machine);
    vmm_release(&machine->vmm);
    *machine = (struct machine){0};
}

static bool is_own_backend(const struct run_options *options)
{
    return strcmp(options->backend, "kvm") == 0;
}

bool machine_check(const struct plan *plan, const struct run_options *options, struct error *error)
{
    if (!is_own_backend(options))
        return fail(error, ERROR_TARGET,
                    "this release of rvm does not have the %s backend yet; use --backend kvm",
                    options->backend);
    return boot_choose(options, &plan->agent) == VMM_GUEST_MICRO || vmm_check_linux(error);
}

static bool spawn(struct machine *machine, const struct boot *boot,
                  const struct run_options *options, struct error *error)
{
    AUTO_FD int binary = vmm_open_binary(error);
    if (binary < 0)
        return false;
    struct vmm_setup setup = {
        .binary = binary,
        .kernel = boot->kernel.fd,
        .memory = options->memory,
        .waived = options->waived,
        .guest = boot->guest,
        .cpus = (unsigned)options->cpus,
        .initramfs = boot->initramfs.fd,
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

static void order(struct machine *machine, const struct boot *boot,
                  const struct run_options *options)
{
    if (!spawn(machine, boot, options, &machine->fault))
        return;
    machine->measuring = thread_start(&machine->measurer, measure_programs, machine);
    if (!machine->measuring)
        measure_programs(machine);
}

void machine_order_early(struct machine *machine, struct boot *boot,
                         const struct run_options *options)
{
    struct error unreported; /* plan_boot meets it again */
    machine->early = is_own_backend(options) && boot_choose(options, NULL) == VMM_GUEST_MICRO &&
                     options->cpus == 1 && boot_load_micro(boot, &unreported);
    if (machine->early)
        order(machine, boot, options);
}

bool machine_await(struct machine *machine, const struct plan *plan,
                   const struct run_options *options, struct error *error)
{
    if (!machine->early || plan->boot.guest != VMM_GUEST_MICRO) {
        machine_release(machine);
        order(machine, &plan->boot, options);
    }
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
