/* Sizes past 32 bits, in memory that is never touched; and layers that are hostile. */
#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "rvf/contents.h"
#include "rvf/elf.h"
#include "rvf/erofs.h"
#include "supply/vet/changes.h"
#include "support/file.h"
#include "tests/harness.h"
#include "tests/rvf/fixture.h"

#define MODEL_SIZE (5 * GIB + 5)

static struct error error;

static void add_file(struct tree *tree, const char *path, const char *text)
{
    struct tree_node *node = tree_new_node(tree, S_IFREG | 0644);
    buffer_put_string(&node->content, text);
    assert_ok(tree_place(tree, path, node, &error), &error);
}

static uint8_t *sparse_memory(size_t length)
{
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

/* `container` must outlive `contents`. */
static bool read_layer(struct contents *contents, struct container *container, struct span layer)
{
    struct payload root = {.role = PAYLOAD_ROOT, .length = layer.length};
    *container = (struct container){
        .path = "layer", .image.bytes = layer, .manifest = {.payloads = &root, .payload_count = 1}};
    bool is_read = contents_add(contents, container, &error);
    container->manifest = (struct manifest){0};
    return is_read;
}

static void a_layer_places_files_beyond_four_gib(void **state)
{
    (void)state;
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    add_file(&tree, "/model", "");
    add_file(&tree, "/notes", "after");
    tree_child(tree.root, "model")->on_disk =
        host_file_new("unread", &(struct stat){.st_size = MODEL_SIZE});
    AUTO_EROFS_DRAFT struct erofs_draft draft = {0};
    assert_ok(erofs_draft(&draft, &tree, &error), &error);
    assert_int_equal(draft.length, draft.head.length + 5 * GIB + 2 * EROFS_BLOCK);

    uint8_t *layer = sparse_memory(draft.length);
    memcpy(layer, draft.head.data, draft.head.length);
    AUTO_CONTENTS struct contents contents = {0};
    struct container container;
    assert_ok(read_layer(&contents, &container, span_of(layer, draft.length)), &error);
    const struct tree_node *root = contents.tree.root;
    assert_int_equal(contents_file(&contents, tree_child(root, "model"))->bytes.length, MODEL_SIZE);
    assert_ptr_equal(contents_file(&contents, tree_child(root, "notes"))->bytes.data,
                     &layer[draft.length - EROFS_BLOCK]);
    munmap(layer, draft.length);
}

static void a_segment_may_be_longer_than_four_gib(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer header = {0};
    AUTO_BUFFER struct buffer trailer = {0};
    struct segment_outline outline = {.type = SEGMENT_VEC, .id = 1, .length = MODEL_SIZE};
    segment_put_frame(&header, &trailer, &outline, NULL);
    size_t length = header.length + MODEL_SIZE + trailer.length;
    uint8_t *file = sparse_memory(length);
    memcpy(file, header.data, header.length);
    struct reader reader = reader_of(span_of(file, length));
    struct segment segment;
    assert_ok(segment_take(&reader, 0, &segment, &error), &error);
    assert_true(segment.is_plain && reader_done(&reader));
    assert_int_equal(segment.payload.length, MODEL_SIZE);
    munmap(file, length);
}

static void shake_is_the_same_however_it_is_fed(void **state)
{
    (void)state;
    uint8_t bytes[1000];
    uint8_t whole[SEGMENT_HASH_SIZE];
    uint8_t pieced[SEGMENT_HASH_SIZE];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)harness_random(&seed);
    digest_shake256(span_of(bytes, sizeof bytes), whole, sizeof whole);
    for (size_t step = 1; step <= 2 * SHAKE_RATE + 1; step++) {
        struct shaker shaker = {0};
        for (size_t at = 0; at < sizeof bytes; at += step)
            shaker_add(&shaker, span_of(&bytes[at], size_min(step, sizeof bytes - at)));
        shaker_finish(&shaker, pieced, sizeof pieced);
        assert_memory_equal(whole, pieced, sizeof whole);
    }
}

static void a_file_that_changes_before_it_is_packed_is_refused(void **state)
{
    (void)state;
    const char *path = harness_path("%s/model", harness_scratch());
    struct stat status;
    harness_write(path, "first");
    assert_int_equal(stat(path, &status), 0);
    AUTO_FREE struct host_file *file = host_file_new(path, &status);
    AUTO_BUFFER struct buffer out = {0};
    assert_ok(host_file_pour(file, fixture_sink(&out), &error), &error);
    assert_string_equal(buffer_string(&out), "first");
    harness_write(path, "and second");
    assert_false(host_file_pour(file, fixture_sink(&out), &error));
    assert_contains(error.text, "changed while it was packed");
}

static void a_damaged_layer_is_refused_or_read_within_its_bounds(void **state)
{
    (void)state;
    enum {
        METADATA_START = 1024,
        METADATA_LENGTH = 640,
        ROUNDS = 20000
    };
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    add_file(&tree, "/a/b/one", "1");
    add_file(&tree, "/a/two", "2");
    tree_link(tree.root, "link", tree_new_symlink(&tree, "a/b"));
    tree_set_attribute(tree_child(tree.root, "a"), "user.note", span_of_string("x"));
    AUTO_BUFFER struct buffer layer = {0};
    AUTO_BUFFER struct buffer signs = {0};
    assert_ok(fixture_layer(&layer, &tree, &error), &error);
    uint64_t seed = 1;
    for (size_t round = 0; round < ROUNDS; round++) {
        uint8_t *byte = &layer.data[METADATA_START + harness_random(&seed) % METADATA_LENGTH];
        uint8_t was = *byte;
        *byte = (uint8_t)harness_random(&seed);
        AUTO_CONTENTS struct contents contents = {0};
        struct container container;
        if (!read_layer(&contents, &container, buffer_span(&layer)) &&
            !strstr(buffer_string(&signs), error.text))
            buffer_put_string(&signs, error.text);
        for (size_t i = 0; i < contents.file_count; i++) {
            struct span bytes = contents.files[i].bytes;
            assert_true(bytes.length == 0 ||
                        (bytes.data >= layer.data &&
                         bytes.data + bytes.length <= &layer.data[layer.length]));
        }
        *byte = was;
    }
    assert_contains(buffer_string(&signs), "a folder is in two places");
    assert_contains(buffer_string(&signs), "names are out of order");
    assert_contains(buffer_string(&signs), "an inode is damaged");
}

static void assert_layer_refused(const struct tree *tree, const char *sign)
{
    AUTO_BUFFER struct buffer layer = {0};
    AUTO_CONTENTS struct contents contents = {0};
    struct container container;
    assert_ok(fixture_layer(&layer, tree, &error), &error);
    assert_false(read_layer(&contents, &container, buffer_span(&layer)));
    assert_contains(error.text, sign);
}

static void a_small_layer_with_a_huge_listing_is_refused(void **state)
{
    (void)state;
    char name[NAME_MAX + 1] = "";
    memset(name, 'n', NAME_MAX);
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    struct tree_node *folder = tree.root;
    for (int depth = 0; depth < 500; depth++)
        folder = tree_make_folders(&tree, folder, name, &error);
    struct tree_node *file = tree_new_node(&tree, S_IFREG);
    for (int i = 0; i < 2500; i++) {
        snprintf(name, sizeof name, "user.%04d", i);
        tree_link(folder, name, file);
    }
    assert_layer_refused(&tree, "a list of its files would pass");
    for (size_t i = 0; i < 300; i++)
        tree_set_attribute(file, folder->entries[i].name, span_of_string("x"));
    assert_layer_refused(&tree, "more than 256 extended attributes");
}

static void a_payload_makes_no_deep_folders(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer source = {0};
    for (int depth = 0; depth < 1000; depth++)
        buffer_put_string(&source, "a/");
    buffer_put_string(&source, "file");
    struct payload file = {.role = PAYLOAD_FILE, .source = buffer_string(&source)};
    struct container container = {.path = "deep",
                                  .image.bytes = span_of_string(""),
                                  .manifest = {.payloads = &file, .payload_count = 1}};
    AUTO_CONTENTS struct contents contents = {0};
    assert_false(contents_add(&contents, &container, &error));
    assert_contains(error.text, "nest more than");

    AUTO_CONTENTS struct contents linked = {0};
    tree_start(&linked.tree);
    tree_link(linked.tree.root, "agent", tree_new_symlink(&linked.tree, file.source));
    file.source = "file";
    assert_false(contents_add(&linked, &container, &error));
    assert_contains(error.text, "in the way of /agent/file");
}

static void a_policy_too_long_to_run_is_not_compared(void **state)
{
    (void)state;
    struct payload policy = {.role = PAYLOAD_POLICY, .length = 2 * MIB};
    uint8_t *text = sparse_memory(policy.length);
    struct container container = {.path = "long",
                                  .image.bytes = span_of(text, policy.length),
                                  .manifest = {.payloads = &policy, .payload_count = 1}};
    assert_null(changes_of_policy(&container, &container, &error));
    assert_contains(error.text, "a policy of more than");
    munmap(text, policy.length);
}

static bool reads_elf(size_t header_count, size_t tag_count, size_t name_length)
{
    size_t tags_at = sizeof(Elf64_Ehdr) + header_count * sizeof(Elf64_Phdr);
    size_t name_at = tags_at + tag_count * sizeof(Elf64_Dyn);
    size_t size = name_at + name_length + 1;
    AUTO_FREE uint8_t *file = memory_new(size, 1);
    Elf64_Ehdr head = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                       .e_machine = EM_X86_64,
                       .e_phoff = sizeof head,
                       .e_phentsize = sizeof(Elf64_Phdr),
                       .e_phnum = (uint16_t)header_count};
    Elf64_Phdr headers[] = {
        {.p_type = PT_LOAD, .p_filesz = size},
        {.p_type = PT_DYNAMIC, .p_offset = tags_at, .p_filesz = name_at - tags_at}};
    memcpy(file, &head, sizeof head);
    memcpy(&file[sizeof head], headers, sizeof headers);
    for (size_t i = 0; i < tag_count; i++) {
        Elf64_Dyn tag = {i ? DT_NEEDED : DT_STRTAB, {i ? 0 : name_at}};
        memcpy(&file[tags_at + i * sizeof tag], &tag, sizeof tag);
    }
    memset(&file[name_at], 'x', name_length);
    AUTO_ELF_NEEDS struct elf_needs needs = {0};
    return elf_read_needs(span_of(file, size), &needs);
}

static void an_elf_file_that_would_take_long_to_read_is_malformed(void **state)
{
    (void)state;
    assert_true(reads_elf(100, 1000, 1000));
    assert_false(reads_elf(1000, 1000, 1000));
    assert_false(reads_elf(100, 10000, 1000));
    assert_false(reads_elf(100, 1000, 100000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_places_files_beyond_four_gib),
        cmocka_unit_test(a_segment_may_be_longer_than_four_gib),
        cmocka_unit_test(shake_is_the_same_however_it_is_fed),
        cmocka_unit_test(a_file_that_changes_before_it_is_packed_is_refused),
        cmocka_unit_test(a_small_layer_with_a_huge_listing_is_refused),
        cmocka_unit_test(a_payload_makes_no_deep_folders),
        cmocka_unit_test(a_policy_too_long_to_run_is_not_compared),
        cmocka_unit_test(an_elf_file_that_would_take_long_to_read_is_malformed),
        cmocka_unit_test(a_damaged_layer_is_refused_or_read_within_its_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
