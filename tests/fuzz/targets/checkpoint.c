/* What is stored to be run again: snapshots, saved machines and devices, and persistent state. */
#include <fcntl.h>
#include <linux/virtio_config.h>
#include <linux/virtio_ring.h>
#include <sys/mman.h>
#include <unistd.h>

#include "crypto/vault.h"
#include "partition/snapshot_file.h"
#include "partition/state/store.h"
#include "partition/transcript.h"
#include "policy/lineage.h"
#include "rvf/archive.h"
#include "support/file.h"
#include "support/listing.h"
#include "tests/fuzz/forge.h"
#include "tests/fuzz/fuzz.h"
#include "vmm/monitor.h"
#include "vmm/saved.h"

#define PARTITION "0123456789abcdef0123456789abcdef"
#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"
#define POSITION "{\"partition\":\"" PARTITION "\",\"seq\":1,\"receipt\":\"sha256:" ZEROS "\"}"
#define BUDGET_FILE LEDGER_FOLDER "/lineages/" PARTITION
#define MACHINE_RAM (16 * MIB)
#define DEVICE_RAM KIB

static struct error error;
static struct signing_key host;
static const char *home, *path, *outside;
static struct buffer genuine;
static const uint8_t machine_page[4 * KIB];
static uint8_t *machine_ram;
static struct span saved_bytes;

static void read_record(struct span bytes)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {
        .record = {fuzz_exact_copy(bytes), bytes.length, bytes.length}};
    if (!snapshot_open(&snapshot, &error))
        return;
    INVARIANT(snapshot.arguments.count > 0 && *snapshot.lineage.text);
    cJSON_Delete(snapshot_copy_ancestors(&snapshot));
}

static bool read_snapshot_file(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    struct log_position log;
    return snapshot_file_read(path, &snapshot, &log, &error);
}

/* The storage key is new in each run, so only one input can ever be genuine. */
static void read_vault(struct span bytes)
{
    fuzz_write(path, bytes);
    INVARIANT(read_snapshot_file() == span_equal(bytes, buffer_span(&genuine)));
}

/* A header and a record, which are sealed as this host would. */
static bool seal(struct span pieces)
{
    static const struct vault_kind kind = {SNAPSHOT_FILE_MAGIC, 1, "a snapshot", 2};
    struct reader rest = reader_of(pieces);
    struct span text = fuzz_take(&rest), machine = span_of(machine_page, sizeof machine_page);
    AUTO_JSON cJSON *header = text.length < KIB ? forge_parse(text) : NULL;
    if (!header)
        return false;
    forge_member(header, "issuer_id", key_issuer_id(&host.public_key).text);
    forge_digest(header, "snapshot", machine);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    struct digest digest;
    FUZZ_OK(vault_write(fd, path, &kind,
                        &(struct vault_contents){header, {rest.rest, machine}, &host}, &digest,
                        &error),
            &error);
    return true;
}

static void read_sealed(struct span pieces)
{
    if (seal(pieces))
        read_snapshot_file();
}

/* One text stands as each kind of entry. */
static void read_ledger(struct span text)
{
    forge_file(home, LEDGER_FOLDER "/state/" ZEROS "/notes", text);
    forge_file(home, LEDGER_FOLDER "/snapshots/" ZEROS, text);
    forge_file(home, LEDGER_FOLDER "/heads/" PARTITION, text);
    AUTO_STATE_STORE struct state_store store = {0};
    AUTO_BUFFER struct buffer archive = {0};
    if (state_store_open(&store, &(struct digest){0}, "notes", false, &error) &&
        state_store_read(&store, &archive, &error))
        INVARIANT(store.last.generation == 0 && archive.length == 0);

    AUTO_LEDGER_ENTRY struct ledger_entry entry = {0};
    struct snapshot_standing standing;
    (void)!snapshot_entry_open(&entry, &(struct snapshot){.lineage = {PARTITION}},
                               &(struct log_position){.partition = {PARTITION}}, &standing, &error);
}

static void read_budget(struct span bytes)
{
    forge_file(home, BUDGET_FILE, bytes);
    struct loop loop;
    struct lineage lineage = {0};
    struct quotas quotas = quotas_default();
    FUZZ_OK(loop_open(&loop, &error), &error);
    if (lineage_join(&lineage, &(struct partition_id){PARTITION}, &quotas, &loop, &error))
        for (enum quota quota = 0; quota < QUOTA_COUNT; quota++)
            quotas_room(&quotas, quota, 0);
    lineage_release(&lineage);
    loop_close(&loop);
}

static bool repack(struct span archive, struct buffer *again)
{
    AUTO_FREE char *inside = string_format("%s/inside", outside);
    forge_empty(inside);
    AUTO_FD int folder = open(inside, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_unpacked = archive_unpack(archive, folder, &error);
    AUTO_LISTING struct listing listing = {0};
    FUZZ_OK(listing_read(&listing, AT_FDCWD, outside, outside, &error), &error);
    INVARIANT(listing.count == 1);
    return is_unpacked && archive_put_folder(again, folder, &error);
}

/* Nothing is made outside the folder, and what is stored from it comes back the same. */
static void read_archive(struct span archive)
{
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    if (!repack(archive, &first))
        return;
    FUZZ_OK(repack(buffer_span(&first), &second), &error);
    INVARIANT(span_equal(buffer_span(&first), buffer_span(&second)));
}

/* The real one maps for as long as a VMM lives, and where ASan does not watch. */
bool __wrap_mapping_of_sealed(int file, const char *name, struct span *bytes, struct error *unused)
{
    (void)file, (void)name, (void)unused;
    *bytes = saved_bytes;
    return true;
}

/* A length in grains, and how the file starts. There is no vCPU, so it ends where KVM would begin.
 */
static void read_machine(struct span bytes)
{
    static struct monitor monitor;
    struct reader rest = reader_of(bytes);
    size_t length = reader_u8(&rest) % 4 * SAVED_SMALL_GRAIN;
    AUTO_FREE uint8_t *file = memory_new(length, 1);
    AUTO_FD int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    reader_copy(&rest, file, size_min(length, rest.rest.length));
    saved_bytes = span_of(file, length);
    monitor.vm = (struct vm){.shape = {.cpus = 1, .memory = MACHINE_RAM}};
    monitor.vm.vcpus[0].fd = -1;
    guest_memory_add(&monitor.vm.memory,
                     (struct guest_region){0, MACHINE_RAM, machine_ram, GUEST_WRITE});
    INVARIANT(!saved_load(&monitor, zeros, &error));
}

/* A struct saved_device less its list of ports, which would be most of every input. */
struct brief_device {
    uint8_t registers[offsetof(struct saved_device, ports)];
    struct saved_queue queues[VSOCK_QUEUE_COUNT];
    struct ioapic ioapic;
    uint8_t ram[DEVICE_RAM];
};

static void read_device(struct span bytes)
{
    static struct vsock vsock;
    AUTO_FREE struct brief_device *brief = memory_new(1, sizeof *brief);
    memcpy(brief, bytes.data, size_min(bytes.length, sizeof *brief));
    struct saved_device saved = {0}, again;
    memcpy(&saved, brief->registers, sizeof brief->registers);
    memcpy(saved.queues, brief->queues, sizeof saved.queues);
    AUTO_FREE uint8_t *ram = fuzz_exact_copy(span_of(brief->ram, DEVICE_RAM));
    struct guest_memory memory = {0};
    guest_memory_add(&memory, (struct guest_region){0, DEVICE_RAM, ram, GUEST_WRITE});

    FUZZ_OK(vsock_open(&vsock, &error), &error);
    struct virtio_mmio mmio = {.device = &vsock.device, .memory = &memory};
    if (saved_device_load(&saved, &mmio, &vsock, &error)) {
        for (uint32_t offset = 0, value; offset < 0x110; offset += sizeof value)
            virtio_mmio_read(&mmio, offset, &value, sizeof value);
        saved_device_take(&again, &mmio, &vsock);
        INVARIANT(again.status == saved.status && again.port_count <= VSOCK_MAX_LOST);
    }
    vsock_close(&vsock);

    struct apic_message message;
    for (uint64_t offset = 0; offset < IOAPIC_SIZE; offset += sizeof(uint32_t))
        ioapic_write(&brief->ioapic, IOAPIC_SIZE - offset, ioapic_read(&brief->ioapic, offset));
    ioapic_pulse(&brief->ioapic);
    ioapic_take_message(&brief->ioapic, &message);
}

static bool on_chunk(struct transcript_visitor *visitor, const struct transcript_chunk *chunk,
                     struct error *unused)
{
    (void)visitor, (void)unused;
    INVARIANT(chunk->stream == TRANSCRIPT_STDOUT || chunk->stream == TRANSCRIPT_STDERR);
    digest_of(chunk->bytes);
    return true;
}

static void read_output(struct span bytes)
{
    forge_file(home, PARTITION ".output/0", bytes);
    AUTO_FD int folder = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_TRANSCRIPT struct transcript transcript = TRANSCRIPT_EMPTY;
    FUZZ_OK(transcript_open(&transcript, folder, PARTITION, &error), &error);
    (void)!transcript_read(&transcript, &(struct transcript_visitor){.chunk = on_chunk}, &error);
}

static const struct fuzz_part parts[] = {
    {'r', read_record}, {'v', read_vault},   {'s', read_sealed},
    {'l', read_ledger}, {'a', read_archive}, {'m', read_machine},
    {'d', read_device}, {'o', read_output},  {'b', read_budget},
};

static void seed_snapshot(void)
{
    static const char strings[] = "\0\0micro\0/\0\0/a.rvf\0";
    static const char ending[] =
        "actions=9\0[{\"partition\":\"" PARTITION "\",\"grants\":[\"a\"]}]";
    AUTO_BUFFER struct buffer record = {0}, pieces = {0};
    buffer_put_u32(&record, 1);
    buffer_put_zeros(&record, 4 * DIGEST_SIZE);
    buffer_put(&record, span_of((uint64_t[]){1, MACHINE_RAM, 1, 0}, 4 * sizeof(uint64_t)));
    buffer_put(&record, span_of(strings, sizeof strings));
    for (int list = 0; list < 3; list++) {
        buffer_put_u64(&record, 1);
        buffer_put(&record, span_of("A=b", sizeof "A=b"));
    }
    buffer_put(&record, span_of(ending, sizeof ending));
    fuzz_seed_part('r', buffer_span(&record));

    buffer_put_string(&pieces,
                      "{\"artifact\":\"sha256:" ZEROS "\",\"snapshot\":\"@\",\"issuer_id\":"
                      "\"@\",\"issued_at\":\"2026-01-02T03:04:05Z\",\"log\":" POSITION "}");
    buffer_put_string(&pieces, FUZZ_BREAK);
    buffer_put(&pieces, buffer_span(&record));
    fuzz_seed_part('s', buffer_span(&pieces));
    FUZZ_OK(seal(buffer_span(&pieces)) && read_snapshot_file() &&
                file_read(path, MIB, &genuine, &error),
            &error);
    fuzz_seed_part('v', buffer_span(&genuine));
    AUTO_BUFFER struct buffer longer = {0};
    fuzz_put(&longer, buffer_span(&genuine));
    fuzz_seed_part('v', buffer_span(&longer));
}

static void seed_archive(void)
{
    AUTO_TREE struct tree tree = {0};
    AUTO_BUFFER struct buffer archive = {0};
    tree_start(&tree);
    struct tree_node *file = tree_new_node(&tree, S_IFREG | 0644);
    buffer_put_string(&file->content, "text");
    FUZZ_OK(tree_place(&tree, "/a/b", file, &error) && tree_place(&tree, "/c", file, &error) &&
                tree_place(&tree, "/a/d", tree_new_symlink(&tree, "../.."), &error) &&
                archive_put_tree(&archive, &tree, &error),
            &error);
    fuzz_seed_part('a', buffer_span(&archive));
}

static void seed_machine(void)
{
    struct saved_header header = {SAVED_MAGIC, SAVED_VERSION, .cpus = 1, .memory = MACHINE_RAM,
                                  .grains = {0x5}};
    AUTO_BUFFER struct buffer seed = {0};
    buffer_put_u8(&seed, 3);
    buffer_put(&seed, span_of(&header, offsetof(struct saved_header, grains) + 1));
    fuzz_seed_part('m', buffer_span(&seed));

    /* Each queue has one buffer on offer, and one connection is to be reset. */
    struct saved_device saved = {.status = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK,
                                 .port_count = 1};
    struct brief_device brief = {0};
    memcpy(brief.registers, &saved, sizeof brief.registers);
    for (uint64_t i = VSOCK_RX, at = 0; i <= VSOCK_TX; i++, at += DEVICE_RAM / 2) {
        struct vring_desc buffer = {at + 0x100, 0x40, i == VSOCK_RX ? VRING_DESC_F_WRITE : 0, 0};
        brief.queues[i] = (struct saved_queue){at, at + 0x40, at + 0x80, .size = 4, .enabled = 1};
        memcpy(&brief.ram[at], &buffer, sizeof buffer);
        brief.ram[at + 0x40 + offsetof(struct vring_avail, idx)] = 1;
    }
    fuzz_seed_part('d', span_of(&brief, sizeof brief));
}

static void seed_budget(void)
{
    AUTO_BUFFER struct buffer budget = {0};
    buffer_put_string(&budget, "rvmquota");
    buffer_put_u32(&budget, 1);
    buffer_put_zeros(&budget, sizeof(struct quota_uses));
    fuzz_seed_part('b', buffer_span(&budget));
}

void fuzz_start(void)
{
    home = forge_host(&host);
    path = harness_path("%s/snapshot", home);
    outside = harness_scratch();
    machine_ram = mmap(NULL, MACHINE_RAM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    seed_snapshot();
    seed_archive();
    seed_machine();
    seed_budget();
    fuzz_seed_text('l', "{\"version\":1,\"generation\":0,\"digest\":\"sha256:" ZEROS "\","
                        "\"restores\":1,\"lineage\":\"" PARTITION "\",\"log\":" POSITION "}");
    fuzz_seed_part('o', span_of((uint32_t[]){TRANSCRIPT_VERSION, TRANSCRIPT_STDOUT, 4, 0, 0, 0},
                                6 * sizeof(uint32_t)));
}

void fuzz_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
