/*
 * The running VMM. Each vCPU has a thread that serves its exits; the first has the main thread. The
 * I/O thread serves the sockets and the supervisor's orders. Any of them may end the process.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "devices/virtio_mmio.h"
#include "devices/vsock.h"
#include "vmm/hold.h"
#include "vmm/vm.h"

struct monitor {
    int control;
    enum vmm_kvm kvm;
    struct vm vm;
    const struct saved_header *saved; /* what it was loaded from, or NULL */
    sem_t thread_up;

    pthread_mutex_t lock; /* over all that follows, and the machine's I/O APIC */
    struct hold hold;
    struct vsock vsock;
    struct virtio_mmio mmio;
    char line[VMM_MAX_TEXT]; /* of the kernel's log, not yet sent */
    size_t line_length;
    size_t logged;
};

/*
 * Makes the device and the I/O thread. The caller is left holding the lock, so that thread does
 * nothing until monitor_await_start has returned.
 */
MUST_CHECK bool monitor_open(struct monitor *monitor, int control, struct error *error);

/* Returns once the newest thread has made the system calls that only its start needs. */
void monitor_await_thread(struct monitor *monitor);

/* Obeys orders up to the one to start, finishes the machine, and gives up the lock. */
MUST_CHECK bool monitor_await_start(struct monitor *monitor, struct error *error);

/* The rest need the lock. */

/* Follows any call into the device: tells the guest and the supervisor what they are owed. */
void monitor_settle(struct monitor *monitor, bool device_ok, struct error *error);

void monitor_log(struct monitor *monitor, uint8_t byte);

_Noreturn void monitor_stop(struct monitor *monitor, enum vmm_stop stop, const char *format, ...)
    PRINTF_LIKE(3, 4);
