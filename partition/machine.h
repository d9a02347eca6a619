/* The machine that a plan runs on: a VM that a backend builds around its sealed kernel. */
#pragma once

#include "partition/plan.h"
#include "partition/programs.h"
#include "support/thread.h"
#include "vmm/vmm.h"

/* The order of the images that the guest is given. */
enum machine_image {
    IMAGE_CONTAINER,
    IMAGE_BASE,
    IMAGE_COUNT
};

/* Hashes the supervisor's own program: beside the rest of the launch, or else in machine_await. */
struct measurer {
    pthread_t thread;
    bool running; /* while it is, the other members are the thread's */
    bool succeeded;
    struct digest digest;
    struct error fault;
};

/* Starts as {0}. */
struct machine {
    const char *id; /* for the caller to set: the partition's */
    struct vmm vmm;
    bool early; /* machine_order_early has ordered a machine for the micro guest */
    struct measurer measurer;
    struct programs programs; /* the descriptors that were executed, and then their digests */

    /* After machine_await. */
    enum vmm_kvm kvm;
    unsigned jail;
};

/* Ends the VM, and waits until it is gone. */
void machine_release(struct machine *machine);

/*
 * Starts measuring the supervisor and, where the options leave the micro guest likely, loads its
 * kernel and sets the VMM to work. It waits for neither, and no guest instruction runs yet.
 * Failures are left for later steps, so that a container gets the same verdict on a host without
 * KVM.
 */
void machine_order_early(struct machine *machine, struct boot *boot,
                         const struct run_options *options);

/* Refuses, by name, a pairing of guest and backend that this host cannot build. */
MUST_CHECK bool machine_check(const struct plan *plan, const struct run_options *options,
                              struct error *error);

/*
 * After plan_boot. Orders the plan's machine, unless the early one is it, waits until the VM is
 * built and the VMM has jailed itself, and measures its programs. Our own micro kernel then boots
 * while the report is signed: until the VMM is offered a socket, it has no agent to run.
 */
MUST_CHECK bool machine_await(struct machine *machine, const struct plan *plan,
                              const struct run_options *options, struct error *error);

MUST_CHECK bool machine_measure_supervisor(struct machine *machine, struct digest *digest,
                                           struct error *error);

/* Adds "jail", the layers in force, to what the report says. */
void machine_describe_jail(const struct machine *machine, const struct run_options *options,
                           cJSON *details);

/* Maps the plan's sealed images into the guest, and lets it run, unless it does already. */
MUST_CHECK bool machine_start(struct machine *machine, const struct plan *plan,
                              struct error *error);
