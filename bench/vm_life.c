/*
 * The two ends of a VM's life on the host: from starting the VMM until the VM is built, and from
 * the guest's last instruction until the process can be reaped. Prints the median of each, in ms.
 *
 * Usage: bench-vm-life KERNEL ROUNDS [CGROUP], where KERNEL stops at once. With CGROUP, each round
 * first joins a new cgroup beneath that one, as a container's first process has just done.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rvf/image.h"
#include "support/clock.h"
#include "vmm/vmm.h"

#define MEMORY (256 * MIB)

static void require(bool ok, const char *why)
{
    if (ok)
        return;
    fprintf(stderr, "bench-vm-life: %s\n", why);
    exit(EXIT_FAILURE);
}

static void join_new_cgroup(const char *parent, size_t round)
{
    AUTO_FREE char *folder = string_format("%s/round-%d-%zu", parent, getpid(), round);
    AUTO_FREE char *members = string_format("%s/cgroup.procs", folder);
    FILE *file = mkdir(folder, S_IRWXU) == 0 ? fopen(members, "w") : NULL;
    require(file && fputs("0", file) >= 0 && fclose(file) == 0, "cannot join a new cgroup");
}

static void await(struct vmm *vmm, enum vmm_event_kind kind)
{
    struct error error;
    struct vmm_event event;
    do
        require(vmm_next_event(vmm, VMM_WAIT, &event, &error), error.text);
    while (event.kind == VMM_LOG);
    require(event.kind == kind, event.text);
}

static void live_once(const struct vmm_setup *setup, uint64_t *building, uint64_t *ending)
{
    struct error error;
    struct vmm vmm = {0};
    uint64_t start = clock_monotonic();
    require(vmm_spawn(&vmm, setup, &error), error.text);
    await(&vmm, VMM_READY);
    *building = clock_monotonic() - start;

    require(vmm_start(&vmm, NULL, 0, &error), error.text);
    await(&vmm, VMM_STOPPED);
    start = clock_monotonic();
    vmm_release(&vmm);
    *ending = clock_monotonic() - start;
}

static int by_value(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static double median_ms(uint64_t *times, size_t count)
{
    qsort(times, count, sizeof *times, by_value);
    uint64_t median = times[count / 2];
    return (double)median / MILLISECOND;
}

int main(int count, char **arguments)
{
    size_t rounds = count > 2 ? strtoul(arguments[2], NULL, 0) : 0;
    require(rounds > 0, "give KERNEL ROUNDS [CGROUP]");
    struct error error;
    struct image kernel = {0};
    require(image_load(&kernel, arguments[1], &error), error.text);
    struct vmm_setup setup = {.binary = vmm_open_program(VMM_BACKEND_KVM, VMM_PROGRAM_OURS, &error),
                              .kernel = kernel.fd,
                              .memory = MEMORY};
    require(setup.binary >= 0, error.text);

    AUTO_FREE uint64_t *building = memory_new(rounds, sizeof *building);
    AUTO_FREE uint64_t *ending = memory_new(rounds, sizeof *ending);
    for (size_t round = 0; round < rounds; round++) {
        if (count > 3)
            join_new_cgroup(arguments[3], round);
        live_once(&setup, &building[round], &ending[round]);
    }
    printf("%.2f %.2f\n", median_ms(building, rounds), median_ms(ending, rounds));
    return EXIT_SUCCESS;
}
