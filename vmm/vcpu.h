/* The vCPUs' threads. */
#pragma once

#include "vmm/monitor.h"

/*
 * Makes a thread for each vCPU but the first, which is the caller's, and returns once they have
 * made the system calls that only their start needs. They run when the caller gives up the lock.
 */
MUST_CHECK bool vcpu_start_others(struct monitor *monitor, struct error *error);

/* Runs the guest on one vCPU and serves its exits, until one of them stops the machine. */
_Noreturn void vcpu_run(struct monitor *monitor, struct vcpu *vcpu);
