#include "vmm/qemu/front_end.h"

#include <libgen.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "support/descriptor.h"
#include "vmm/qemu/arguments.h"
#include "vmm/qemu/process.h"

#define OWN_SANDBOX "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"

#define READ LANDLOCK_ACCESS_FS_READ_FILE
#define RUN (READ | LANDLOCK_ACCESS_FS_EXECUTE)
#define DRIVE (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | JAIL_ACCESS_DEVICE_IOCTL)

static bool is_emulated(const struct front_end *front_end)
{
    return front_end->setup->backend == VMM_BACKEND_QEMU_TCG;
}

static void put_arguments(struct arguments *arguments, const struct front_end *front_end,
                          int socket)
{
    AUTO_FREE char *chardev = string_format("fd=%d", socket);
    struct wiring wiring = {"/proc/self/fd", chardev, front_end->pipes[PIPE_LOG],
                            front_end->pipes[PIPE_PANIC], .passes_ram = true};
    arguments_add(arguments, "qemu-system-x86_64");
    arguments_put_frame(arguments, front_end->board, is_emulated(front_end));
    arguments_put_contents(arguments, front_end->board, is_emulated(front_end), &wiring);
    /* Our filter has to allow the exec that starts it. Its own, on top, forbids another. */
    if (jail_has_seccomp()) {
        arguments_add(arguments, "-sandbox");
        arguments_add(arguments, OWN_SANDBOX);
    }
}

static bool start_in_jail(struct front_end *front_end, struct process_setup *process,
                          struct error *error)
{
    struct descriptor_path link = descriptor_path(front_end->program);
    AUTO_FREE char *path = realpath(link.text, NULL);
    AUTO_FREE char *own_libraries = string_format("%s/../lib", path ? dirname(path) : "/usr/bin");
    /* Its code. Its memory, firmware and ports are descriptors, which have no path to deny. */
    const struct jail_path paths[] = {
        {link.text, RUN},    {own_libraries, RUN}, {"/lib", RUN},       {"/lib64", RUN},
        {"/usr/lib", RUN},   {"/usr/lib64", RUN},  {"/nix/store", RUN}, {"/etc/ld.so.cache", READ},
        {"/dev/zero", READ}, {"/dev/kvm", DRIVE},
    };
    struct jail jail = {
        .waived = front_end->setup->waived,
        .paths = paths,
        .path_count = COUNT_OF(paths) - is_emulated(front_end),
    };
    front_end->pid = process_start(process, &jail, error);
    front_end->jail = jail.in_force;
    return front_end->pid > 0;
}

static bool start(struct front_end *front_end, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket for QEMU");
    front_end->socket = ends[0];
    AUTO_FD int socket = ends[1];
    AUTO_FD int output = fd_take(&front_end->pipes[PIPE_OUTPUT]);
    AUTO_ARGUMENTS struct arguments arguments = {0};
    put_arguments(&arguments, front_end, socket);

    const struct board *board = front_end->board;
    int own[] = {socket, front_end->pipes[PIPE_LOG], front_end->pipes[PIPE_PANIC], board->ram,
                 board->firmware};
    int kept[COUNT_OF(own) + VMM_MAX_IMAGES];
    memcpy(kept, own, sizeof own);
    memcpy(kept + COUNT_OF(own), board->images, sizeof board->images);
    struct process_setup process = {
        .program = front_end->program,
        .arguments = arguments.items,
        .environment = (char *[]){NULL},
        .output = output,
        .kept = kept,
        .kept_count = COUNT_OF(own) + board->image_count,
        .supervisor = front_end->setup->supervisor,
    };
    return start_in_jail(front_end, &process, error);
}

bool front_end_run(struct front_end *front_end, struct error *error)
{
    return start(front_end, error) && back_end_await(front_end->back_end, front_end->socket, error);
}
