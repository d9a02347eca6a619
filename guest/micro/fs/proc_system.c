/* What /proc says of the whole guest, in the formats of proc(5). Counters that we lack are 0. */
#include "guest/micro/fs/grant.h"
#include "guest/micro/fs/proc.h"
#include "guest/micro/lib/random.h"
#include "guest/micro/memory/frames.h"

#define UUID_SIZE 16
#define TICKS_IN_SECOND 100

static void print_self(struct text *text, const struct subject *subject)
{
    text_print(text, "%d", subject->process->id);
}

static void print_thread_self(struct text *text, const struct subject *subject)
{
    text_print(text, "%d/task/%d", subject->process->id, subject->task->id);
}

static void print_meminfo(struct text *text, const struct subject *subject)
{
    (void)subject;
    const struct {
        const char *name;
        size_t pages;
    } lines[] = {
        {"MemTotal:", frames_total()},
        {"MemFree:", frames_available()},
        {"MemAvailable:", frames_available()},
        {"Buffers:", 0},
        {"Cached:", 0},
        {"Active:", 0},
        {"Inactive:", 0},
        {"SwapTotal:", 0},
        {"SwapFree:", 0},
        {"Shmem:", 0},
        {"SReclaimable:", 0},
    };

    for (size_t i = 0; i < COUNT_OF(lines); i++)
        text_print(text, "%-16s%8zu kB\n", lines[i].name, proc_kib(lines[i].pages));
}

struct load {
    uint64_t now; /* these two in ticks */
    uint64_t busy;
    size_t tasks;
    size_t running;
    int last_id;
};

static struct load measure_load(void)
{
    struct load load = {.now = proc_ticks(time_monotonic())};
    uint64_t busy = 0;

    list_for_each (process, &all_processes, struct process, link) {
        busy += process->cpu_time + process->children_cpu_time;
        load.last_id = process->id;
        list_for_each (task, &process->tasks, struct task, link) {
            load.tasks++;
            load.running += !task->sleeping;
        }
    }
    load.busy = min_of(proc_ticks(busy), load.now);
    return load;
}

static void print_stat(struct text *text, const struct subject *subject)
{
    (void)subject;
    struct load load = measure_load();

    text_print(text, "cpu  %lu 0 0 %lu 0 0 0 0 0 0\n", load.busy, load.now - load.busy);
    text_print(text, "cpu0 %lu 0 0 %lu 0 0 0 0 0 0\n", load.busy, load.now - load.busy);
    text_print(text,
               "intr 0\nctxt 0\nbtime %lu\nprocesses %d\nprocs_running %zu\nprocs_blocked 0\n",
               (time_wall() - time_monotonic()) / SECOND, load.last_id, load.running);
}

static void print_uptime(struct text *text, const struct subject *subject)
{
    (void)subject;
    struct load load = measure_load();
    uint64_t idle = load.now - load.busy;

    text_print(text, "%lu.%02lu %lu.%02lu\n", load.now / TICKS_IN_SECOND,
               load.now % TICKS_IN_SECOND, idle / TICKS_IN_SECOND, idle % TICKS_IN_SECOND);
}

static void print_loadavg(struct text *text, const struct subject *subject)
{
    (void)subject;
    struct load load = measure_load();

    text_print(text, "0.00 0.00 0.00 %zu/%zu %d\n", load.running, load.tasks, load.last_id);
}

struct mount {
    const char *path;
    const char *type;
    uint32_t device;
    bool writable;
};

static void print_mount(struct text *text, struct mount mount, bool detailed)
{
    const char *options = mount.writable ? "rw" : "ro";

    if (detailed)
        text_print(text, "%u %u 0:%u / ", mount.device, DEVICE_RAM, mount.device);
    else
        text_print(text, "%s ", mount.type);
    for (const char *at = mount.path; *at; at++)
        text_print(text, strchr(" \t\n\\", *at) ? "\\%03o" : "%c", *at);
    if (detailed)
        text_print(text, " %s - %s %s %s\n", options, mount.type, mount.type, options);
    else
        text_print(text, " %s %s 0 0\n", mount.type, options);
}

static void print_all_mounts(struct text *text, bool detailed)
{
    print_mount(text, (struct mount){"/", "tmpfs", DEVICE_RAM, true}, detailed);
    print_mount(text, (struct mount){"/proc", "proc", DEVICE_PROC, true}, detailed);
    list_for_each (grant, &all_grants, struct grant, link)
        print_mount(text,
                    (struct mount){grant->session.folder, "9p", grant->device, grant->writable},
                    detailed);
}

void proc_print_mounts(struct text *text, const struct subject *subject)
{
    (void)subject;
    print_all_mounts(text, false);
}

void proc_print_mountinfo(struct text *text, const struct subject *subject)
{
    (void)subject;
    print_all_mounts(text, true);
}

/* A random one, of version 4 (RFC 9562, 5.4). */
static void print_uuid(struct text *text, const struct subject *subject)
{
    (void)subject;
    uint8_t bytes[UUID_SIZE];

    random_fill(bytes, sizeof bytes);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    for (size_t i = 0; i < sizeof bytes; i++)
        text_print(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    text_print(text, "\n");
}

/* clang-format off */
#define FOLDER(title, ...) {.name = (title), .items = (const struct proc_item[]){__VA_ARGS__, {0}}}
/* clang-format on */

static const struct proc_item root_items[] = {
    {.name = "cpuinfo", .print = proc_print_cpuinfo},
    {.name = "filesystems", .constant = "nodev\ttmpfs\nnodev\tproc\nnodev\t9p"},
    {.name = "loadavg", .print = print_loadavg},
    {.name = "meminfo", .print = print_meminfo},
    {.name = "mounts", .print = proc_print_mounts},
    {.name = "self", .target = print_self},
    {.name = "stat", .print = print_stat},
    FOLDER("sys",
           FOLDER("kernel", {.name = "ostype", .constant = "Linux"},
                  FOLDER("random", {.name = "uuid", .print = print_uuid})),
           FOLDER("vm", {.name = "overcommit_memory", .constant = "1"})),
    {.name = "thread-self", .target = print_thread_self},
    {.name = "uptime", .print = print_uptime},
    {0},
};

const struct proc_item proc_root = {
    .items = root_items, .numbered = &proc_process, .numbering = BY_PROCESS};

/* Numerical libraries count the processors here, and some do not start without it. */
const struct proc_item sysfs_root = FOLDER(
    "sys", FOLDER("devices", FOLDER("system", FOLDER("cpu", {.name = "online", .constant = "0"},
                                                     {.name = "possible", .constant = "0"},
                                                     {.name = "present", .constant = "0"}))));
