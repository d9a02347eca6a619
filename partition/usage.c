#include "partition/usage.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

static uint64_t resident_bytes(pid_t pid)
{
    AUTO_FREE char *path = string_format("/proc/%d/statm", pid);
    AUTO_BUFFER struct buffer text = {0};
    struct error gone;
    if (!file_read(path, KIB, &text, &gone))
        return 0;
    struct reader fields = reader_of(buffer_span(&text));
    reader_until(&fields, ' ');
    uint64_t pages;
    return text_parse_u64(reader_until(&fields, ' '), &pages) ? pages * (uint64_t)getpagesize() : 0;
}

uint64_t usage_memory(const struct vmm *vmm)
{
    return resident_bytes(getpid()) + resident_bytes(vmm->pid) +
           (vmm->qemu ? resident_bytes(vmm->qemu) : 0);
}

static bool add_cpu(pid_t pid, uint64_t *nanoseconds)
{
    clockid_t clock;
    struct timespec time;
    errno = clock_getcpuclockid(pid, &clock);
    if (errno || clock_gettime(clock, &time) < 0)
        return false;
    *nanoseconds += (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
    return true;
}

bool usage_add_cpu(const struct vmm *vmm, uint64_t *nanoseconds)
{
    return add_cpu(getpid(), nanoseconds) && add_cpu(vmm->pid, nanoseconds) &&
           (!vmm->qemu || add_cpu(vmm->qemu, nanoseconds));
}
