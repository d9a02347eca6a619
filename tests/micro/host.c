#include "tests/micro/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "guest/micro/fs/file.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/x86/nucleus.h"

uint64_t boot_root[512];
uint64_t direct_map_directories[512];
struct list all_processes;

static struct process process;
static struct task task = {.process = &process};
struct task *current = &task;

void host_boot(void)
{
    void *ram = mmap(frame_pointer(0), HOST_RAM_SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    assert_ptr_equal(ram, frame_pointer(0));
    frames_init(MIB, HOST_RAM_SIZE);
}

void panic(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    vfprintf(stderr, pattern, arguments);
    va_end(arguments);
    abort();
}

void exit_run_out_of_memory(void)
{
    panic("the kernel ran out of memory");
}

bool exit_kill_for_memory(void)
{
    return false;
}

/* These tests map no file, and never give their tables to a CPU. */
struct file *file_hold(struct file *file)
{
    panic("file %p was held", (void *)file);
}

void file_drop(struct file *file)
{
    panic("file %p was dropped", (void *)file);
}

void file_release(struct file **file)
{
    assert_null(*file);
}
