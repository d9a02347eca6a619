/* The host's KVM: whether it can be opened, of what kind it is, and what it can run. */
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "vmm/cpu_x86.h"
#include "vmm/vmm.h"

enum vmm_kvm vmm_kvm_kind(void)
{
    if (access("/sys/module/kvm_pvm", F_OK) == 0)
        return VMM_KVM_PVM;
    unsigned eax, ebx, ecx, edx;
    __cpuid(CPUID_FEATURES, eax, ebx, ecx, edx);
    if (ecx & CPUID_ECX_VMX)
        return VMM_KVM_VMX;
    __cpuid(CPUID_EXTENDED_FEATURES, eax, ebx, ecx, edx);
    /* Only PVM serves /dev/kvm on a processor with neither. */
    return ecx & CPUID_EXTENDED_ECX_SVM ? VMM_KVM_SVM : VMM_KVM_PVM;
}

/* KVM's API document has a program refuse any other version. */
static bool check_version(int kvm, struct error *error)
{
    return ioctl(kvm, KVM_GET_API_VERSION, 0UL) == KVM_API_VERSION ||
           fail(error, ERROR_TARGET,
                "/dev/kvm is not version %d of KVM; pass the real device in, or emulate, behind a "
                "weaker wall: --backend qemu-tcg",
                KVM_API_VERSION);
}

int vmm_open_kvm(struct error *error)
{
    AUTO_FD int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm >= 0)
        return check_version(kvm, error) ? fd_take(&kvm) : -1;
    error_set_errno(error, "cannot open /dev/kvm");
    if (error->system_code == EACCES)
        error_advise(error, "join the group that owns it (sudo usermod -aG kvm $USER) and log in "
                            "again");
    else if (error->system_code == EPERM)
        error_advise(error, "let this container use the device (docker run --device /dev/kvm)");
    else
        error_advise(error, "turn on virtualisation in the firmware or the cloud instance and load "
                            "kvm_intel or kvm_amd, or pass the device into this container");
    error_advise(error, "or emulate, behind a weaker wall: --backend qemu-tcg");
    return -1;
}

bool vmm_check_linux(struct error *error)
{
    AUTO_FD int kvm = vmm_open_kvm(error);
    if (kvm < 0)
        return false;
    return vmm_kvm_kind() != VMM_KVM_PVM ||
           fail(error, ERROR_TARGET,
                "this host's KVM is PVM, on which Linux does not boot; use --backend qemu-tcg, or "
                "a host with VT-x or AMD-V");
}
