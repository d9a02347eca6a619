/* Merkle proofs, and tiled logs that grow in uneven steps. */
#include <stdio.h>
#include <unistd.h>

#include "attest/tlog/appender.h"
#include "attest/tlog/proof_file.h"
#include "support/file.h"
#include "tests/harness.h"

#define ORIGIN "example.com/log"
#define SMALL 40

static struct signing_key key;

static struct span entry_at(uint64_t index)
{
    static char text[32];
    snprintf(text, sizeof text, "entry %llu", (unsigned long long)index);
    return span_of_string(text);
}

static struct checkpoint head_at(uint64_t size)
{
    struct merkle tree = {0};
    while (tree.size < size)
        merkle_add(&tree, entry_at(tree.size));
    return (struct checkpoint){size, merkle_root(&tree)};
}

static struct checkpoint grow(const char *folder, struct checkpoint head, uint64_t size)
{
    struct error error;
    AUTO_APPENDER struct appender appender = {0};
    AUTO_BUFFER struct buffer note = {0};
    key_generate(&key);
    assert_ok(appender_open(&appender, folder, &head, &error), &error);
    for (uint64_t i = head.size; i < size; i++)
        assert_ok(appender_add(&appender, entry_at(i), &error), &error);
    assert_ok(appender_commit(&appender, ORIGIN, &key, &note, &error), &error);
    assert_ok(checkpoint_verify(buffer_span(&note), ORIGIN, &key.public_key, &head, &error),
              &error);
    return head;
}

static bool expect_entry(void *count, uint64_t index, struct span entry, struct error *error)
{
    (void)error;
    assert_int_equal(index, (*(uint64_t *)count)++);
    assert_true(span_equal(entry, entry_at(index)));
    return true;
}

static void tiles_are_named_as_the_specification_says(void **state)
{
    (void)state;
    AUTO_FREE char *full = tile_name(0, 1234067, TILE_WIDTH);
    AUTO_FREE char *partial = tile_name(TILE_ENTRIES, 5, 17);
    assert_string_equal(full, "tile/0/x001/x234/067");
    assert_string_equal(partial, "tile/entries/005.p/17");
}

static void every_earlier_head_stays_readable_as_a_log_grows(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {0, 1, 255, 256, 257, 600};
    const char *folder = harness_scratch();
    struct checkpoint head = appender_empty_head();
    struct error error;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        head = grow(folder, head, sizes[i]);
    assert_int_equal(access(harness_path("%s/tile/0/000.p", folder), F_OK), -1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct checkpoint old = head_at(sizes[i]);
        struct tiles tiles = tiles_in(folder, &head);
        assert_ok(tiles_check_extends(&tiles, &old, &error), &error);
        uint64_t count = 0;
        tiles = tiles_in(folder, &old);
        assert_ok(tiles_each_entry(&tiles, expect_entry, &count, &error), &error);
        assert_int_equal(count, sizes[i]);
    }
}

static bool compute_subtree(struct merkle_store *store, uint64_t first, unsigned height,
                            struct digest *root, struct error *error)
{
    (void)store, (void)error;
    struct merkle tree = {0};
    while (tree.size < UINT64_C(1) << height)
        merkle_add(&tree, entry_at(first + tree.size));
    *root = merkle_root(&tree);
    return true;
}

static void a_proof_holds_for_its_own_place_and_with_no_hash_changed(void **state)
{
    (void)state;
    struct merkle_store store = {compute_subtree};
    struct error error;
    for (uint64_t size = 1; size <= SMALL; size++) {
        struct checkpoint head = head_at(size);
        for (uint64_t at = 0; at < size; at++) {
            struct checkpoint old = head_at(at + 1);
            struct merkle_proof in = {0};
            struct merkle_proof since = {0};
            assert_ok(merkle_prove_inclusion(&store, at, size, &in, &error), &error);
            assert_ok(merkle_prove_consistency(&store, old.size, size, &since, &error), &error);
            assert_true(merkle_includes(size, &head.root, at, entry_at(at), &in));
            assert_false(merkle_includes(size, &head.root, at + 1, entry_at(at), &in));
            assert_false(merkle_includes(size, &head.root, at, entry_at(at + 1), &in));
            assert_true(merkle_extends(size, &head.root, old.size, &old.root, &since));
            assert_false(merkle_extends(size, &head.root, at, &old.root, &since));
            for (size_t i = 0; i < since.count; i++) {
                since.hashes[i].bytes[0] ^= 1;
                assert_false(merkle_extends(size, &head.root, old.size, &old.root, &since));
                since.hashes[i].bytes[0] ^= 1;
            }
            old.root.bytes[0] ^= 1;
            assert_false(merkle_extends(size, &head.root, old.size, &old.root, &since));
        }
    }
    struct digest root = head_at(1).root;
    assert_false(merkle_extends(UINT64_MAX, &root, 3, &root, &(struct merkle_proof){.count = 65}));
}

static void a_log_with_a_changed_edge_is_not_extended(void **state)
{
    (void)state;
    static const char *const files[] = {"tile/0/000.p/3", "tile/entries/000.p/3"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *folder = harness_scratch();
        const char *path = harness_path("%s/%s", folder, files[i]);
        struct checkpoint head = grow(folder, appender_empty_head(), 3);
        struct error error;
        AUTO_BUFFER struct buffer tile = {0};
        assert_ok(file_read(path, MIB, &tile, &error), &error);
        tile.data[tile.length - 1] ^= 1;
        assert_ok(file_replace_unsynced(path, buffer_span(&tile), 0644, &error), &error);
        AUTO_APPENDER struct appender appender = {0};
        assert_false(appender_open(&appender, folder, &head, &error));
        assert_contains(error.text, "not those that its checkpoint covers");
    }
}

static void a_proof_that_is_cut_or_too_long_is_refused(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer endless = {0};
    buffer_put_string(&endless, "old 1\n");
    for (int i = 0; i <= MERKLE_MAX_PROOF; i++)
        buffer_put_string(&endless, "CsUYapGGPo4dkMgIAUqom/Xajj7h2fB2MPA3j2jxq2I=\n");
    buffer_put_string(&endless, "\n");
    const char *texts[] = {"old 1\n", "old x\n\n", "c2sp.org/tlog-proof@v1\nindex 0\n\n",
                           buffer_string(&endless)};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct error error;
        AUTO_PROOF_FILE struct proof_file file = {0};
        assert_false(proof_file_parse(span_of_string(texts[i]), &file, &error));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_are_named_as_the_specification_says),
        cmocka_unit_test(every_earlier_head_stays_readable_as_a_log_grows),
        cmocka_unit_test(a_proof_holds_for_its_own_place_and_with_no_hash_changed),
        cmocka_unit_test(a_log_with_a_changed_edge_is_not_extended),
        cmocka_unit_test(a_proof_that_is_cut_or_too_long_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
