#include "vmm/monitor.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "vmm/control.h"
#include "vmm/saved.h"

_Static_assert(VMM_MAX_SPARE_SOCKETS == VSOCK_MAX_SPARES, "the supervisor's limit is the device's");
_Static_assert(VMM_MAX_CONNECTIONS == VSOCK_MAX_STREAMS, "the supervisor's limit is the device's");

/* Other connections and the supervisor's orders wait too. Slower answers take the I/O thread. */
#define ANSWER_PATIENCE_MS 20

static void flush_log(struct monitor *monitor)
{
    if (monitor->line_length > 0)
        notice_send(monitor->control, (struct notice){.kind = VMM_LOG},
                    span_of(monitor->line, TAKE(monitor->line_length)));
}

void monitor_log(struct monitor *monitor, uint8_t byte)
{
    if (monitor->logged == VMM_MAX_LOG)
        return;
    monitor->logged++;
    monitor->line[monitor->line_length++] = (char)byte;
    if (byte == '\n' || monitor->line_length == sizeof monitor->line ||
        monitor->logged == VMM_MAX_LOG)
        flush_log(monitor);
}

void monitor_stop(struct monitor *monitor, enum vmm_stop stop, const char *format, ...)
{
    char text[VMM_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    flush_log(monitor);
    notice_send(monitor->control, (struct notice){.kind = VMM_STOPPED, .detail = stop},
                span_of_string(text));
    _exit(EXIT_FAILURE);
}

void monitor_settle(struct monitor *monitor, bool device_ok, struct error *error)
{
    if (!device_ok && error->system_code == 0)
        monitor_stop(monitor, VMM_STOP_DRIVER_FAULT, "the guest misused its vsock device: %s",
                     error->text);
    if (!device_ok ||
        (virtio_mmio_take_interrupt(&monitor->mmio) && !vm_interrupt(&monitor->vm, error)))
        monitor_stop(monitor, VMM_STOP_HOST_FAULT, "%s", error->text);
    for (; monitor->vsock.spares_taken > 0; monitor->vsock.spares_taken--)
        notice_send(monitor->control, (struct notice){.kind = VMM_WANTS_SOCKET}, span_of("", 0));
}

static bool is_socket_order(const struct order *order, const struct order_files *files)
{
    return order->kind == ORDER_SOCKET && files->count == 1;
}

static void take_order(struct monitor *monitor)
{
    struct error error;
    struct order order;
    AUTO_ORDER_FILES struct order_files files = {0};
    if (!order_receive(monitor->control, &order, &files, &error))
        monitor_stop(monitor, VMM_STOP_HOST_FAULT, "%s", error.text);
    if (order.kind == ORDER_SAVE && files.count == 1) {
        hold_ask(monitor, fd_take(files.fds));
        return;
    }
    INVARIANT(is_socket_order(&order, &files));
    monitor_settle(monitor, vsock_add_spare(&monitor->vsock, fd_take(files.fds), &error), &error);
}

static void *run_io_thread(void *argument)
{
    struct monitor *monitor = argument;
    struct pollfd sources[] = {
        {.fd = monitor->vsock.epoll, .events = POLLIN},
        {.fd = monitor->control, .events = POLLIN},
    };
    sem_post(&monitor->thread_up);
    for (;;) {
        struct error error;
        pthread_mutex_lock(&monitor->lock);
        if (sources[0].revents)
            monitor_settle(monitor, vsock_poll(&monitor->vsock, &error), &error);
        if (sources[1].revents)
            take_order(monitor);
        pthread_mutex_unlock(&monitor->lock);
        INVARIANT(TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) > 0);
    }
    return NULL;
}

bool monitor_open(struct monitor *monitor, int control, struct error *error)
{
    monitor->control = control;
    hold_prepare(&monitor->hold);
    monitor->mmio =
        (struct virtio_mmio){.device = &monitor->vsock.device, .memory = &monitor->vm.memory};
    if (!vsock_open(&monitor->vsock, error))
        return false;
    monitor->vsock.patience_ms = ANSWER_PATIENCE_MS;

    sem_init(&monitor->thread_up, 0, 0);
    pthread_mutex_init(&monitor->lock, NULL);
    pthread_mutex_lock(&monitor->lock);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run_io_thread, monitor);
    return errno == 0 || fail_errno(error, "cannot start the VMM's I/O thread");
}

void monitor_await_thread(struct monitor *monitor)
{
    TEMP_FAILURE_RETRY(sem_wait(&monitor->thread_up));
}

static bool start(struct monitor *monitor, struct error *error)
{
    if (!monitor->saved)
        vm_describe(&monitor->vm);
    else if (!saved_load_devices(monitor, error))
        return false;
    pthread_mutex_unlock(&monitor->lock);
    return true;
}

bool monitor_await_start(struct monitor *monitor, struct error *error)
{
    for (;;) {
        struct order order;
        AUTO_ORDER_FILES struct order_files files = {0};
        if (!order_receive(monitor->control, &order, &files, error))
            return false;
        if (is_socket_order(&order, &files)) {
            if (!vsock_add_spare(&monitor->vsock, fd_take(files.fds), error))
                return false;
            continue;
        }
        INVARIANT(order.kind == ORDER_IMAGES || order.kind == ORDER_START);
        if (!vm_add_images(&monitor->vm, files.fds, files.count, error))
            return false;
        if (order.kind == ORDER_START)
            return start(monitor, error);
    }
}
