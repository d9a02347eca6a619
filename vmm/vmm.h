/*
 * The supervisor's side of the VMM, which is the separate program rvm-vmm. For the other backends
 * it is rvm-qemu, which obeys the same orders, and QEMU beside it.
 *
 *   vmm_spawn          the VMM builds the machine and jails itself, while the caller goes on
 *   VMM_READY          it has done so, and says what it built
 *   vmm_offer_socket   a few times; allowed from vmm_spawn on
 *   vmm_start          the first guest instruction runs
 *   vmm_release        the process is killed and reaped
 *
 * Once the guest runs, the VMM is as hostile as the guest. vmm_next_event checks the form, size
 * and order of what it says, and no call here waits for it unless asked to.
 */
#pragma once

#include <sys/types.h>

#include "support/buffer.h"
#include "support/error.h"
#include "vmm/backend.h"
#include "vmm/jail_layer.h"

#define VMM_MIN_MEMORY (4 * MIB)
#define VMM_MAX_MEMORY (256 * GIB)
#define VMM_MAX_CPUS 64
#define VMM_MAX_IMAGES 8
#define VMM_MAX_SPARE_SOCKETS 16
#define VMM_MAX_CONNECTIONS 512
#define VMM_MAX_TEXT 1000         /* in one event */
#define VMM_MAX_LOG (64 * KIB)    /* in all; the rest of a kernel's log is dropped */
#define VMM_MAX_SAVED_STATE MIB   /* what a saved machine holds besides RAM */
#define VMM_SAVED_UNIT (64 * KIB) /* its size is a multiple of this */

enum vmm_kvm {
    VMM_KVM_VMX,
    VMM_KVM_SVM,
    VMM_KVM_PVM,
    VMM_KVM_NONE, /* the processor is emulated */
    VMM_KVM_COUNT
};

/* "vmx", "svm", "pvm" or "emulated". */
const char *vmm_kvm_name(enum vmm_kvm kvm);

/* Of this host, if it has /dev/kvm. */
enum vmm_kvm vmm_kvm_kind(void);

int vmm_open_kvm(struct error *error);

/* Refuses a host whose KVM, if it has one, cannot boot Linux. */
MUST_CHECK bool vmm_check_linux(struct error *error);

enum vmm_guest {
    VMM_GUEST_MICRO, /* guest/abi/machine_x86.h */
    VMM_GUEST_LINUX, /* guest/abi/linux_x86.h */
    VMM_GUEST_COUNT
};

/* "micro" or "linux". */
const char *vmm_guest_name(enum vmm_guest guest);

enum vmm_stop {
    VMM_STOP_PANIC,
    VMM_STOP_TRIPLE_FAULT,
    VMM_STOP_EMULATION_FAILURE,
    VMM_STOP_DRIVER_FAULT, /* the guest broke the rules of its device */
    VMM_STOP_HOST_FAULT,   /* KVM refused to go on, or the VMM died */
    VMM_STOP_POWER_OFF,    /* Linux halted, powered off or restarted */
    VMM_STOP_COUNT
};

/* "panic", "triple_fault", "emulation_failure", "driver_fault", "host_fault" or "power_off". */
const char *vmm_stop_name(enum vmm_stop stop);

enum vmm_event_kind {
    VMM_NOTHING,      /* no event is waiting */
    VMM_READY,        /* once, first */
    VMM_FAILED,       /* the machine could not be built or started: `text` says why. Last. */
    VMM_WANTS_SOCKET, /* a guest connection took the oldest spare socket */
    VMM_LOG,          /* `text` is more of the kernel's log: a line, or a part of one */
    VMM_STOPPED,      /* `text` is a sentence for a person, about `stop`. Last. */
    VMM_SAVED,        /* answers vmm_save: the file's first `saved_size` bytes are the machine */
    VMM_NOT_SAVED,    /* answers it too: `text` says why. The machine is as it was. */
};

struct vmm_event {
    enum vmm_event_kind kind;
    enum vmm_kvm kvm; /* VMM_READY */
    unsigned jail;    /* VMM_READY: the JAIL_ layers in force */
    enum vmm_stop stop;
    uint64_t saved_size;
    size_t length;
    char text[VMM_MAX_TEXT + 1]; /* hostile bytes, with a NUL after them */
};

struct vmm_libvirt {
    int helper; /* from vmm_open_program */
    const char *uri;
    const char *id;    /* the partition's */
    const char *title; /* or NULL */
};

struct vmm_setup {
    int binary;      /* from vmm_open_program */
    int kernel;      /* an ELF file, in a memfd sealed against writing, growing and shrinking */
    uint64_t memory; /* bytes of RAM: a multiple of 2 MiB */
    unsigned waived; /* the JAIL_ layers that the host may lack */
    enum vmm_guest guest;
    unsigned cpus; /* Linux's alone, as is the next: the micro guest has one */
    int initramfs; /* sealed like the kernel */
    bool is_saved; /* `kernel` is then a saved machine of this shape, which goes on at the start */
    enum vmm_backend backend;

    /* For QEMU alone, which cannot be given images once it has built its machine. */
    int qemu;
    const int *images;
    size_t image_count;
    const struct vmm_libvirt *libvirt; /* NULL to run QEMU ourselves */
};

/* Starts as {0}. */
struct vmm {
    pid_t pid;   /* 0 while there is no process */
    int pidfd;   /* readable once the process has ended */
    int control; /* readable while an event is waiting */
    enum vmm_backend backend;
    pid_t qemu; /* by VMM_READY, where there is one; else 0 */
    int qemu_pidfd;
    unsigned waived;
    unsigned spare_sockets;
    size_t logged;
    bool expects_bulk; /* for the caller to set: see vmm_offer_socket */
    bool ready;
    bool has_images;
    bool started;
    bool saving;
};

/*
 * Borrows the descriptors in `setup`. The VMM dies with the *thread* that calls this, so call it
 * from the main one.
 */
MUST_CHECK bool vmm_spawn(struct vmm *vmm, const struct vmm_setup *setup, struct error *error);

/*
 * Hands the VMM one end of a new stream socket pair, and returns the other, non-blocking. It stays
 * silent until a guest connection takes it. With no spare, a guest's connect waits, so withholding
 * sockets bounds the connections. At most VMM_MAX_SPARE_SOCKETS may be spare at once.
 * With `expects_bulk`, the socket holds a whole window, which spares the VMM a copy of the rest.
 */
int vmm_offer_socket(struct vmm *vmm, struct error *error);

/* Lets our own VMM map vmm_start's images while it would only wait. Nothing runs yet. */
MUST_CHECK bool vmm_send_images(struct vmm *vmm, const int *images, size_t count,
                                struct error *error);

/*
 * After VMM_READY. Borrows `images`: memfds, sealed like the kernel's and not empty. QEMU has those
 * of vmm_spawn instead.
 */
MUST_CHECK bool vmm_start(struct vmm *vmm, const int *images, size_t count, struct error *error);

enum vmm_waiting {
    VMM_POLL,
    VMM_WAIT
};

/*
 * False if the VMM broke the protocol. A VMM that dies without a word yields VMM_FAILED before the
 * start and VMM_STOPPED after it. Stop calling after either. What the guest sent before it stopped
 * may still be waiting in its sockets.
 */
MUST_CHECK bool vmm_next_event(struct vmm *vmm, enum vmm_waiting waiting, struct vmm_event *event,
                               struct error *error);

/*
 * Stops every thread of the VMM, and returns once none runs. The host's kernel does this, so
 * neither the guest nor the VMM can refuse. Orders that are given meanwhile wait for vmm_resume.
 */
void vmm_pause(struct vmm *vmm);
void vmm_resume(struct vmm *vmm);

/*
 * Has the VMM write its machine to `file`, which it borrows, from the start. A paused VMM must be
 * resumed for it. The guest runs until the VMM reads the order, and again once it has answered.
 * Only one may be under way: see `saving`.
 */
MUST_CHECK bool vmm_save(struct vmm *vmm, int file, struct error *error);

/* Kills the VMM without waiting, so that its teardown overlaps the caller's last work. */
void vmm_kill(struct vmm *vmm);

/* Kills the VMM and waits until it is gone. */
#define AUTO_VMM AUTO(vmm_release)
void vmm_release(struct vmm *vmm);
