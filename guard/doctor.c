#include "guard/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crypto/host_key.h"
#include "partition/boot.h"
#include "rvf/base.h"
#include "support/home.h"
#include "vmm/backend.h"
#include "vmm/jail.h"
#include "vmm/vmm.h"

#define REINSTALL "install rvm again, or run ./dev build in its source"

void doctor_note(cJSON *findings, const char *check, const char *status, const char *remedy,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *detail = string_format_list(format, arguments);
    va_end(arguments);
    cJSON *finding = json_add_object(findings, NULL);
    json_add_string(finding, "check", check);
    json_add_string(finding, "status", status);
    json_add_string(finding, "detail", detail);
    json_add_string(finding, "remedy", remedy);
}

/* VMM_BACKEND_COUNT if RVM_BACKEND names none. */
static enum vmm_backend default_backend(void)
{
    const char *name = getenv("RVM_BACKEND");
    if (!name || !*name)
        return VMM_BACKEND_KVM;
    enum vmm_backend backend = 0;
    while (backend < VMM_BACKEND_COUNT && strcmp(name, vmm_backend_name(backend)) != 0)
        backend++;
    return backend;
}

static void check_kvm(cJSON *findings, bool is_needed)
{
    struct error error;
    AUTO_FD int kvm = vmm_open_kvm(&error);
    if (kvm < 0)
        doctor_note(findings, "kvm", is_needed ? DOCTOR_PROBLEM : DOCTOR_WARNING,
                    error.system_code == EACCES
                        ? "run 'sudo usermod -aG kvm $USER', and log in again"
                        : "enable virtualization in the firmware, or nested virtualization for "
                          "this VM; signing, verifying and hooks work without it",
                    "%s", error.text);
    else if (!vmm_check_linux(&error))
        doctor_note(findings, "kvm", DOCTOR_WARNING,
                    "for --guest linux, use --backend qemu-tcg, or a host with VT-x or AMD-V",
                    "usable (%s), but only by the default guest", vmm_kvm_name(vmm_kvm_kind()));
    else
        doctor_note(findings, "kvm", DOCTOR_OK, NULL, "usable (%s)", vmm_kvm_name(vmm_kvm_kind()));
}

static void check_qemu(cJSON *findings, enum vmm_backend backend)
{
    struct error error;
    AUTO_FD int qemu = vmm_open_program(backend, VMM_PROGRAM_QEMU, &error);
    if (qemu < 0)
        doctor_note(findings, "backend", DOCTOR_PROBLEM, "install QEMU, or unset RVM_BACKEND", "%s",
                    error.text);
    else
        doctor_note(findings, "backend", DOCTOR_OK, NULL, "RVM_BACKEND is %s%s",
                    vmm_backend_name(backend),
                    backend == VMM_BACKEND_QEMU_TCG ? ", which is not a security boundary" : "");
}

/* The layers that a child of ours managed to build round itself. */
static unsigned try_jail(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        struct jail jail = {.waived = JAIL_WAIVABLE};
        struct error error;
        bool entered = jail_enter(&jail, parent, &error);
        _exit(entered ? (int)(jail.in_force | (jail_has_seccomp() ? JAIL_SECCOMP : 0)) : 0);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? (unsigned)WEXITSTATUS(status)
               : 0;
}

static void check_jail(cJSON *findings)
{
    unsigned built = try_jail();
    unsigned lacking = JAIL_REQUIRED & ~built;
    AUTO_BUFFER struct buffer names = {0};
    for (unsigned layer = 1; layer & JAIL_ALL; layer <<= 1) {
        if (layer & (lacking ?: built))
            buffer_put_format(&names, "%s%s", names.length ? ", " : "", jail_layer_name(layer));
    }
    if (lacking)
        doctor_note(
            findings, "jail", DOCTOR_PROBLEM,
            "boot Linux 5.13 or later with seccomp, and landlock in lsm=; or give 'rvm run' "
            "--waive LAYER",
            "this host cannot confine the VMM with %s", buffer_string(&names));
    else
        doctor_note(findings, "jail", DOCTOR_OK, NULL, "%s", buffer_string(&names));
}

static void check_companion(cJSON *findings, const char *name, int mode, const char *status,
                            const char *remedy)
{
    struct error error;
    AUTO_FREE char *path = home_companion(name, &error);
    if (path && access(path, mode) == 0) {
        doctor_note(findings, "images", DOCTOR_OK, NULL, "%s", path);
        return;
    }
    if (path)
        error_set_errno(&error, "cannot use %s", path);
    doctor_note(findings, "images", status, remedy, "%s", error.text);
}

static void check_bases(cJSON *findings)
{
    struct error error;
    AUTO_JSON cJSON *bases = json_new_array();
    if (!base_list(bases, &error))
        return;
    for (const cJSON *item = bases->child; item; item = item->next) {
        const char *name = json_get_string(item, "name");
        AUTO_CONTAINER struct container base = {0};
        AUTO_FREE char *rebuild =
            string_format("run 'rvm base build %s', or remove the file", name);
        const char *remedy = cJSON_IsTrue(json_get(item, "shipped")) ? REINSTALL : rebuild;
        if (base_open(&base, json_get_string(item, "path"), &error))
            doctor_note(findings, "images", DOCTOR_OK, NULL, "the base %s is whole", name);
        else
            doctor_note(findings, "images", DOCTOR_PROBLEM, remedy, "%s", error.text);
    }
}

static void check_keys(cJSON *findings)
{
    struct error error;
    AUTO_FREE char *path = home_path(HOST_KEY_FILE, &error);
    AUTO_HOST_KEYS struct host_keys keys = {0};
    if (path && access(path, F_OK) < 0 && errno == ENOENT)
        doctor_note(findings, "keys", DOCTOR_OK, NULL, "none yet; %s is made on first use", path);
    else if (path && host_keys_load(&keys, &error))
        doctor_note(findings, "keys", DOCTOR_OK, NULL, "this host signs as %s",
                    key_issuer_id(&keys.items[0].key.public_key).text);
    else
        doctor_note(findings, "keys", DOCTOR_PROBLEM,
                    "make " HOST_KEY_FILE " readable by you alone, restore it from a backup, or "
                    "move it away to start with a new key",
                    "%s", error.text);
}

void doctor_check_machine(cJSON *findings)
{
    static const char for_linux[] = "for --guest linux, run ./dev build linux in rvm's source";
    enum vmm_backend backend = default_backend();
    check_kvm(findings, backend != VMM_BACKEND_QEMU_TCG);
    if (backend == VMM_BACKEND_COUNT)
        doctor_note(findings, "backend", DOCTOR_PROBLEM,
                    "unset it, or see --backend in 'rvm run --help'",
                    "RVM_BACKEND names no backend");
    else if (backend != VMM_BACKEND_KVM)
        check_qemu(findings, backend);
    check_jail(findings);
    check_keys(findings);
    check_companion(findings, "rvm-vmm", R_OK | X_OK, DOCTOR_PROBLEM, REINSTALL);
    check_companion(findings, BOOT_MICRO_FILE, R_OK, DOCTOR_PROBLEM, REINSTALL);
    check_companion(findings, BOOT_LINUX_FILE, R_OK, DOCTOR_WARNING, for_linux);
    check_companion(findings, BOOT_INITRAMFS_FILE, R_OK, DOCTOR_WARNING, for_linux);
    check_bases(findings);
}
