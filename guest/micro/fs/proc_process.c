/* What /proc says of each process and task, in the formats of proc(5). */
#include <sys/mman.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/fs/path.h"
#include "guest/micro/fs/proc.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/x86/paging.h"

#define BASE_PRIORITY 20
#define MAPS_NAME_COLUMN 73

static const struct space no_space;

static const struct space *space_of(const struct subject *subject)
{
    return subject->process->space ? subject->process->space : &no_space;
}

static size_t virtual_size(const struct space *space)
{
    size_t size = 0;

    for (size_t i = 0; i < space->area_count; i++)
        size += space->areas[i].end - space->areas[i].start;
    return size;
}

static size_t task_count(const struct process *process)
{
    size_t count = 0;

    list_for_each (task, &process->tasks, struct task, link)
        count++;
    return max_of(count, 1);
}

static int id_of(const struct subject *subject)
{
    return subject->task ? subject->task->id : subject->process->id;
}

static const char *name_of(const struct subject *subject)
{
    return subject->task ? subject->task->name : subject->process->name;
}

static const char *state_of(const struct subject *subject)
{
    if (!subject->task || subject->process->state == PROCESS_ZOMBIE)
        return "Z (zombie)";
    if (subject->process->state == PROCESS_STOPPED)
        return "T (stopped)";
    return subject->task->sleeping ? "S (sleeping)" : "R (running)";
}

static void print_stat(struct text *text, const struct subject *subject)
{
    const struct process *process = subject->process;
    const struct space *space = space_of(subject);

    text_print(text, "%d (%s) %c %d %d %d 0 -1 0 0 0 0 0 ", id_of(subject), name_of(subject),
               state_of(subject)[0], process_parent_id(process), process->group, process->session);
    text_print(text, "%lu 0 %lu 0 %d %d %zu 0 %lu ", proc_ticks(process->cpu_time),
               proc_ticks(process->children_cpu_time), BASE_PRIORITY + process->niceness,
               process->niceness, task_count(process), proc_ticks(process->started));
    text_print(text, "%zu %zu %lu 0 0 %lu 0 0 ", virtual_size(space), space->resident,
               process->limits[RLIMIT_RSS].rlim_cur, space->stack_top);
    text_print(text, "0 0 0 0 0 0 0 %d 0 0 0 0 0 0 0 0 ", process->exit_signal);
    text_print(text, "%lu %lu %lu %lu %lu %d\n", space->heap_start, space->arguments_start,
               space->environment_start, space->environment_start, space->environment_end,
               process->wait_status);
}

static void print_statm(struct text *text, const struct subject *subject)
{
    const struct space *space = space_of(subject);
    text_print(text, "%zu %zu 0 0 0 0 0\n", virtual_size(space) / PAGE_BYTES, space->resident);
}

static void print_status(struct text *text, const struct subject *subject)
{
    const struct process *process = subject->process;
    const struct space *space = process->space;

    text_print(text, "Name:\t%s\n", name_of(subject));
    if (process->fs)
        text_print(text, "Umask:\t%04o\n", process->fs->umask);
    text_print(text, "State:\t%s\nTgid:\t%d\nPid:\t%d\nPPid:\t%d\nTracerPid:\t0\n",
               state_of(subject), process->id, id_of(subject), process_parent_id(process));
    text_print(text, "Uid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\nFDSize:\t%d\nGroups:\t",
               process->files ? process->files->capacity : 0);
    for (size_t i = 0; i < process->groups.count; i++)
        text_print(text, "%u ", process->groups.ids[i]);
    text_print(text, "\n");
    if (space)
        text_print(text, "VmSize:\t%8zu kB\nVmHWM:\t%8zu kB\nVmRSS:\t%8zu kB\n",
                   virtual_size(space) / KIB, proc_kib(space->peak_resident),
                   proc_kib(space->resident));
    text_print(text, "Threads:\t%zu\n", task_count(process));
    text_print(text, "Cpus_allowed:\t1\nCpus_allowed_list:\t0\n");
    text_print(text, "voluntary_ctxt_switches:\t0\nnonvoluntary_ctxt_switches:\t0\n");
}

static void print_area(struct text *text, const struct space *space, const struct area *area)
{
    size_t line_start = text->length;
    const struct handle *handle = handle_of(area->file);
    const struct entry *entry = handle ? handle->entry : NULL;
    char name[PATH_MAX];
    long length = entry ? entry_describe(entry, name) : 0;

    text_print(text, "%08lx-%08lx %c%c%c%c %08lx 00:%02x %lu ", area->start, area->end,
               area->protection & PROT_READ ? 'r' : '-', area->protection & PROT_WRITE ? 'w' : '-',
               area->protection & PROT_EXEC ? 'x' : '-', area->shared ? 's' : 'p',
               entry ? area->offset : 0, entry ? entry->node->device : 0,
               entry ? entry->node->number : 0);
    if (!entry && area->file)
        length = (long)format(name, sizeof name, "[%s]", area->file->operations->kind);
    else if (!entry && area->start < space->stack_top && space->stack_top <= area->end)
        length = (long)format(name, sizeof name, "[stack]");
    else if (!entry && area->start < space->heap_end && space->heap_start < area->end)
        length = (long)format(name, sizeof name, "[heap]");
    if (length > 0) {
        for (size_t column = text->length - line_start; column < MAPS_NAME_COLUMN; column++)
            text_add(text, " ", 1);
        text_add(text, name, (size_t)length);
    }
    text_add(text, "\n", 1);
}

static void print_maps(struct text *text, const struct subject *subject)
{
    const struct space *space = space_of(subject);

    for (size_t i = 0; i < space->area_count; i++)
        print_area(text, space, &space->areas[i]);
}

/* The process need not be the current one, so this reads only what is mapped now. */
static void print_memory(struct text *text, const struct space *space, user_address start,
                         user_address end)
{
    while (start < end) {
        const page_entry *entry = paging_entry(space->root, align_down(start, PAGE_BYTES), false);
        size_t step = min_of(PAGE_BYTES - start % PAGE_BYTES, end - start);
        if (!entry || !*entry)
            return;
        text_add(text, (char *)frame_pointer(paging_frame(*entry)) + start % PAGE_BYTES, step);
        start += step;
    }
}

static void print_arguments(struct text *text, const struct subject *subject)
{
    const struct space *space = space_of(subject);
    print_memory(text, space, space->arguments_start, space->environment_start);
}

static void print_environment(struct text *text, const struct subject *subject)
{
    const struct space *space = space_of(subject);
    print_memory(text, space, space->environment_start, space->environment_end);
}

static void print_name(struct text *text, const struct subject *subject)
{
    text_print(text, "%s\n", name_of(subject));
}

static long write_name(struct io *io, const struct subject *subject)
{
    char name[TASK_NAME_SIZE] = {0};
    long length = (long)io->left;

    if (subject->process != current->process)
        return -EINVAL;
    if (io_get(io, name, sizeof name - 1) < 0)
        return -EFAULT;
    memcpy(subject->task->name, name, sizeof name);
    if (subject->task->id == subject->process->id)
        memcpy(subject->process->name, name, sizeof name);
    return length;
}

static struct entry *find_program(const struct subject *subject)
{
    return subject->process->program ? file_entry(subject->process->program) : NULL;
}

static struct entry *find_workdir(const struct subject *subject)
{
    return subject->process->fs ? entry_hold(context_workdir(subject->process->fs)) : NULL;
}

static struct entry *find_root(const struct subject *subject)
{
    return subject->process->fs ? entry_hold(root_entry) : NULL;
}

static struct entry *find_file(const struct subject *subject)
{
    const struct fd_table *table = subject->process->files;
    const struct descriptor *descriptor = table ? fd_find(table, subject->fd) : NULL;

    return descriptor ? file_entry(descriptor->file) : NULL;
}

static const struct proc_item open_file = {.object = find_file};

static const struct proc_item process_items[] = {
    {.name = "cgroup", .constant = "0::/"},
    {.name = "cmdline", .print = print_arguments},
    {.name = "comm", .print = print_name, .write = write_name},
    {.name = "cwd", .object = find_workdir},
    {.name = "environ", .print = print_environment},
    {.name = "exe", .object = find_program},
    {.name = "fd", .numbered = &open_file, .numbering = BY_FD},
    {.name = "maps", .print = print_maps},
    {.name = "mountinfo", .print = proc_print_mountinfo},
    {.name = "mounts", .print = proc_print_mounts},
    {.name = "root", .object = find_root},
    {.name = "stat", .print = print_stat},
    {.name = "statm", .print = print_statm},
    {.name = "status", .print = print_status},
    {.name = "task", .numbered = &proc_process, .numbering = BY_TASK},
    {0},
};

const struct proc_item proc_process = {.items = process_items};
