/* Layers that no builder would write: any entry over any other, and damaged headers. */
#include <stdio.h>
#include <sys/stat.h>
#include <tar.h>

#include "rvf/erofs.h"
#include "rvf/oci/merge.h"
#include "support/file.h"
#include "tests/harness.h"
#include "tests/rvf/fixture.h"

#define ROUNDS 300
#define LAYERS 3
#define ENTRIES 3
#define TAR_BLOCK 512

/* Where ustar's fields start. */
enum {
    MODE_AT = 100,
    SIZE_AT = 124,
    CHECKSUM_AT = 148,
    TYPE_AT = 156,
    TARGET_AT = 157,
    MAGIC_AT = 257,
};

#define PICK(seed, array) (array)[harness_random(seed) % COUNT_OF(array)]

static struct error error;

static void put_entry(struct buffer *tar, uint64_t *seed)
{
    static const char *const paths[] = {"a",
                                        "b",
                                        "c/a",
                                        "/a/b",
                                        "./b/a/c",
                                        ".wh.a",
                                        "c/.wh.a",
                                        "b/.wh..wh..opq",
                                        ".wh..wh..opq",
                                        ".wh.c/a"};
    static const char *const targets[] = {"a", "b", "c", "/", "../..", "c/a", ".wh.a"};
    static const char types[] = {REGTYPE, REGTYPE, DIRTYPE, DIRTYPE, DIRTYPE,
                                 SYMTYPE, SYMTYPE, LNKTYPE, CHRTYPE};
    char header[TAR_BLOCK] = "";
    header[TYPE_AT] = PICK(seed, types);
    unsigned size = header[TYPE_AT] == REGTYPE ? harness_random(seed) % (2 * TAR_BLOCK) : 0;
    sprintf(header, "%s", PICK(seed, paths));
    sprintf(&header[MODE_AT], "%o", 0755);
    sprintf(&header[SIZE_AT], "%o", size);
    sprintf(&header[TARGET_AT], "%s", PICK(seed, targets));
    memcpy(&header[MAGIC_AT], TMAGIC "\0" TVERSION, TMAGLEN + TVERSLEN);
    if (harness_random(seed) % 8 == 0)
        header[harness_random(seed) % TAR_BLOCK] = (char)harness_random(seed);

    memset(&header[CHECKSUM_AT], ' ', TYPE_AT - CHECKSUM_AT);
    unsigned checksum = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++)
        checksum += (uint8_t)header[i];
    sprintf(&header[CHECKSUM_AT], "%06o", checksum);
    buffer_put(tar, span_of(header, TAR_BLOCK));
    buffer_put_zeros(tar, align_up(size, TAR_BLOCK));
}

static void write_image(const char *folder, uint64_t *seed)
{
    AUTO_BUFFER struct buffer config = {0};
    buffer_put_string(&config, "{\"os\": \"linux\", \"architecture\": \"amd64\","
                               " \"rootfs\": {\"type\": \"layers\", \"diff_ids\": [");
    for (int layer = 0; layer < LAYERS; layer++) {
        AUTO_BUFFER struct buffer tar = {0};
        for (int i = 0; i < ENTRIES; i++)
            put_entry(&tar, seed);
        const char *path = harness_path("%s/%d", folder, layer);
        assert_ok(file_replace_unsynced(path, buffer_span(&tar), 0600, &error), &error);
        struct digest diff_id = digest_of(buffer_span(&tar));
        buffer_put_format(&config, "%s\"%s\"", layer ? "," : "", digest_name(&diff_id).text);
    }
    buffer_put_string(&config, "]}}");
    const char *path = harness_path("%s/config", folder);
    assert_ok(file_replace_unsynced(path, buffer_span(&config), 0600, &error), &error);
}

static void assert_is_sound(const struct tree_node *folder)
{
    for (size_t i = 0; i < folder->entry_count; i++) {
        const struct tree_entry *entry = &folder->entries[i];
        assert_true(tree_is_name(entry->name));
        assert_false(span_starts_with(span_of_string(entry->name), ".wh."));
        assert_ptr_equal(tree_entry(folder, entry->name), entry);
        assert_ptr_equal(entry->node->parent, S_ISDIR(entry->node->mode) ? folder : NULL);
        assert_is_sound(entry->node);
    }
}

static void any_layers_give_a_sound_tree_or_an_error(void **state)
{
    (void)state;
    const char *folder = harness_scratch();
    harness_write(harness_path("%s/manifest.json", folder),
                  "[{\"Config\": \"config\", \"Layers\": [\"0\", \"1\", \"2\"]}]");
    uint64_t seed = 1;
    size_t merged = 0;
    for (int round = 0; round < ROUNDS; round++) {
        write_image(folder, &seed);
        AUTO_OCI_IMAGE struct oci_image image = OCI_IMAGE_EMPTY;
        AUTO_GATHERER struct gatherer gatherer = {0};
        AUTO_JSON cJSON *warnings = json_new_array();
        gather_start(&gatherer, &(struct exclusions){.warnings = warnings});
        assert_ok(oci_open(&image, folder, &error), &error);
        if (!merge_layers(&gatherer, &image, &error)) {
            assert_int_equal(error.kind, ERROR_IO);
            continue;
        }
        merged++;
        assert_is_sound(gatherer.tree.root);
        AUTO_BUFFER struct buffer root = {0};
        assert_ok(fixture_layer(&root, &gatherer.tree, &error), &error);
    }
    assert_in_range(merged, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layers_give_a_sound_tree_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
