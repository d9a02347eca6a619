/* The process that rvm-qemu starts: QEMU in a jail of ours, or else rvm-libvirt. */
#pragma once

#include "vmm/jail.h"

struct process_setup {
    int program;
    char *const *arguments;
    char *const *environment;
    int output;      /* becomes its standard input, output and error */
    const int *kept; /* the descriptors that it inherits besides */
    size_t kept_count;
    pid_t supervisor;
};

/*
 * Runs the program in this process's group, as a child of the supervisor that dies with it. `jail`,
 * unless NULL, confines it and gains the layers that were built. Returns its pid, or -1.
 */
pid_t process_start(const struct process_setup *setup, struct jail *jail, struct error *error);
