#include "vmm/backend.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/buffer.h"
#include "support/home.h"

#define QEMU "qemu-system-x86_64"

const char *vmm_backend_name(enum vmm_backend backend)
{
    static const char *const names[VMM_BACKEND_COUNT] = {"kvm", "qemu-kvm", "qemu-tcg"};
    INVARIANT(backend < VMM_BACKEND_COUNT);
    return names[backend];
}

/* Never by a relative entry: the current folder is often an agent's workspace. */
static char *find_qemu(struct error *error)
{
    const char *search_path = getenv("PATH");
    struct reader rest = reader_of(span_of_string(search_path ? search_path : "/usr/bin:/bin"));
    while (!reader_done(&rest)) {
        AUTO_FREE char *folder = span_to_string(reader_until(&rest, ':'));
        AUTO_FREE char *path = string_format("%s/" QEMU, folder);
        struct stat status;
        if (*folder == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return TAKE(path);
    }
    error_set(error, ERROR_TARGET, QEMU " is not on PATH; install it (Debian's qemu-system-x86)");
    return NULL;
}

char *vmm_find_program(enum vmm_backend backend, enum vmm_program program, struct error *error)
{
    if (program == VMM_PROGRAM_QEMU)
        return find_qemu(error);
    if (program == VMM_PROGRAM_LIBVIRT)
        return home_companion("rvm-libvirt", error);
    return home_companion(backend == VMM_BACKEND_KVM ? "rvm-vmm" : "rvm-qemu", error);
}

static bool is_elf(int file)
{
    char magic[SELFMAG];
    return pread(file, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

int vmm_open_program(enum vmm_backend backend, enum vmm_program program, struct error *error)
{
    AUTO_FREE char *path = vmm_find_program(backend, program, error);
    if (!path)
        return -1;
    AUTO_FD int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        error_set_errno(error, "cannot open the VMM, %s", path);
        if (program == VMM_PROGRAM_LIBVIRT)
            error_advise(
                error,
                "--libvirt needs a build of rvm with libvirt's headers (Debian's libvirt-dev)");
        if (program == VMM_PROGRAM_OURS)
            error_advise(error, "install %s beside rvm", strrchr(path, '/') + 1);
        return -1;
    }
    if (program == VMM_PROGRAM_QEMU && !is_elf(file)) {
        error_set(error, ERROR_TARGET,
                  "%s is not a binary, so what it runs cannot be measured; put QEMU's own folder "
                  "first on PATH",
                  path);
        return -1;
    }
    return fd_take(&file);
}
