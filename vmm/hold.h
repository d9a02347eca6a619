/* Holding every vCPU outside KVM for as long as it takes to save the machine. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "support/error.h"

/* Gets a vCPU out of KVM. A VMM that has fallen could send it to others, who ignore it. */
#define HOLD_SIGNAL SIGURG

struct hold {
    pid_t process;
    bool asked;
    int file;
    unsigned arrived;
    uint32_t round; /* a futex, which changes when the vCPUs may go on */
};

struct monitor;

/* Before any thread starts, and before the jail is sealed. */
void hold_prepare(struct hold *hold);

/* The rest need the monitor's lock. */

/* Takes `file`. The supervisor gets VMM_SAVED or VMM_NOT_SAVED later, from a vCPU's thread. */
void hold_ask(struct monitor *monitor, int file);

/* For a vCPU's thread, whenever KVM_RUN was interrupted. It may give up the lock for a while. */
void hold_if_asked(struct monitor *monitor);
