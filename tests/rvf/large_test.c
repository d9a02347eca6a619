/* Sizes past 32 bits, in memory that is never touched; and layers that are hostile. */
#include <sys/mman.h>

#include "rvf/contents.h"
#include "rvf/erofs.h"
#include "support/file.h"
#include "tests/harness.h"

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
    assert_ok(host_file_pour(file, sink_of_buffer(&out), &error), &error);
    assert_string_equal(buffer_string(&out), "first");
    harness_write(path, "and second");
    assert_false(host_file_pour(file, sink_of_buffer(&out), &error));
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
    assert_ok(erofs_write(&layer, &tree, &error), &error);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_places_files_beyond_four_gib),
        cmocka_unit_test(a_segment_may_be_longer_than_four_gib),
        cmocka_unit_test(shake_is_the_same_however_it_is_fed),
        cmocka_unit_test(a_file_that_changes_before_it_is_packed_is_refused),
        cmocka_unit_test(a_damaged_layer_is_refused_or_read_within_its_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
