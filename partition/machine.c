#include "partition/machine.h"

#include "attest/measure.h"
#include "partition/description.h"
#include "partition/origin.h"

static void *measure_supervisor(void *argument)
{
    struct measurer *measurer = argument;
    measurer->succeeded = measure_file("/proc/self/exe", &measurer->digest, &measurer->fault);
    return NULL;
}

static void await_measurer(struct measurer *measurer)
{
    if (TAKE(measurer->running))
        INVARIANT(pthread_join(measurer->thread, NULL) == 0);
}

static void release_vmm(struct machine *machine)
{
    vmm_release(&machine->vmm);
    programs_release(&machine->programs);
}

void machine_release(struct machine *machine)
{
    await_measurer(&machine->measurer);
    release_vmm(machine);
    *machine = (struct machine){.id = machine->id};
}

static bool is_own_backend(const struct run_options *options)
{
    return programs_backend(options) == VMM_BACKEND_KVM;
}

bool machine_check(const struct plan *plan, const struct run_options *options, struct error *error)
{
    if (options->libvirt && is_own_backend(options))
        return fail(error, ERROR_TARGET,
                    "libvirt runs QEMU, not our own VMM; add --backend qemu-kvm or qemu-tcg");
    return programs_backend(options) == VMM_BACKEND_QEMU_TCG ||
           boot_choose(options, &plan->agent) == VMM_GUEST_MICRO || vmm_check_linux(error);
}

static size_t list_images(const struct plan *plan, int images[IMAGE_COUNT])
{
    images[IMAGE_CONTAINER] = plan->agent.image.fd;
    images[IMAGE_BASE] = plan->base.image.fd;
    return plan->base.path ? 2 : 1;
}

/* There is no `plan` yet for a machine that is ordered early. */
static bool spawn(struct machine *machine, const struct boot *boot, const struct plan *plan,
                  const struct run_options *options, struct error *error)
{
    if (!programs_open(&machine->programs, options, error))
        return false;
    int images[IMAGE_COUNT];
    struct vmm_libvirt libvirt = {machine->programs.files[VMM_PROGRAM_LIBVIRT], options->libvirt,
                                  machine->id, options->name};
    struct vmm_setup setup = {
        .binary = machine->programs.files[VMM_PROGRAM_OURS],
        .kernel = options->origin ? options->origin->snapshot->machine.fd : boot->kernel.fd,
        .is_saved = options->origin != NULL,
        .memory = options->memory,
        .waived = options->waived,
        .guest = boot->guest,
        .cpus = (unsigned)options->cpus,
        .initramfs = boot->initramfs.fd,
        .backend = programs_backend(options),
        .qemu = machine->programs.files[VMM_PROGRAM_QEMU],
        .libvirt = options->libvirt ? &libvirt : NULL,
        .images = images,
        .image_count = plan ? list_images(plan, images) : 0,
    };
    return vmm_spawn(&machine->vmm, &setup, error);
}

void machine_order_early(struct machine *machine, struct boot *boot,
                         const struct run_options *options)
{
    /* A fork has no container to hash, so its own core is free for this in machine_await. */
    struct measurer *measurer = &machine->measurer;
    bool is_fork = options->origin && options->origin->is_fork;
    measurer->running =
        !is_fork && thread_start_aside(&measurer->thread, measure_supervisor, measurer);

    struct error unreported; /* plan_boot or machine_await meets it again */
    machine->early = is_own_backend(options) && !options->libvirt &&
                     boot_choose(options, NULL) == VMM_GUEST_MICRO && options->cpus == 1 &&
                     (options->origin || boot_load_micro(boot, &unreported)) &&
                     spawn(machine, boot, NULL, options, &unreported);
}

/* The early machine lacks only its images, unless the plan wants another guest. */
static bool order_planned(struct machine *machine, const struct plan *plan,
                          const struct run_options *options, struct error *error)
{
    int images[IMAGE_COUNT];
    machine->early &= plan->boot.guest == VMM_GUEST_MICRO;
    if (machine->early)
        return vmm_send_images(&machine->vmm, images, list_images(plan, images), error);
    release_vmm(machine);
    return spawn(machine, &plan->boot, plan, options, error);
}

static bool await_ready(struct machine *machine, struct error *error)
{
    struct vmm_event event;
    if (!vmm_next_event(&machine->vmm, VMM_WAIT, &event, error))
        return false;
    if (event.kind != VMM_READY)
        return fail(error, ERROR_TARGET, "%s", event.text);
    machine->kvm = event.kvm;
    machine->jail = event.jail;
    return true;
}

bool machine_await(struct machine *machine, const struct plan *plan,
                   const struct run_options *options, struct error *error)
{
    if (!order_planned(machine, plan, options, error))
        return false;
    if (!machine->measurer.running)
        measure_supervisor(&machine->measurer);
    /* Any other guest may hold the agent's own code, or a publisher's kernel. */
    bool boots_now = machine->early && !options->origin;
    return await_ready(machine, error) && (!boots_now || machine_start(machine, plan, error)) &&
           programs_hash(&machine->programs, error);
}

bool machine_measure_supervisor(struct machine *machine, struct digest *digest, struct error *error)
{
    struct measurer *measurer = &machine->measurer;
    await_measurer(measurer);
    if (measurer->succeeded)
        *digest = measurer->digest;
    else
        *error = measurer->fault;
    return measurer->succeeded;
}

void machine_describe_jail(const struct machine *machine, const struct run_options *options,
                           cJSON *details)
{
    if (options->libvirt)
        json_add_string(json_add_array(details, "jail"), NULL, "libvirt");
    description_add_jail(details, options->libvirt ? "back_end_jail" : "jail", machine->jail);
}

bool machine_start(struct machine *machine, const struct plan *plan, struct error *error)
{
    int images[IMAGE_COUNT];
    return machine->vmm.started ||
           vmm_start(&machine->vmm, images, list_images(plan, images), error);
}
