/* signalfd. It shows the signals of whichever task reads or polls it, not of its maker. */
#include <sys/signalfd.h>

#include "guest/micro/ipc/calls.h"
#include "guest/micro/ipc/events.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/signal.h"

struct signal_file {
    struct file file;
    uint64_t set;
};

static struct signal_file *signals_of(struct file *file)
{
    return CONTAINER_OF(file, struct signal_file, file);
}

static struct signalfd_siginfo describe(const siginfo_t *info)
{
    struct signalfd_siginfo record = {
        .ssi_signo = (uint32_t)info->si_signo,
        .ssi_errno = info->si_errno,
        .ssi_code = info->si_code,
    };
    if (info->si_code == SI_TIMER) {
        record.ssi_tid = (uint32_t)info->si_timerid;
        record.ssi_overrun = (uint32_t)info->si_overrun;
    } else {
        record.ssi_pid = (uint32_t)info->si_pid;
        record.ssi_uid = info->si_uid;
    }
    if (info->si_code < 0) {
        record.ssi_int = info->si_int;
        record.ssi_ptr = (uintptr_t)info->si_ptr;
    } else if (info->si_signo == SIGCHLD) {
        record.ssi_status = info->si_status;
    }
    return record;
}

static long signals_read(struct file *file, struct io *io, uint64_t *position)
{
    (void)position;
    if (io->left < sizeof(struct signalfd_siginfo))
        return -EINVAL;
    while (!(signal_pending() & signals_of(file)->set)) {
        int error = events_block(file, POLLIN);
        if (error)
            return error;
    }
    long total = 0;
    siginfo_t info;
    while (io->left >= sizeof(struct signalfd_siginfo) &&
           signal_take(signals_of(file)->set, &info)) {
        struct signalfd_siginfo record = describe(&info);
        if (io_put(io, &record, sizeof record) != sizeof record)
            return total ? total : -EFAULT;
        total += (long)sizeof record;
    }
    return total;
}

static unsigned signals_poll(struct file *file)
{
    return signal_pending() & signals_of(file)->set ? POLLIN : 0;
}

static void signals_release(struct file *file)
{
    heap_free(signals_of(file));
}

static const struct file_operations signal_operations = {
    .kind = "signalfd",
    .read = signals_read,
    .poll = signals_poll,
    .release = signals_release,
};

static long replace_set(int fd, uint64_t set)
{
    AUTO_FILE struct file *file = fd_get(fd);
    if (!file)
        return -EBADF;
    if (file->operations != &signal_operations)
        return -EINVAL;
    signals_of(file)->set = set;
    wait_queue_wake(file->changes, POLLIN);
    return fd;
}

long sys_signalfd4(int fd, user_address mask, size_t mask_size, int flags)
{
    uint64_t set;
    if (mask_size != sizeof set || (flags & ~(SFD_CLOEXEC | SFD_NONBLOCK)))
        return -EINVAL;
    if (user_read(&set, mask, sizeof set))
        return -EFAULT;
    set &= ~SIGNALS_UNBLOCKABLE;
    if (fd != -1)
        return replace_set(fd, set);
    struct signal_file *signals = heap_new(sizeof *signals);
    file_init(&signals->file, &signal_operations, O_RDWR | (flags & SFD_NONBLOCK));
    signals->file.changes = &signal_arrivals;
    signals->set = set;
    return fd_install(&signals->file, flags & SFD_CLOEXEC);
}

long sys_signalfd(int fd, user_address mask, size_t mask_size)
{
    return sys_signalfd4(fd, mask, mask_size, 0);
}
