/* The least that any launch on KVM costs: a process that makes an empty VM like ours, and exits. */
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define MEMORY (256UL << 20)

int main(void)
{
    int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    int vm = kvm < 0 ? -1 : ioctl(kvm, KVM_CREATE_VM, 0UL);
    void *ram = mmap(NULL, MEMORY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct kvm_enable_cap split = {.cap = KVM_CAP_SPLIT_IRQCHIP};
    struct kvm_userspace_memory_region slot = {.memory_size = MEMORY,
                                               .userspace_addr = (uintptr_t)ram};
    if (vm < 0 || ram == MAP_FAILED || ioctl(vm, KVM_ENABLE_CAP, &split) < 0 ||
        ioctl(vm, KVM_SET_USER_MEMORY_REGION, &slot) < 0 || ioctl(vm, KVM_CREATE_VCPU, 0UL) < 0)
        err(EXIT_FAILURE, "cannot make a VM");
    return EXIT_SUCCESS;
}
