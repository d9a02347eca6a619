/* A container and all that the host reads within it: framing, manifest, root layer, ELF, kernel. */
#include <asm/bootparam.h>
#include <elf.h>
#include <sys/stat.h>

#include "guest/micro/fs/erofs.h"
#include "rvf/crc.h"
#include "rvf/elf.h"
#include "rvf/erofs.h"
#include "rvf/kernel.h"
#include "rvf/screening.h"
#include "supply/bundle/inventory.h"
#include "supply/vet/vetting.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/root.h"
#include "tests/rvf/fixture.h"
#include "vmm/linux_x86.h"

#define RAM_SIZE (4 * MIB)
#define KERNEL_ADDRESS (2 * MIB)

static struct error error;
static struct signing_key publisher;
static struct buffer genuine;
static const char *path;
static struct guest_memory memory;

static void mend_checksum(struct buffer *file)
{
    size_t covered = PAGE_LENGTH - sizeof(uint32_t);
    struct span page;
    if (span_slice(buffer_span(file), file->length - PAGE_LENGTH, covered, &page))
        buffer_patch_u32(file, file->length - sizeof(uint32_t), crc_castagnoli(page));
}

static void forget_parsing(struct container *container)
{
    manifest_release(&container->manifest);
    layout_release(&container->layout);
    *container = (struct container){.path = container->path, .image = container->image};
}

static void read_file(struct span bytes)
{
    AUTO_BUFFER struct buffer file = {0};
    buffer_put(&file, bytes);
    mend_checksum(&file);
    fuzz_write(path, buffer_span(&file));
    AUTO_CONTAINER struct container container = {0};
    if (!container_map(&container, path, &error))
        return;

    /* ASan does not watch the end of a mapping. */
    AUTO_FREE uint8_t *copy = fuzz_exact_copy(buffer_span(&file));
    struct image mapped = container.image;
    container.image.bytes.data = copy;
    container.image.is_mapped_file = false;
    struct acceptance acceptance = {.keys = &publisher.public_key, .key_count = 1};
    INVARIANT(container_verify(&container, &acceptance, &error) ==
              span_equal(buffer_span(&file), buffer_span(&genuine)));
    if (container.layout.segment_count > 0)
        (void)!container_check_segment(&container, &container.layout.segments[0], &error);

    forget_parsing(&container);
    (void)!container_audit(&container, &(struct key_list){0}, true, &error);
    forget_parsing(&container);
    AUTO_CONTENTS struct contents contents = {0};
    if (container_parse(&container, &error))
        (void)!contents_add(&contents, &container, &error);
    container.image = mapped;
}

static void read_manifest(struct span text)
{
    AUTO_MANIFEST struct manifest manifest = {0}, again = {0};
    AUTO_PERMISSIONS struct permissions permissions = {0};
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    if (!manifest_parse(&manifest, text, &error))
        return;
    permissions_read(&permissions, &manifest);
    for (size_t i = 0; i < permissions.count; i++) {
        const struct permission *permission = &permissions.items[i];
        permission_excess(permission);
        permission_memory(permission);
        INVARIANT(!permission->is_limit || permissions_allow(&permissions, &permission->limit));
    }
    /* A request may have members of any kind, and manifest_put writes only integers. */
    if (!json_put_canonical(&first, manifest.json))
        return;
    buffer_truncate(&first, 0);
    manifest_put(&first, &manifest, NULL);
    FUZZ_OK(manifest_parse(&again, buffer_span(&first), &error), &error);
    manifest_put(&second, &again, NULL);
    INVARIANT(span_equal(buffer_span(&first), buffer_span(&second)));
}

/* The host lists a folder, and a guest looks names up. Both must find the same files. */
static void check_guest_agrees(const struct erofs *layer, uint64_t id,
                               const struct contents *contents, const struct tree_node *node)
{
    struct erofs_inode inode;
    INVARIANT(erofs_read_inode(layer, id, &inode) == 0);
    INVARIANT((inode.mode & S_IFMT) == (node->mode & S_IFMT));
    if (S_ISREG(node->mode)) {
        AUTO_BUFFER struct buffer room = {0};
        struct reader listed = reader_of(contents_bytes(contents, node, &room));
        const uint8_t *page;
        for (size_t i = 0, length; (length = extent_page(&inode.content, i, &page)); i++)
            INVARIANT(span_equal(reader_take(&listed, length), span_of(page, length)));
        INVARIANT(reader_done(&listed));
    }
    for (size_t i = 0; i < node->entry_count; i++) {
        INVARIANT(erofs_lookup(&inode.content, node->entries[i].name, &id) == 0);
        check_guest_agrees(layer, id, contents, node->entries[i].node);
    }
}

static void read_root(struct span bytes)
{
    bytes.length -= bytes.length % EROFS_BLOCK;
    AUTO_FREE uint8_t *copy = fuzz_exact_copy(bytes);
    struct payload payload;
    static const struct vet_settings settings;
    struct vetting vetting = {
        .settings = &settings,
        .plan.agent = root_as_container(span_of(copy, bytes.length), &payload),
    };
    vetting.plan.agent.manifest.run.entry = (struct string_list){(const char *[]){"agent"}, 1};
    AUTO_CONTENTS struct contents contents = {0};
    if (contents_add(&contents, &vetting.plan.agent, &error)) {
        struct erofs layer;
        INVARIANT(erofs_open(&layer, copy, bytes.length) == 0);
        check_guest_agrees(&layer, layer.root, &contents, contents.tree.root);
        vet_entry(&vetting);
        vet_secrets(&vetting, &contents);
        AUTO_BUFFER struct buffer inventory = {0};
        (void)!inventory_put(&inventory, &vetting.plan.agent, NULL, &error);
    }
    vetting.plan.agent = (struct container){0};
    vetting_release(&vetting);
}

/* Of pieces that are by turns a path and a file's bytes. */
static bool write_root(struct buffer *layer, struct span pieces)
{
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    INVARIANT(tree_place(&tree, "/lib64", tree_new_symlink(&tree, "lib"), &error));
    for (struct reader rest = reader_of(pieces); !reader_done(&rest);) {
        AUTO_FREE char *place = fuzz_take_string(&rest);
        struct tree_node *file = tree_new_node(&tree, S_IFREG | 0755);
        buffer_put(&file->content, fuzz_take(&rest));
        tree_set_attribute(file, "user.a", span_of_string("b"));
        if (*place != '/' || !tree_place(&tree, place, file, &error))
            return false;
    }
    return fixture_layer(layer, &tree, &error);
}

static void read_files(struct span pieces)
{
    AUTO_BUFFER struct buffer layer = {0};
    if (write_root(&layer, pieces))
        read_root(buffer_span(&layer));
}

static void read_program(struct span file)
{
    AUTO_ELF_NEEDS struct elf_needs needs = {0};
    screening_finds_key(&publisher, file);
    elf_is_for_guest(file);
    if (!elf_read_needs(file, &needs))
        return;
    const char *const others[] = {needs.interpreter, needs.runpath, needs.rpath};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        INVARIANT(!others[i] || strlen(others[i]) < file.length);
    for (size_t i = 0; i < needs.libraries.count; i++)
        INVARIANT(strlen(needs.libraries.items[i]) < file.length);
}

static void read_kernel(struct span payload)
{
    struct span file = payload;
    uint64_t entry;
    (void)!kernel_unwrap(payload, &file, &error);
    if (linux_load(&memory, file, span_of_string("initramfs"), &entry, &error))
        INVARIANT(kernel_check(file, &error) && entry < RAM_SIZE);
}

static const struct fuzz_part parts[] = {
    {'c', read_file},  {'m', read_manifest}, {'r', read_root},
    {'f', read_files}, {'e', read_program},  {'k', read_kernel},
};

#define STRINGS "/lib64/ld.so\0libc.so\0$ORIGIN/../lib"
#define AT(member) offsetof(struct program, member)

static const struct program {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn dynamic[4];
    char strings[sizeof STRINGS];
} program = {
    {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
     .e_type = ET_DYN,
     .e_machine = EM_X86_64,
     .e_entry = KERNEL_ADDRESS,
     .e_phoff = AT(segments),
     .e_phentsize = sizeof(Elf64_Phdr),
     .e_phnum = COUNT_OF(program.segments)},
    {{PT_LOAD, .p_paddr = KERNEL_ADDRESS, .p_filesz = sizeof program, .p_memsz = sizeof program},
     {PT_INTERP, .p_offset = AT(strings), .p_filesz = sizeof "/lib64/ld.so"},
     {PT_DYNAMIC, .p_offset = AT(dynamic), .p_filesz = sizeof program.dynamic}},
    {{DT_STRTAB, {AT(strings)}},
     {DT_NEEDED, {sizeof "/lib64/ld.so"}},
     {DT_RUNPATH, {sizeof "/lib64/ld.so\0libc.so"}}},
    STRINGS,
};

static void seed_kernels(void)
{
    struct boot_params bzimage = {.hdr = {.header = 0x53726448, /* "HdrS" */
                                          .version = 0x20f,
                                          .xloadflags = XLF_KERNEL_64,
                                          .pref_address = KERNEL_ADDRESS}};
    AUTO_BUFFER struct buffer wrapped = {0};
    kernel_wrap(&wrapped, span_of(&program, sizeof program));
    fuzz_seed_part('k', buffer_span(&wrapped));
    fuzz_seed_part('k', span_of(&bzimage, sizeof bzimage));
}

static void seed_roots(void)
{
    AUTO_BUFFER struct buffer pieces = {0}, layer = {0};
    fuzz_put(&pieces, span_of_string("/bin/agent"));
    fuzz_put(&pieces, span_of(&program, sizeof program));
    INVARIANT(write_root(&layer, buffer_span(&pieces)));
    fuzz_seed_part('r', buffer_span(&layer));

    static const char *const libraries[] = {"/lib/ld.so", "/lib/libc.so"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        fuzz_put(&pieces, span_of_string(libraries[i]));
        fuzz_put(&pieces, span_of(&program, sizeof program));
        fuzz_seed_part('f', buffer_span(&pieces));
    }
    fuzz_seed_text('f', "/bin/agent" FUZZ_BREAK "#!/bin/env -S A=b sh\n" FUZZ_BREAK
                        "/.env" FUZZ_BREAK "export A_TOKEN='0123456789'\nAKIA0123\n" FUZZ_BREAK
                        "/etc/ld.so.cache" FUZZ_BREAK "-----BEGIN PRIVATE KEY-----\nAAAA");
    fuzz_seed_text('f', "/var/lib/dpkg/status" FUZZ_BREAK
                        "Package: a:b\nStatus: ok\nVersion: 1+2\n" FUZZ_BREAK
                        "/usr/lib/rvm/packages" FUZZ_BREAK "a\t1\n");
}

static void seed_containers(void)
{
    genuine = fixture_bound(&publisher, "agent", "a note");
    fuzz_seed_part('c', buffer_span(&genuine));
    AUTO_BUFFER struct buffer stock =
        fixture_stock(&publisher, &(struct class_set){.has[CLASS_NETWORK] = true},
                      &(struct fixture_file){"a/b.wasm", span_of_string("module")}, 1);
    fuzz_seed_part('c', buffer_span(&stock));
    AUTO_BUFFER struct buffer bare = {0};
    segment_put(&bare, SEGMENT_VEC, 1, span_of_string("vectors"), NULL);
    segment_put(&bare, SEGMENT_MANIFEST, 2, span_of("a store's", sizeof "a store's"), &publisher);
    fuzz_seed_part('c', buffer_span(&bare));
}

static void seed_manifest(void)
{
    AUTO_JSON cJSON *requests = json_parse(
        span_of_string("[{\"class\":\"filesystem\",\"scope\":\"/work:ro\",\"rationale\":\"a\"},"
                       "{\"class\":\"network\",\"scope\":\"*.example.com:443\"},"
                       "{\"class\":\"memory\",\"scope\":\"64M\"},"
                       "{\"class\":\"persistent-state\",\"scope\":\"notes:1M:rw\"}]"),
        &error);
    struct payload payloads[] = {{.role = PAYLOAD_ROOT, .source = "root.erofs"},
                                 {.role = PAYLOAD_FILE, .source = "a/b"},
                                 {.role = PAYLOAD_KERNEL, .source = "kernel"}};
    struct string_list words = {(const char *[]){"A=b"}, 1};
    struct manifest manifest = {
        .name = "agent",
        .version = "1",
        .publisher = "acme",
        .names_signer = true,
        .payloads = payloads,
        .payload_count = COUNT_OF(payloads),
        .classes.has =
            {[CLASS_FILESYSTEM] = 1, [CLASS_NETWORK] = 1, [CLASS_MEMORY] = 1, [CLASS_STATE] = 1},
        .run = {words, words, words, "/work", "1:staff", "linux", "python", .requests = requests},
    };
    AUTO_BUFFER struct buffer text = {0};
    manifest_put(&text, &manifest, NULL);
    fuzz_seed_part('m', buffer_span(&text));
}

void fuzz_start(void)
{
    publisher = fixture_key(1);
    path = harness_path("%s/agent.rvf", harness_scratch());
    guest_memory_add(&memory,
                     (struct guest_region){0, RAM_SIZE, memory_new(RAM_SIZE, 1), GUEST_WRITE});
    seed_containers();
    seed_manifest();
    seed_roots();
    seed_kernels();
    fuzz_seed_part('e', span_of(&program, sizeof program));
}

void fuzz_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
}
