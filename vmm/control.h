/*
 * The control socket between a supervisor and its VMM: sequenced packets, one message each. It is
 * the VMM's standard input, output and error, and the only descriptor that it starts with.
 */
#pragma once

#include "vmm/vmm.h"

#define CONTROL_VERSION 2

enum order_kind {
    ORDER_SETUP = 1, /* first, with /dev/kvm, the kernel and, for Linux, the initramfs */
    ORDER_SOCKET,    /* with a spare socket */
    ORDER_START,     /* with the images that have not been sent */
    ORDER_LOAD,      /* in place of ORDER_SETUP, with /dev/kvm and a saved machine */
    ORDER_SAVE,      /* after the start, with the file to write */
    ORDER_IMAGES,    /* before the start; second, to rvm-qemu, whose setup has QEMU for /dev/kvm */
    ORDER_LIBVIRT,   /* third, with rvm-libvirt, if rvm-qemu has arguments */
};

/* From the supervisor. The fields after `kind` belong to ORDER_SETUP. */
struct order {
    uint32_t kind;
    uint32_t version;
    uint64_t memory;
    uint32_t waived;
    int32_t supervisor;
    uint32_t guest; /* enum vmm_guest */
    uint32_t cpus;
    uint64_t backend; /* enum vmm_backend */
};

struct order_files {
    int fds[VMM_MAX_IMAGES];
    size_t count;
};

#define AUTO_ORDER_FILES AUTO(order_files_release)
void order_files_release(struct order_files *files);

/* Never waits. It is no error if the VMM has gone: its last notice will say why. */
MUST_CHECK bool order_send(int control, struct order order, const int *fds, size_t count,
                           struct error *error);
MUST_CHECK bool order_receive(int control, struct order *order, struct order_files *files,
                              struct error *error);

/* A kind that is no event: rvm-qemu's first notice, whose text is QEMU's pid_t. */
#define NOTICE_QEMU 0x100

/* From the VMM. Up to VMM_MAX_TEXT bytes of text follow it. */
struct notice {
    uint32_t kind;   /* enum vmm_event_kind */
    uint32_t detail; /* enum vmm_kvm, enum vmm_stop, or a size in VMM_SAVED_UNITs */
    uint32_t jail;
};

/* Waits for room. Ends the process if the supervisor has gone. */
void notice_send(int control, struct notice notice, struct span text);
