/* What a process may ask about its machine, and about its share of it. */
#include <sched.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "guest/micro/lib/random.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/user.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/task.h"

#define DEFAULT_STACK (8 * MIB)
#define DEFAULT_OPEN_FILES 1024
#define MOST_OPEN_FILES 65536
#define NICEST 19
#define MEANEST (-20)
#define HIGHEST_REALTIME_PRIORITY 99

/* Programs choose their system calls by the release, so it names the Linux that we follow. */
static struct utsname names = {
    .sysname = "Linux",
    .nodename = "localhost",
    .release = "6.1.0-rvm",
    .version = "rvm micro " RVM_VERSION,
    .machine = CPU_PLATFORM,
    .domainname = "(none)",
};

long sys_uname(user_address out)
{
    return user_write(out, &names, sizeof names);
}

long sys_sethostname(user_address name, unsigned length)
{
    char text[sizeof names.nodename] = "";
    int result = length < sizeof text ? user_read(text, name, length) : -EINVAL;
    if (result == 0)
        memcpy(names.nodename, text, sizeof text);
    return result;
}

long sys_sysinfo(user_address out)
{
    struct sysinfo info = {
        .uptime = (long)(time_monotonic() / SECOND),
        .totalram = frames_total() * PAGE_BYTES,
        .freeram = frames_available() * PAGE_BYTES,
        .mem_unit = 1,
    };
    list_for_each (process, &all_processes, struct process, link)
        info.procs++;
    return user_write(out, &info, sizeof info);
}

long sys_getrandom(user_address buffer, size_t length, unsigned flags)
{
    if (flags & ~(unsigned)(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE))
        return -EINVAL;
    struct io io = io_of_user(buffer, length);
    long total = 0;
    while (io.left) {
        uint8_t bytes[1024];
        size_t step = min_of(io.left, sizeof bytes);
        random_fill(bytes, step);
        long put = io_put(&io, bytes, step);
        if (put < 0)
            return total ?: put;
        total += put;
    }
    return total;
}

void limits_init(struct rlimit limits[RLIMIT_NLIMITS])
{
    for (size_t i = 0; i < RLIMIT_NLIMITS; i++)
        limits[i] = (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
    limits[RLIMIT_CORE].rlim_cur = 0;
    limits[RLIMIT_STACK].rlim_cur = DEFAULT_STACK;
    limits[RLIMIT_NOFILE] = (struct rlimit){DEFAULT_OPEN_FILES, MOST_OPEN_FILES};
}

long sys_prlimit64(int id, unsigned resource, user_address in, user_address out)
{
    struct process *process = process_of(id);
    if (!process)
        return -ESRCH;
    if (resource >= RLIMIT_NLIMITS)
        return -EINVAL;
    struct rlimit old = process->limits[resource];
    if (in) {
        struct rlimit limit;
        if (user_read(&limit, in, sizeof limit) < 0)
            return -EFAULT;
        if (limit.rlim_cur > limit.rlim_max)
            return -EINVAL;
        if (resource == RLIMIT_NOFILE && limit.rlim_max > MOST_OPEN_FILES)
            return -EPERM;
        process->limits[resource] = limit;
    }
    return user_write_optional(out, &old, sizeof old);
}

long sys_getrlimit(unsigned resource, user_address out)
{
    return sys_prlimit64(0, resource, 0, out);
}

long sys_setrlimit(unsigned resource, user_address in)
{
    return sys_prlimit64(0, resource, in, 0);
}

/* Niceness is remembered, but every task gets the same slice. */
static int find_priority(unsigned which, int id, struct process **process)
{
    if (which > PRIO_USER)
        return -EINVAL;
    *process = process_of(id);
    return *process ? 0 : -ESRCH;
}

long sys_getpriority(unsigned which, int id)
{
    struct process *process;
    return find_priority(which, id, &process) ?: NICEST + 1 - process->niceness;
}

long sys_setpriority(unsigned which, int id, int niceness)
{
    struct process *process;
    int result = find_priority(which, id, &process);
    if (result == 0)
        process->niceness = niceness < MEANEST ? MEANEST : niceness > NICEST ? NICEST : niceness;
    return result;
}

/* There is one CPU and one policy, SCHED_OTHER. This also checks `id` for the calls below. */
long sys_sched_getscheduler(int id)
{
    return id < 0 ? -EINVAL : id == KERNEL_ID || process_of(id) ? SCHED_OTHER : -ESRCH;
}

long sys_sched_setparam(int id, user_address in)
{
    int priority;
    return sys_sched_getscheduler(id) ?: user_read(&priority, in, sizeof priority) ?: priority ? -EINVAL : 0;
}

long sys_sched_setscheduler(int id, int policy, user_address in)
{
    return policy == SCHED_OTHER ? sys_sched_setparam(id, in) : sys_sched_getscheduler(id) ?: -EPERM;
}

long sys_sched_getparam(int id, user_address out)
{
    int priority = 0;
    return sys_sched_getscheduler(id) ?: user_write(out, &priority, sizeof priority);
}

long sys_sched_get_priority_min(int policy)
{
    if (policy == SCHED_FIFO || policy == SCHED_RR)
        return 1;
    return policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE ? 0 : -EINVAL;
}

long sys_sched_get_priority_max(int policy)
{
    long lowest = sys_sched_get_priority_min(policy);
    return lowest > 0 ? HIGHEST_REALTIME_PRIORITY : lowest;
}

long sys_sched_rr_get_interval(int id, user_address out)
{
    return sys_sched_getscheduler(id) ?: time_write_timespec(out, TIME_SLICE);
}

long sys_sched_getaffinity(int id, size_t size, user_address out)
{
    uint64_t first_only = 1;
    if (size < sizeof first_only)
        return -EINVAL;
    if (!process_of(id))
        return -ESRCH;
    return user_write(out, &first_only, sizeof first_only) ?: (long)sizeof first_only;
}

long sys_sched_setaffinity(int id, size_t size, user_address in)
{
    uint8_t first = 0;
    if (!process_of(id))
        return -ESRCH;
    return user_read(&first, in, min_of(size, sizeof first)) ?: first & 1 ? 0 : -EINVAL;
}

long sys_getcpu(user_address cpu, user_address node)
{
    unsigned zero = 0;
    return user_write_optional(cpu, &zero, sizeof zero)
               ?: user_write_optional(node, &zero, sizeof zero);
}
