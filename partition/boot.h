/* What a machine boots: a guest's kernel, and Linux's initramfs, sealed. This needs no KVM. */
#pragma once

#include "partition/options.h"
#include "rvf/container.h"
#include "vmm/vmm.h"

/* Beside rvm. */
#define BOOT_MICRO_FILE "rvm-micro"
#define BOOT_LINUX_FILE "rvm-linux"
#define BOOT_INITRAMFS_FILE "rvm-initramfs"

/* Starts as {0}, which has the micro guest and nothing loaded. */
struct boot {
    enum vmm_guest guest;
    const char *origin; /* of Linux's kernel: "rvm", "operator" or "container" */
    struct image kernel;
    struct image initramfs; /* Linux's */
};

void boot_release(struct boot *boot);

/* The operator's choice, which --kernel makes too; else the container's, if it is not NULL. */
enum vmm_guest boot_choose(const struct run_options *options, const struct container *agent);

/* Seals the micro kernel, unless it is there already. */
MUST_CHECK bool boot_load_micro(struct boot *boot, struct error *error);

/* Seals what boot_choose's guest needs, in place of what it does not. `agent` is verified. */
MUST_CHECK bool boot_load(struct boot *boot, const struct run_options *options,
                          const struct container *agent, struct error *error);

/*
 * The `kernel` measurement. The micro kernel's is the SHA-256 of its file. Linux's is that of a
 * description of both files, which is added to `document` as "kernel".
 */
struct digest boot_measure(const struct boot *boot, cJSON *document);
