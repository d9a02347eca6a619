/* What Linux finds in memory and in CPUID, and kernel files that must not be loaded. */
#include <asm/bootparam.h>
#include <elf.h>
#include <glob.h>

#include "guest/abi/linux_x86.h"
#include "support/file.h"
#include "tests/vmm/fixture.h"
#include "vmm/linux_x86.h"
#include "vmm/mp_table_x86.h"
#include "vmm/topology_x86.h"

#define RAM_SIZE (4 * MIB)
#define SETUP_SIZE 1024
#define HEADER_FIELD(name) \
    offsetof(struct boot_params, hdr.name), sizeof((struct setup_header){0}.name)

static uint8_t ram[RAM_SIZE];
static const struct guest_memory small = {{{0, RAM_SIZE, ram, GUEST_WRITE}}, 1};
static const struct boot_params *const parameters = (void *)&ram[BOOT_PARAMETERS];

static int clear_ram(void **state)
{
    (void)state;
    memset(ram, 0, sizeof ram);
    return 0;
}

static struct buffer small_bzimage(void)
{
    struct setup_header header = {
        .setup_sects = 1,
        .header = 0x53726448,
        .version = 0x20f,
        .xloadflags = XLF_KERNEL_64,
        .pref_address = 2 * MIB,
        .init_size = MIB,
        .setup_data = 0x1234,
    };
    struct buffer file = {0};
    buffer_put_zeros(&file, SETUP_SIZE + 0x200);
    buffer_patch(&file, offsetof(struct boot_params, hdr), span_of(&header, sizeof header));
    buffer_put_string(&file, "entry");
    return file;
}

static bool load(struct span kernel, uint64_t *entry, struct error *error)
{
    return linux_load(&small, kernel, span_of_string("archive"), entry, error);
}

static void expect_refusal(struct span kernel, const char *text)
{
    struct error error;
    assert_false(load(kernel, &(uint64_t){0}, &error));
    assert_contains(error.text, text);
}

static void a_bzimage_is_entered_past_its_setup_with_its_initramfs(void **state)
{
    (void)state;
    struct error error;
    uint64_t entry;
    AUTO_BUFFER struct buffer kernel = small_bzimage();
    assert_ok(load(buffer_span(&kernel), &entry, &error), &error);
    assert_string_equal(&ram[entry], "entry");
    assert_string_equal(&ram[parameters->hdr.ramdisk_image], "archive");
    assert_int_equal(parameters->hdr.ramdisk_size, strlen("archive"));
    assert_int_equal(parameters->hdr.init_size, MIB);
    assert_int_equal(parameters->hdr.setup_data, 0);
}

static void a_damaged_bzimage_is_refused_by_name(void **state)
{
    (void)state;
    const struct {
        size_t offset;
        size_t size;
        uint64_t value;
        const char *text;
    } damages[] = {
        {HEADER_FIELD(header), 0, "neither a vmlinux nor a bzImage"},
        {HEADER_FIELD(version), 0x20b, "no 64-bit entry"},
        {HEADER_FIELD(xloadflags), 0, "no 64-bit entry"},
        {HEADER_FIELD(setup_sects), 0xff, "cut short"},
        {HEADER_FIELD(setup_sects), 2, "cut short"},
        {HEADER_FIELD(pref_address), BOOT_PARAMETERS, "do not fit"},
        {HEADER_FIELD(pref_address), UINT64_MAX, "do not fit"},
        {HEADER_FIELD(init_size), UINT32_MAX, "more memory"},
        {HEADER_FIELD(init_size), 2 * MIB, "more memory"}, /* over the initramfs */
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        AUTO_BUFFER struct buffer kernel = small_bzimage();
        buffer_patch(&kernel, damages[i].offset, span_of(&damages[i].value, damages[i].size));
        expect_refusal(buffer_span(&kernel), damages[i].text);
    }
    expect_refusal(span_of_string("short"), "neither");

    struct error error;
    AUTO_BUFFER struct buffer kernel = small_bzimage();
    assert_false(
        linux_load(&small, buffer_span(&kernel), span_of(ram, RAM_SIZE), &(uint64_t){0}, &error));
    assert_contains(error.text, "initramfs does not fit");
}

static void a_vmlinux_cannot_keep_the_loader_copying(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer kernel = guest_kernel("idle");
    Elf64_Ehdr header;
    memcpy(&header, kernel.data, sizeof header);
    header.e_phoff = kernel.length;
    header.e_phnum = 1000;
    buffer_patch(&kernel, 0, span_of(&header, sizeof header));
    Elf64_Phdr segment = {PT_LOAD, .p_paddr = MIB, .p_filesz = 32 * KIB, .p_memsz = 32 * KIB};
    for (size_t i = 0; i < header.e_phnum; i++)
        buffer_put(&kernel, span_of(&segment, sizeof segment));
    expect_refusal(buffer_span(&kernel), "segments overlap");
}

static void no_damage_to_a_kernel_reaches_the_boot_tables(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer vmlinux = guest_kernel("idle");
    AUTO_BUFFER struct buffer bzimage = small_bzimage();
    uint64_t seed = 11;
    size_t loaded = 0;
    for (int round = 0; round < 4000; round++) {
        AUTO_BUFFER struct buffer kernel = {0};
        buffer_put(&kernel, buffer_span(round % 2 ? &vmlinux : &bzimage));
        size_t header = round % 2 ? 0 : offsetof(struct boot_params, hdr);
        for (int hit = 0; hit < 3; hit++)
            kernel.data[header + harness_random(&seed) % 200] = (uint8_t)harness_random(&seed);
        struct error error;
        uint64_t entry;
        if (!load(buffer_span(&kernel), &entry, &error))
            continue;
        loaded++;
        assert_in_range(entry, MACHINE_KERNEL_ADDRESS, parameters->hdr.ramdisk_image - 1);
    }
    assert_in_range(loaded, 100, 3900);
    assert_true(span_is_zero(span_of(ram, BOOT_PARAMETERS)));
    assert_true(span_is_zero(span_of(&ram[BOOT_COMMAND_LINE], MIB - BOOT_COMMAND_LINE)));
}

static uint8_t sum_of(const uint8_t *bytes, size_t length)
{
    uint8_t sum = 0;
    while (length > 0)
        sum += bytes[--length];
    return sum;
}

static void the_largest_machine_is_described_whole(void **state)
{
    (void)state;
    struct guest_memory memory = small;
    guest_memory_add(&memory, (struct guest_region){4 * GIB, GIB, NULL, GUEST_WRITE});
    for (size_t i = 0; i < VMM_MAX_IMAGES; i++)
        guest_memory_add(&memory, (struct guest_region){(6 + i) * GIB, 4096, NULL, GUEST_READ});
    linux_describe(&memory, LINUX_MAX_CPUS, 2500000);

    const struct boot_e820_entry map[] = {
        {0, 0x9f000, 1}, {0x9f000, 0x61000, 2}, {MIB, RAM_SIZE - MIB, 1}, {4 * GIB, GIB, 1}};
    assert_int_equal(parameters->e820_entries, COUNT_OF(map));
    assert_memory_equal(parameters->e820_table, map, sizeof map);

    const char *line = (const char *)&ram[BOOT_COMMAND_LINE];
    assert_contains(line, " tsc_early_khz=2500000 virtio_mmio.device=0x200@0xfeb00000:5 ");
    assert_contains(line, " memmap=0x200000!0x180000000 memmap=0x200000!0x1c0000000 ");

    const uint8_t *pointer = &ram[0x9fc00];
    const uint8_t *table = &ram[MP_TABLE_ADDRESS];
    size_t length = table[4] | (size_t)table[5] << 8;
    assert_memory_equal(pointer, "_MP_\x00\xf0\x09", 8);
    assert_int_equal(sum_of(pointer, 16), 0);
    assert_int_equal(length, 44 + 20 * LINUX_MAX_CPUS + 4 * 8);
    assert_int_equal(sum_of(table, length), 0);
}

static const struct kvm_cpuid_entry2 *leaf_of(const struct cpu_features *features,
                                              uint32_t function, uint32_t index)
{
    const struct kvm_cpuid_entry2 *found = NULL;
    for (size_t i = 0; i < features->count; i++) {
        if (features->leaves[i].function == function && features->leaves[i].index == index) {
            assert_null(found);
            found = &features->leaves[i];
        }
    }
    assert_non_null(found);
    return found;
}

/* The rig has only AMD's leaves, so Intel's are checked here alone. */
static void cpuid_shows_one_package_of_cores_whatever_the_host_has(void **state)
{
    (void)state;
    struct cpu_features features = {
        .count = 7,
        .leaves = {{.function = 1, .ebx = 0x2a400800},
                   {.function = 4, .index = 0, .eax = 0x7c004121},
                   {.function = 4, .index = 3, .eax = 0x7c0fc163},
                   {.function = 0xb, .eax = 1, .ebx = 2, .edx = 42},
                   {.function = 0x1f, .eax = 1, .ebx = 2},
                   {.function = 0x80000008, .ecx = 0x703f},
                   {.function = 0x8000001e, .eax = 42, .ebx = 0x115, .ecx = 1}},
    };
    topology_apply(&features, 1, 6);
    topology_apply(&features, 4, 6);
    assert_int_equal(leaf_of(&features, 1, 0)->ebx, 0x04060800);
    assert_int_equal(leaf_of(&features, 1, 0)->edx, 1 << 28);
    assert_int_equal(leaf_of(&features, 4, 0)->eax, 0x1c000121);
    assert_int_equal(leaf_of(&features, 4, 3)->eax, 0x1c01c163);
    assert_memory_equal(&leaf_of(&features, 0xb, 0)->eax, ((uint32_t[]){0, 1, 0x100, 4}), 16);
    assert_memory_equal(&leaf_of(&features, 0xb, 1)->eax, ((uint32_t[]){3, 6, 0x201, 4}), 16);
    assert_memory_equal(&leaf_of(&features, 0xb, 2)->eax, ((uint32_t[]){0, 0, 2, 4}), 16);
    assert_int_equal(leaf_of(&features, 0x1f, 0)->ebx, 0);
    assert_int_equal(leaf_of(&features, 0x80000008, 0)->ecx, 0x3005);
    assert_memory_equal(&leaf_of(&features, 0x8000001e, 0)->eax, ((uint32_t[]){4, 4, 0, 0}), 16);
}

static void every_processors_thread_is_in_the_jail(void **state)
{
    (void)state;
    needs_kvm();
    AUTO_BUFFER struct buffer kernel = guest_kernel("panic");
    AUTO_FD int initramfs = sealed_memfd_of(span_of_string("archive"));
    struct vmm_setup setup = setup_for(buffer_span(&kernel), TEST_MEMORY);
    setup.guest = VMM_GUEST_LINUX;
    setup.cpus = VMM_MAX_CPUS;
    setup.initramfs = initramfs;
    AUTO_VMM struct vmm vmm = {0};
    spawn_setup(&vmm, setup);
    expect_event(&vmm, VMM_READY);

    AUTO(globfree) glob_t threads = {0};
    assert_int_equal(glob(harness_path("/proc/%d/task/*/status", vmm.pid), 0, NULL, &threads), 0);
    assert_true(threads.gl_pathc > VMM_MAX_CPUS);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        struct error error;
        AUTO_BUFFER struct buffer status = {0};
        assert_ok(file_read(threads.gl_pathv[i], MIB, &status, &error), &error);
        assert_contains(buffer_string(&status), "NoNewPrivs:\t1\nSeccomp:\t2\n");
    }
    start_guest(&vmm, NULL, 0);
    AUTO_BUFFER struct buffer log = {0};
    expect_stop(&vmm, VMM_STOP_PANIC, &log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_bzimage_is_entered_past_its_setup_with_its_initramfs, clear_ram),
        cmocka_unit_test(a_damaged_bzimage_is_refused_by_name),
        cmocka_unit_test(a_vmlinux_cannot_keep_the_loader_copying),
        cmocka_unit_test_setup(no_damage_to_a_kernel_reaches_the_boot_tables, clear_ram),
        cmocka_unit_test_setup(the_largest_machine_is_described_whole, clear_ram),
        cmocka_unit_test(cpuid_shows_one_package_of_cores_whatever_the_host_has),
        cmocka_unit_test(every_processors_thread_is_in_the_jail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
