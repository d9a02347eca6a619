#include "guest/micro/process/exec.h"

#include <elf.h>
#include <limits.h>
#include <sys/mman.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/lib/random.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/alarm.h"
#include "guest/micro/process/calls.h"
#include "guest/micro/process/elf.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/process/scheduler.h"

/* Linux's own limits. */
#define LONGEST_STRING (128 * KIB)
#define MOST_STRING_BYTES (2 * MIB)
#define SCRIPT_LINE_SIZE 256
#define DEEPEST_SCRIPT 4

#define RELOCATABLE_PROGRAM_BASE 0x555555400000
#define FIRST_STACK (64 * KIB)
#define MOST_AUXILIARY_WORDS 48

/* What the new program finds at the very top of its stack. */
struct stack_extras {
    uint8_t random[16];
    char platform[8];
};

struct launch {
    const char *path;
    const struct strings *arguments;
    const struct strings *environment;
    struct space *space;
    struct elf_image program;
    struct elf_image interpreter;
    user_address stack;
};

int strings_add(struct strings *strings, const char *text, size_t length)
{
    size_t needed = strings->length + length + 1;
    if (needed + (strings->count + 1) * sizeof(user_address) > MOST_STRING_BYTES)
        return -E2BIG;
    if (needed > strings->capacity) {
        strings->capacity = min_of(2 * needed + 256, MOST_STRING_BYTES);
        strings->bytes = heap_resize(strings->bytes, strings->length, strings->capacity);
    }
    memcpy(strings->bytes + strings->length, text, length);
    strings->bytes[needed - 1] = '\0';
    strings->length = needed;
    strings->count++;
    return 0;
}

void strings_release(struct strings *strings)
{
    heap_free(strings->bytes);
    *strings = (struct strings){0};
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

/*
 * Turns NAME ARG... into INTERPRETER [ITS ONE ARGUMENT] SCRIPT ARG..., by the script's first line.
 */
static int rewrite_for_script(const char *line, const char *script, struct strings *arguments)
{
    const char *end = strchrnul(line, '\n');
    while (end > line && is_blank(end[-1]))
        end--;
    while (line < end && is_blank(*line))
        line++;
    const char *rest = line;
    while (rest < end && !is_blank(*rest))
        rest++;
    if (rest == line)
        return -ENOEXEC;

    struct strings fresh = {0};
    int result = strings_add(&fresh, line, (size_t)(rest - line));
    while (rest < end && is_blank(*rest))
        rest++;
    if (rest < end)
        result = result ?: strings_add(&fresh, rest, (size_t)(end - rest));
    result = result ?: strings_add(&fresh, script, strlen(script));
    const char *next = arguments->bytes;
    for (size_t i = 1; result == 0 && i < arguments->count; i++) {
        next += strlen(next) + 1;
        result = strings_add(&fresh, next, strlen(next));
    }
    strings_release(arguments);
    *arguments = fresh;
    return result;
}

/* Replaces *file with its interpreter for as long as it is a script. */
static int follow_scripts(struct file **file, const char *path, struct strings *arguments)
{
    for (int depth = 0;; depth++) {
        char line[SCRIPT_LINE_SIZE] = "";
        long result = elf_read(*file, line, sizeof line - 1, 0);
        if (result < 0 || line[0] != '#' || line[1] != '!')
            return result < 0 ? (int)result : 0;
        if (depth > DEEPEST_SCRIPT)
            return -ELOOP;
        file_drop(*file);
        *file = NULL;
        result = rewrite_for_script(&line[2], depth ? arguments->bytes : path, arguments)
                     ?: fs_open_program(AT_FDCWD, arguments->bytes, 0, file);
        if (result < 0)
            return (int)result;
    }
}

static uint64_t *put_pointers(uint64_t *word, const struct strings *strings, user_address at)
{
    for (size_t offset = 0; offset < strings->length; offset += strlen(strings->bytes + offset) + 1)
        *word++ = at + offset;
    return word + 1;
}

static void put_auxiliary(uint64_t *word, const struct launch *launch, user_address extras,
                          user_address path)
{
    const uint64_t pairs[][2] = {
        {AT_SYSINFO_EHDR, elf_map_vdso(launch->space)},
        {AT_MINSIGSTKSZ, cpu_signal_frame_size()},
        {AT_HWCAP, cpu_hardware_capabilities()},
        {AT_HWCAP2, CPU_HARDWARE_CAPABILITIES_2},
        {AT_PAGESZ, PAGE_BYTES},
        {AT_CLKTCK, SECOND / CLOCK_TICK},
        {AT_PHDR, launch->program.headers},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, launch->program.header_count},
        {AT_BASE, launch->interpreter.bias},
        {AT_FLAGS, 0},
        {AT_ENTRY, launch->program.entry},
        {AT_UID, 0},
        {AT_EUID, 0},
        {AT_GID, 0},
        {AT_EGID, 0},
        {AT_SECURE, 0},
        {AT_RANDOM, extras + offsetof(struct stack_extras, random)},
        {AT_PLATFORM, extras + offsetof(struct stack_extras, platform)},
        {AT_EXECFN, path},
        {AT_NULL, 0},
    };
    _Static_assert(sizeof pairs <= MOST_AUXILIARY_WORDS * sizeof *word, "room was left for these");
    memcpy(word, pairs, sizeof pairs);
}

/* From the top: extras, the path, the strings, then the count and the three arrays. */
static int build_stack(struct launch *launch)
{
    struct space *space = launch->space;
    const struct strings *arguments = launch->arguments;
    const struct strings *environment = launch->environment;
    struct stack_extras extras = {.platform = CPU_PLATFORM};
    random_fill(extras.random, sizeof extras.random);
    size_t path_size = strlen(launch->path) + 1;
    size_t words = 3 + arguments->count + environment->count + MOST_AUXILIARY_WORDS;

    space->stack_top = SPACE_STACK_TOP;
    user_address extras_at = space->stack_top - sizeof extras;
    space->environment_end = extras_at - path_size;
    space->environment_start = space->environment_end - environment->length;
    space->arguments_start = space->environment_start - arguments->length;
    launch->stack = align_down(space->arguments_start - words * sizeof(uint64_t), 16);

    AUTO_FREE uint64_t *vector = heap_new(words * sizeof *vector);
    vector[0] = arguments->count;
    uint64_t *word = put_pointers(&vector[1], arguments, space->arguments_start);
    word = put_pointers(word, environment, space->environment_start);
    put_auxiliary(word, launch, extras_at, space->environment_end);

    struct area area = {
        .start = align_down(launch->stack - FIRST_STACK, PAGE_BYTES),
        .end = space->stack_top,
        .protection = PROT_READ | PROT_WRITE,
    };
    bool failed =
        space_map(space, &area) || user_write_in(space, extras_at, &extras, sizeof extras) ||
        user_write_in(space, space->environment_end, launch->path, path_size) ||
        user_write_in(space, space->environment_start, environment->bytes, environment->length) ||
        user_write_in(space, space->arguments_start, arguments->bytes, arguments->length) ||
        user_write_in(space, launch->stack, vector, words * sizeof *vector);
    return failed ? -ENOMEM : 0;
}

static int build_space(struct launch *launch, struct file *file)
{
    struct space *space = launch->space;
    int result = elf_map(space, file, RELOCATABLE_PROGRAM_BASE, &launch->program);
    space->heap_start = space->heap_end = launch->program.end;
    if (result == 0 && launch->program.interpreter) {
        AUTO_FILE struct file *interpreter = NULL;
        result = fs_open_program(AT_FDCWD, launch->program.interpreter, 0, &interpreter)
                     ?: elf_map(space, interpreter, 0, &launch->interpreter);
        if (result == -ENOEXEC)
            result = -ELIBBAD;
    }
    return result ?: build_stack(launch);
}

/* False if another task's exit or execve has doomed this one first. */
static bool outlive_other_tasks(struct process *process)
{
    if (current->doomed)
        return false;
    list_for_each (task, &process->tasks, struct task, link) {
        task->doomed = task != current;
        task_wake(task);
    }
    struct waiter waiter = waiter_for_current(0);
    wait_queue_join(&process->changes, &waiter);
    while (process->tasks.first != process->tasks.last)
        task_block();
    wait_queue_leave(&process->changes, &waiter);
    return !current->doomed;
}

/* Past the point of no return: swaps the launch's space for the old one. */
static void become(struct launch *launch, struct file *file)
{
    struct process *process = current->process;
    struct space *old = process->space;
    if (old) {
        exit_leave_space();
        process->peak_resident = max_of(process->peak_resident, old->peak_resident);
        file_drop(process->program);
    }
    process->space = launch->space;
    launch->space = old;
    process->program = file_hold(file);
    process->has_executed = true;
    current->id = process->id;
    current->signal_stack = (stack_t){.ss_flags = SS_DISABLE};
    const char *slash = strrchr(launch->path, '/');
    task_set_name(slash ? slash + 1 : launch->path);
    fd_table_execute();
    signal_reset_handlers(process);
    signal_route(process);
    alarms_delete(process, true);
    cpu_start_program(launch->program.interpreter ? launch->interpreter.entry
                                                  : launch->program.entry,
                      launch->stack);
}

static void launch_release(struct launch *launch)
{
    space_drop(launch->space);
    elf_image_release(&launch->program);
    elf_image_release(&launch->interpreter);
}

int exec_program(int folder, const char *path, int flags, struct strings *arguments,
                 const struct strings *environment)
{
    AUTO_FILE struct file *file = NULL;
    int result = fs_open_program(folder, path, flags, &file);
    if (result < 0)
        return result;

    /* An interpreter needs a name for its script that does not depend on `folder`. */
    AUTO_FREE char *through_fd = NULL;
    if (folder != AT_FDCWD && path[0] != '/') {
        size_t size = strlen(path) + sizeof "/dev/fd/2147483647/";
        through_fd = heap_new(size);
        format(through_fd, size, "/dev/fd/%d%s%s", folder, *path ? "/" : "", path);
        path = through_fd;
    }
    result = (arguments->count ? 0 : strings_add(arguments, "", 0))
                 ?: follow_scripts(&file, path, arguments);
    if (result < 0)
        return result;
    if (arguments->length + environment->length > MOST_STRING_BYTES)
        return -E2BIG;

    AUTO(launch_release)
    struct launch launch = {
        .path = path, .arguments = arguments, .environment = environment, .space = space_new()};
    result = build_space(&launch, file);
    if (result < 0 || !outlive_other_tasks(current->process))
        return result ?: -EINTR;
    become(&launch, file);
    return 0;
}

/* `scratch` has room for the longest string. */
static int read_strings(struct strings *strings, user_address vector, char *scratch)
{
    for (; vector; vector += sizeof vector) {
        user_address string;
        if (user_read(&string, vector, sizeof string) < 0)
            return -EFAULT;
        if (!string)
            break;
        long length = user_read_string(scratch, string, LONGEST_STRING);
        if (length == -EFAULT)
            return -EFAULT;
        if (length < 0 || strings_add(strings, scratch, (size_t)length) < 0)
            return -E2BIG;
    }
    return 0;
}

long sys_execveat(int folder, user_address path, user_address argv, user_address envp, int flags)
{
    /* Nothing sleeps while this is in use. */
    static char scratch[LONGEST_STRING];
    long length = user_read_string(scratch, path, PATH_MAX);
    if (length < 0)
        return length;
    AUTO_FREE char *name = heap_string(scratch, (size_t)length);
    AUTO(strings_release) struct strings arguments = {0};
    AUTO(strings_release) struct strings environment = {0};
    return read_strings(&arguments, argv, scratch)
               ?: read_strings(&environment, envp, scratch)
                      ?: exec_program(folder, name, flags, &arguments, &environment);
}

long sys_execve(user_address path, user_address argv, user_address envp)
{
    return sys_execveat(AT_FDCWD, path, argv, envp, 0);
}
