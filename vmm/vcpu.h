/* The vCPU's thread. */
#pragma once

#include "vmm/monitor.h"

/* Runs the guest and serves its exits, until one of them stops the machine. */
_Noreturn void vcpu_run(struct monitor *monitor);
