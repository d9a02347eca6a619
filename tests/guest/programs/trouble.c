/* Ways for a run to go wrong, chosen by the first argument. Only for use inside a guest. */
#include <sys/syscall.h>

#include "guest/abi/machine_x86.h"
#include "guest/micro/x86/layout.h"
#include "report.h"

#define HLT 0xf4

/* The kernel shares the agent's ring, and does not defend itself. */
static uint8_t *const nucleus = (uint8_t *)(KERNEL_BASE + MACHINE_KERNEL_ADDRESS);

static void hoard(void)
{
    for (;;) {
        volatile char *block = malloc(PAGE);
        if (!block)
            exit(1);
        block[0] = 1;
    }
}

static void hoard_in_a_child(void)
{
    SHOW(in_child(hoard));
    SHOW(in_child(abort));
}

static void hoard_kernel_memory(void)
{
    char name[32];
    for (long i = 0;; i++) {
        snprintf(name, sizeof name, "/tmp/%ld", i);
        if (symlink("target", name) < 0)
            hoard();
    }
}

static void call_what_is_missing(void)
{
    SHOW(syscall(SYS_mount, "none", "/tmp", "tmpfs", 0, NULL));
    exit(1);
}

static void fault_in_the_kernel(void)
{
    uint8_t *spare = nucleus + PAGE - 1;
    *spare = HLT;
    ((void (*)(void))spare)();
}

static void fault_without_tables(void)
{
    memset(nucleus + PAGE, 0, PAGE);
    __asm__ volatile("ud2" ::: "memory");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*cause)(void);
    } troubles[] = {
        {"hoard", hoard},
        {"hoard-in-a-child", hoard_in_a_child},
        {"hoard-kernel-memory", hoard_kernel_memory},
        {"missing-call", call_what_is_missing},
        {"panic", fault_in_the_kernel},
        {"triple-fault", fault_without_tables},
    };
    for (size_t i = 0; argc == 2 && i < sizeof troubles / sizeof *troubles; i++) {
        if (strcmp(argv[1], troubles[i].name) == 0) {
            troubles[i].cause();
            return 0;
        }
    }
    return 2;
}
