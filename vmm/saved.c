#include "vmm/saved.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest/abi/machine_x86.h"
#include "vmm/mapping.h"
#include "vmm/monitor.h"

/* A host measures its TSC's rate at each boot, and gets it only nearly the same. */
#define TSC_TOLERANCE_PARTS 2000

/* The micro kernel's code and variables. Its buffers follow, and are mostly unused. */
#define KERNEL_HOT (320 * KIB)

_Static_assert(SAVED_SMALL_MEMORY / SAVED_SMALL_GRAIN <= SAVED_MAX_GRAINS, "each has its bit");
_Static_assert(sizeof(struct saved_header) + VMM_MAX_CPUS * sizeof(struct saved_cpu) <=
                   VMM_MAX_SAVED_STATE,
               "the supervisor leaves room for all but RAM");

/* Adjoining grains that are stored. Start with {0}, and ask next_run. */
struct run {
    uint64_t start;
    uint64_t end;
};

static uint64_t grain_size(uint64_t memory)
{
    return memory <= SAVED_SMALL_MEMORY ? SAVED_SMALL_GRAIN : SAVED_LARGE_GRAIN;
}

static bool is_stored(const struct saved_header *header, uint64_t offset)
{
    uint64_t grain = offset / grain_size(header->memory);
    return header->grains[grain / 8] >> grain % 8 & 1;
}

static bool next_run(const struct saved_header *header, struct run *run)
{
    uint64_t grain = grain_size(header->memory);
    for (run->start = run->end; run->start < header->memory && !is_stored(header, run->start);)
        run->start += grain;
    for (run->end = run->start; run->end < header->memory && is_stored(header, run->end);)
        run->end += grain;
    return run->end > run->start;
}

static uint64_t cpu_offset(unsigned id)
{
    return sizeof(struct saved_header) + id * sizeof(struct saved_cpu);
}

static uint64_t ram_offset(const struct vm *vm)
{
    return align_up(cpu_offset(vm->shape.cpus), SAVED_SMALL_GRAIN);
}

/* Both sides of the hole adjoin here. */
static uint8_t *ram_of(const struct vm *vm)
{
    return vm->memory.regions[0].host;
}

static struct feature_words host_words(enum vmm_kvm kvm)
{
    return kvm == VMM_KVM_PVM ? feature_words_of_host() : (struct feature_words){0};
}

static bool write_at(int file, uint64_t offset, struct span bytes, struct error *error)
{
    for (struct reader rest = reader_of(bytes); !reader_done(&rest);) {
        ssize_t count = pwrite(file, rest.rest.data, rest.rest.length, (off_t)offset);
        if (count < 0 && errno != EINTR)
            return fail_errno(error, "cannot write the machine to memory");
        offset += reader_take(&rest, count < 0 ? 0 : (size_t)count).length;
    }
    return true;
}

static bool write_cpus(const struct vm *vm, int file, struct error *error)
{
    for (unsigned id = 0; id < vm->shape.cpus; id++) {
        struct saved_cpu cpu;
        if (!saved_cpu_take(&cpu, vm->vcpus[id].fd, error) ||
            !write_at(file, cpu_offset(id), span_of(&cpu, sizeof cpu), error))
            return false;
    }
    return true;
}

static void mark_grains(struct saved_header *header, const uint8_t *ram)
{
    uint64_t size = grain_size(header->memory);
    for (uint64_t grain = 0; grain < header->memory / size; grain++) {
        if (!span_is_zero(span_of(ram + grain * size, size)))
            header->grains[grain / 8] |= (uint8_t)(1U << grain % 8);
    }
}

uint64_t saved_write(struct monitor *monitor, int file, struct error *error)
{
    const struct vm *vm = &monitor->vm;
    struct kvm_clock_data clock = {0};
    if (!write_cpus(vm, file, error) || !kvm_call(vm->fd, KVM_GET_CLOCK, &clock, error))
        return 0;
    struct saved_header header = {
        .magic = SAVED_MAGIC,
        .version = SAVED_VERSION,
        .kvm = monitor->kvm,
        .guest = vm->shape.guest,
        .cpus = vm->shape.cpus,
        .memory = vm->shape.memory,
        .clock = clock.clock,
        .tsc_khz = vm->tsc_khz,
        .offered = vm->features,
        .host = host_words(monitor->kvm),
        .ioapic = vm->ioapic,
    };
    saved_device_take(&header.device, &monitor->mmio, &monitor->vsock);
    mark_grains(&header, ram_of(vm));

    uint64_t offset = ram_offset(vm);
    for (struct run run = {0}; next_run(&header, &run); offset += run.end - run.start) {
        if (!write_at(file, offset, span_of(ram_of(vm) + run.start, run.end - run.start), error))
            return 0;
    }
    return write_at(file, 0, span_of(&header, sizeof header), error) ? offset : 0;
}

static bool check_form(const struct vm *vm, struct span file, struct error *error)
{
    const struct saved_header *header = (const void *)file.data;
    if (file.length < ram_offset(vm) || !span_starts_with(file, SAVED_MAGIC))
        return fail(error, ERROR_TARGET, "it is not a saved machine");
    if (header->version != SAVED_VERSION)
        return fail(error, ERROR_TARGET, "it has version %u, where this rvm reads %d",
                    header->version, SAVED_VERSION);
    if (header->guest != vm->shape.guest || header->cpus != vm->shape.cpus ||
        header->memory != vm->shape.memory)
        return fail(error, ERROR_TARGET, "it has another guest, or other CPUs or memory");
    uint64_t length = ram_offset(vm);
    for (struct run run = {0}; next_run(header, &run);)
        length += run.end - run.start;
    return file.length >= length || fail(error, ERROR_TARGET, "some of its memory is missing");
}

static bool check_host(const struct monitor *monitor, const struct saved_header *header,
                       struct error *error)
{
    uint64_t tsc_khz = monitor->vm.tsc_khz;
    uint64_t slack = tsc_khz / TSC_TOLERANCE_PARTS;
    if (header->kvm != monitor->kvm)
        return fail(error, ERROR_TARGET, "it was saved under another kind of KVM (%s, not %s)",
                    header->kvm < VMM_KVM_COUNT ? vmm_kvm_name(header->kvm) : "unknown",
                    vmm_kvm_name(monitor->kvm));
    if (header->tsc_khz < tsc_khz - slack || header->tsc_khz > tsc_khz + slack)
        return fail(error, ERROR_TARGET,
                    "it was saved on a processor whose TSC runs at %" PRIu64 " kHz, not %" PRIu64,
                    header->tsc_khz, tsc_khz);
    struct feature_words host = host_words(monitor->kvm);
    return feature_words_match(&header->offered, &monitor->vm.features, error) &&
           feature_words_match(&header->host, &host, error);
}

static bool load_ram(const struct vm *vm, const struct saved_header *header, int file,
                     struct error *error)
{
    uint64_t offset = ram_offset(vm);
    for (struct run run = {0}; next_run(header, &run); offset += run.end - run.start) {
        if (mmap(ram_of(vm) + run.start, run.end - run.start, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, (off_t)offset) == MAP_FAILED)
            return fail_errno(error, "cannot map its memory");
    }
    return madvise(ram_of(vm), header->memory, MADV_DONTDUMP) == 0 ||
           fail_errno(error, "cannot keep its memory out of core dumps");
}

static bool load_cpus(const struct vm *vm, struct span file, struct error *error)
{
    if (!saved_cpu_forget_tsc(vm->vcpus[0].fd, error))
        return false;
    for (unsigned id = 0; id < vm->shape.cpus; id++) {
        const struct saved_cpu *cpu = (const void *)&file.data[cpu_offset(id)];
        if (!saved_cpu_load(cpu, vm->vcpus[id].fd, error))
            return false;
    }
    return true;
}

static bool load(struct monitor *monitor, int file, struct error *error)
{
    struct vm *vm = &monitor->vm;
    struct span bytes;
    if (!mapping_of_sealed(file, "it", &bytes, error) || !check_form(vm, bytes, error))
        return false;
    const struct saved_header *header = monitor->saved = (const void *)bytes.data;
    if (!check_host(monitor, header, error))
        return fail_advising(error, "load it on a host like the one that saved it");
    struct kvm_clock_data clock = {.clock = header->clock};
    return load_ram(vm, header, file, error) && load_cpus(vm, bytes, error) &&
           (vm->shape.guest != VMM_GUEST_LINUX || kvm_call(vm->fd, KVM_SET_CLOCK, &clock, error));
}

bool saved_load(struct monitor *monitor, int file, struct error *error)
{
    return load(monitor, file, error) || fail_within(error, "cannot load the snapshot");
}

void saved_warm(const struct monitor *monitor)
{
    if (monitor->vm.shape.guest != VMM_GUEST_MICRO)
        return;
    uint8_t *ram = ram_of(&monitor->vm);
    for (uint64_t at = MACHINE_KERNEL_ADDRESS; at < MACHINE_KERNEL_ADDRESS + KERNEL_HOT;
         at += SMALL_PAGE) {
        if (is_stored(monitor->saved, at))
            __atomic_fetch_or(&ram[at], 0, __ATOMIC_RELAXED); /* a write that changes nothing */
    }
}

bool saved_load_devices(struct monitor *monitor, struct error *error)
{
    monitor->vm.ioapic = monitor->saved->ioapic;
    if (!saved_device_load(&monitor->saved->device, &monitor->mmio, &monitor->vsock, error))
        return fail_within(error, "cannot load the snapshot's vsock device");
    monitor_settle(monitor, true, error);
    return true;
}
