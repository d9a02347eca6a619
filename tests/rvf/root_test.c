/* The parts of a root layer that no folder of the host can exercise. erofs-utils is the judge. */
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "rvf/elf.h"
#include "rvf/erofs.h"
#include "rvf/library.h"
#include "support/file.h"
#include "tests/harness.h"
#include "tests/rvf/fixture.h"

static struct error error;

static struct tree_node *add_file(struct tree *tree, const char *path, const char *text)
{
    struct tree_node *node = tree_new_node(tree, S_IFREG | 0644);
    buffer_put_string(&node->content, text);
    assert_ok(tree_place(tree, path, node, &error), &error);
    return node;
}

static void assert_prints(const char *command, const char *expected)
{
    FILE *pipe = popen(command, "r");
    AUTO_BUFFER struct buffer output = {0};
    assert_ok(file_read_fd(fileno(pipe), command, MIB, &output, &error), &error);
    assert_int_equal(pclose(pipe), 0);
    assert_contains(buffer_string(&output), expected);
}

static void no_path_leads_out_of_a_tree(void **state)
{
    (void)state;
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    tree_link(tree.root, "up", tree_new_symlink(&tree, "../../etc"));
    tree_link(tree.root, "loop", tree_new_symlink(&tree, "/loop"));
    struct tree_node *file = add_file(&tree, "/up/passwd", "");
    assert_ptr_equal(tree_child(tree_child(tree.root, "etc"), "passwd"), file);
    assert_null(tree_find(&tree, tree.root, "loop"));
    assert_false(tree_place(&tree, "/loop/x", file, &error));
    assert_false(tree_place(&tree, "/etc/passwd/x", file, &error));
    assert_false(tree_place(&tree, "/etc", file, &error));
    assert_false(tree_place(&tree, "/etc/..", file, &error));
}

static void owners_links_and_attributes_reach_the_image(void **state)
{
    (void)state;
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    struct tree_node *owned = add_file(&tree, "/home/owned", "mine");
    owned->owner = 100000;
    owned->group = 42;
    tree_set_attribute(owned, "user.colour", span_of_string("first"));
    tree_set_attribute(owned, "user.colour", span_of_string("green"));
    tree_link(tree.root, "again", owned);
    /* The target lies after the attribute, so it is found only if their size is right. */
    struct tree_node *link = tree_new_symlink(&tree, "home/owned");
    tree_set_attribute(link, "security.selinux", span_of_string("label"));
    tree_link(tree.root, "link", link);

    AUTO_BUFFER struct buffer image = {0};
    assert_ok(fixture_layer(&image, &tree, &error), &error);
    static const char entry[] = "\x06\x01\x05\x00"
                                "colourgreen";
    assert_non_null(memmem(image.data, image.length, entry, sizeof entry));
    const char *folder = harness_scratch();
    const char *path = harness_path("%s/image", folder);
    assert_ok(file_publish(path, buffer_span(&image), 0600, FILE_KEEP_EXISTING, &error), &error);
    assert_prints(harness_path("cd %s && fsck.erofs --extract=out image && cat out/link", folder),
                  "mine");
    const char *dump = harness_path("TZ=UTC dump.erofs --path=/again %s", path);
    assert_prints(dump, "Uid: 100000   Gid: 42");
    assert_prints(dump, "Links: 2   Layout: 0");
    assert_prints(dump, "Xattr size: 28");
    assert_prints(dump, "2000-01-01 00:00:00");
}

static void a_device_number_is_packed_as_linux_does(void **state)
{
    (void)state;
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    struct tree_node *device = tree_new_node(&tree, S_IFCHR | 0600);
    device->device = makedev(0x123, 0x45678);
    tree_link(tree.root, "device", device);
    AUTO_BUFFER struct buffer image = {0};
    assert_ok(fixture_layer(&image, &tree, &error), &error);
    assert_non_null(memmem(image.data, image.length, "\x78\x23\x61\x45", 4));
}

static void an_attribute_that_erofs_cannot_name_is_an_error(void **state)
{
    (void)state;
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    tree_set_attribute(tree.root, "com.apple.quarantine", span_of_string("1"));
    AUTO_BUFFER struct buffer image = {0};
    assert_false(fixture_layer(&image, &tree, &error));
    assert_contains(error.text, "com.apple.quarantine");
}

static void a_file_lies_on_its_own_zero_padded_pages(void **state)
{
    (void)state;
    AUTO_TREE struct tree tree = {0};
    tree_start(&tree);
    add_file(&tree, "/b", "second");
    add_file(&tree, "/a", "first");
    AUTO_BUFFER struct buffer image = {0};
    assert_ok(fixture_layer(&image, &tree, &error), &error);
    static const char expected[2][EROFS_BLOCK] = {"first", "second"};
    assert_int_equal(image.length, EROFS_BLOCK + sizeof expected);
    assert_memory_equal(&image.data[EROFS_BLOCK], expected, sizeof expected);
}

static void the_loaders_configuration_is_read_with_its_includes(void **state)
{
    (void)state;
    const char *folder = harness_scratch();
    const char *path = harness_path("%s/ld.so.conf", folder);
    harness_write(path, "/first # a comment\n\ninclude *.d\n# /not\n  /last\n");
    harness_write(harness_path("%s/b.d", folder), "/b\n");
    harness_write(harness_path("%s/a.d", folder), "/a\ninclude missing\n");
    AUTO_BUFFER struct buffer search_path = {0};
    library_path_configured(&search_path, path);
    assert_string_equal(buffer_string(&search_path), "/first:/a:/b:/last:");
}

static void a_damaged_elf_file_yields_only_its_own_bytes(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = {0};
    assert_ok(file_read("/bin/sh", 16 * MIB, &file, &error), &error);
    size_t refused = 0;
    for (size_t i = 0; i < KIB; i++) {
        file.data[i] ^= 0xff;
        AUTO_ELF_NEEDS struct elf_needs needs = {0};
        refused += !elf_read_needs(buffer_span(&file), &needs);
        for (size_t j = 0; j < needs.libraries.count; j++) {
            const char *name = needs.libraries.items[j];
            assert_in_range((uintptr_t)&name[strlen(name)] - (uintptr_t)file.data, 0,
                            file.length - 1);
        }
        file.data[i] ^= 0xff;
    }
    assert_in_range(refused, 1, KIB - 1);
}

static void deferring_the_order_changes_no_result(void **state)
{
    (void)state;
    struct tree trees[2] = {0};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        tree_start(&trees[i]);
    tree_defer_order(&trees[1]);
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        char name[sizeof "4294967295"];
        snprintf(name, sizeof name, "%u", (unsigned)(harness_random(&seed) % 3000));
        bool removes = harness_random(&seed) % 4 == 0;
        assert_int_equal(!tree_entry(trees[0].root, name), !tree_entry(trees[1].root, name));
        for (size_t i = 0; i < COUNT_OF(trees); i++) {
            struct tree_entry *entry = tree_entry(trees[i].root, name);
            if (!removes)
                tree_link(trees[i].root, name, tree_new_node(&trees[i], S_IFREG));
            else if (entry)
                tree_unlink(trees[i].root, entry);
        }
    }
    assert_true(trees[1].root->late_count > 0);
    tree_restore_order(&trees[1]);
    assert_int_equal(trees[0].root->entry_count, trees[1].root->entry_count);
    for (size_t at = 0; at < trees[0].root->entry_count; at++)
        assert_int_equal(trees[0].root->entries[at].node->number,
                         trees[1].root->entries[at].node->number);
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        tree_release(&trees[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_path_leads_out_of_a_tree),
        cmocka_unit_test(owners_links_and_attributes_reach_the_image),
        cmocka_unit_test(a_device_number_is_packed_as_linux_does),
        cmocka_unit_test(an_attribute_that_erofs_cannot_name_is_an_error),
        cmocka_unit_test(a_file_lies_on_its_own_zero_padded_pages),
        cmocka_unit_test(the_loaders_configuration_is_read_with_its_includes),
        cmocka_unit_test(a_damaged_elf_file_yields_only_its_own_bytes),
        cmocka_unit_test(deferring_the_order_changes_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
