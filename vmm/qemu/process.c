#include "vmm/qemu/process.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/landlock.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define STACK_SIZE (64 * KIB)

#define READ LANDLOCK_ACCESS_FS_READ_FILE
#define RUN (READ | LANDLOCK_ACCESS_FS_EXECUTE)
#define DRIVE (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | JAIL_ACCESS_DEVICE_IOCTL)

/* Shared with the child until it has called exec, or has failed. */
struct start {
    const struct process_setup *setup;
    struct jail *jail;
    struct error *error;
    bool failed;
};

static bool pass_descriptors(const struct process_setup *setup, struct error *error)
{
    bool passed = close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        passed &= dup2(setup->output, fd) == fd;
    for (size_t i = 0; i < setup->kept_count; i++)
        passed &= fcntl(setup->kept[i], F_SETFD, 0) == 0;
    return passed || fail_errno(error, "cannot pass QEMU its descriptors");
}

static int run_child(void *argument)
{
    struct start *start = argument;
    const struct process_setup *setup = start->setup;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (pass_descriptors(setup, start->error) &&
        jail_enter(start->jail, setup->supervisor, start->error) &&
        jail_seal_with(start->jail, &jail_qemu_filter, start->error)) {
        execveat(setup->program, "", setup->arguments, (char *[]){NULL}, AT_EMPTY_PATH);
        error_set_errno(start->error, "cannot run QEMU");
    }
    start->failed = true;
    _exit(EXIT_FAILURE);
}

pid_t process_start(const struct process_setup *setup, struct jail *jail, struct error *error)
{
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", setup->program);
    AUTO_FREE char *path = realpath(link, NULL);
    AUTO_FREE char *own_libraries = string_format("%s/../lib", path ? dirname(path) : "/usr/bin");
    /* Its code. Its memory, firmware and ports are descriptors, which have no path to deny. */
    const struct jail_path paths[] = {
        {link, RUN},         {own_libraries, RUN}, {"/lib", RUN},       {"/lib64", RUN},
        {"/usr/lib", RUN},   {"/usr/lib64", RUN},  {"/nix/store", RUN}, {"/etc/ld.so.cache", READ},
        {"/dev/zero", READ}, {"/dev/kvm", DRIVE},
    };
    jail->paths = paths;
    jail->path_count = COUNT_OF(paths) - !setup->uses_kvm;

    struct start start = {setup, jail, error, false};
    AUTO_FREE uint8_t *stack = memory_new(STACK_SIZE, 1);
    pid_t pid = clone(run_child, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_PARENT, &start);
    jail->paths = NULL;
    jail->path_count = 0;
    if (pid < 0)
        error_set_errno(error, "cannot start QEMU");
    return start.failed ? -1 : pid;
}
