/* QEMU as a process, in a jail of ours. */
#pragma once

#include "vmm/jail.h"

struct process_setup {
    int program;
    char **arguments;
    int output;      /* becomes its standard input, output and error */
    const int *kept; /* the descriptors that it inherits besides */
    size_t kept_count;
    bool uses_kvm;
    pid_t supervisor;
};

/*
 * Runs the program with no environment, as a child of the supervisor in this process's group.
 * `jail` says what is waived, and gains the layers that were built. Returns its pid, or -1.
 */
pid_t process_start(const struct process_setup *setup, struct jail *jail, struct error *error);
