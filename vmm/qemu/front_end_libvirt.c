/*
 * QEMU as libvirt's child. It inherits nothing from us, so it dials our socket and opens our
 * descriptors through /proc, and we open its RAM in the same way.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/descriptor.h"
#include "support/listing.h"
#include "support/subprocess.h"
#include "vmm/libvirt/domain.h"
#include "vmm/libvirt/request.h"
#include "vmm/qemu/arguments.h"
#include "vmm/qemu/front_end.h"
#include "vmm/qemu/process.h"

#define RAM_LINK "/memfd:memory-backend-memfd"
#define BACKLOG 8

/* On an abstract address that the kernel chooses, so that nothing is left to clean up. */
static int listen_somewhere(struct sockaddr_un *address, struct error *error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    socklen_t length = sizeof *address;
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener >= 0 && bind(listener, address, sizeof address->sun_family) == 0 &&
        getsockname(listener, address, &length) == 0 && listen(listener, BACKLOG) == 0)
        return fd_take(&listener);
    error_set_errno(error, "cannot make a socket for QEMU");
    return -1;
}

static bool describe(struct buffer *xml, const struct front_end *front_end, char *const *words,
                     const struct sockaddr_un *address, struct error *error)
{
    AUTO_FREE char *emulator = realpath(descriptor_path(front_end->program).text, NULL);
    if (!emulator)
        return fail_errno(error, "cannot tell libvirt where QEMU is");
    AUTO_FREE char *files = string_format("/proc/%d/fd", getpid());
    AUTO_FREE char *chardev = string_format("abstract=on,path=%s", &address->sun_path[1]);
    struct wiring wiring = {files, chardev, front_end->pipes[PIPE_LOG],
                            front_end->pipes[PIPE_PANIC], .passes_ram = false};
    bool emulated = front_end->setup->backend == VMM_BACKEND_QEMU_TCG;
    AUTO_ARGUMENTS struct arguments arguments = {0};
    arguments_put_contents(&arguments, front_end->board, emulated, &wiring);
    struct domain domain = {
        .id = words[LIBVIRT_ID],
        .title = words[LIBVIRT_TITLE],
        .emulator = emulator,
        .emulated = emulated,
        .is_system = libvirt_is_system(words[LIBVIRT_URI]),
        .cpus = front_end->board->cpus,
        .ram_size = front_end->board->ram_size,
        .arguments = arguments.items,
    };
    domain_put(xml, &domain);
    return true;
}

static bool start_helper(struct front_end *front_end, int helper, char *const *words,
                         struct buffer *xml, struct error *error)
{
    AUTO_FD int output = fd_take(&front_end->pipes[PIPE_OUTPUT]);
    struct process_setup process = {
        .program = helper,
        .arguments =
            (char *[]){"rvm-libvirt", words[LIBVIRT_URI], (char *)buffer_string(xml), NULL},
        .environment = &words[LIBVIRT_ENVIRONMENT],
        .output = output,
        .supervisor = front_end->setup->supervisor,
    };
    return process_start(&process, NULL, error) > 0;
}

/* Anyone on the host may dial an abstract address, so other users are passed over. */
static bool accept_qemu(struct front_end *front_end, int listener, struct error *error)
{
    while (back_end_await(front_end->back_end, listener, error)) {
        struct ucred peer;
        socklen_t length = sizeof peer;
        AUTO_FD int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0 || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0)
            return fail_errno(error, "cannot take QEMU's call");
        if (peer.uid == geteuid()) {
            front_end->pid = peer.pid;
            front_end->socket = fd_take(&socket);
            return back_end_await(front_end->back_end, front_end->socket, error);
        }
    }
    if (subprocess_lacked_library(error))
        error_advise(error, "install libvirt (Debian: libvirt0)");
    return false;
}

static bool check_program(const struct front_end *front_end, struct error *error)
{
    AUTO_FREE char *link = string_format("/proc/%d/exe", front_end->pid);
    struct stat running, measured;
    if (stat(link, &running) < 0 || fstat(front_end->program, &measured) < 0)
        return fail_errno(error, "cannot see which program libvirt has started");
    return (running.st_dev == measured.st_dev && running.st_ino == measured.st_ino) ||
           fail(error, ERROR_TARGET, "libvirt has started another QEMU than the measured one");
}

static bool take_ram(struct front_end *front_end, struct error *error)
{
    AUTO_FREE char *folder = string_format("/proc/%d/fd", front_end->pid);
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, AT_FDCWD, folder, "QEMU's descriptors", error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        AUTO_FREE char *path = string_format("%s/%s", folder, listing.entries[i]->d_name);
        char target[sizeof RAM_LINK] = {0};
        if (readlink(path, target, sizeof target - 1) < 0 || strcmp(target, RAM_LINK) != 0)
            continue;
        AUTO_FD int ram = open(path, O_RDWR | O_CLOEXEC);
        return ram >= 0 ? board_replace_ram(front_end->board, ram, error)
                        : fail_errno(error, "cannot open the RAM of libvirt's machine");
    }
    return fail(error, ERROR_TARGET, "libvirt's machine has no RAM that can be shared");
}

bool front_end_ask_libvirt(struct front_end *front_end, int helper, char *const *words,
                           struct error *error)
{
    struct sockaddr_un address;
    AUTO_FD int listener = listen_somewhere(&address, error);
    AUTO_BUFFER struct buffer xml = {0};
    /* Its jail is libvirt's, as the report says. The layers that we name are then ours alone. */
    front_end->jail = JAIL_ALL;
    return listener >= 0 && describe(&xml, front_end, words, &address, error) &&
           start_helper(front_end, helper, words, &xml, error) &&
           accept_qemu(front_end, listener, error) && check_program(front_end, error) &&
           take_ram(front_end, error);
}
