/* The guest's EROFS reader, on what mkfs.erofs makes and on damaged copies of that. */
#include <stdio.h>
#include <stdlib.h>

#include "guest/micro/fs/erofs.h"
#include "guest/micro/lib/base.h"
#include "tests/micro/host.h"

#define FILE_COUNT 300
#define SIZE_STEP 37
#define MAX_IMAGE (4 * MIB)
#define MAX_DEPTH 3
#define DAMAGE_ROUNDS 1500
#define SUPERBLOCK_AT 1024

struct image {
    uint8_t *bytes;
    size_t length;
};

/* A folder "d" of files named by number. File N holds N * SIZE_STEP spaces, or one if N is 0. */
static struct image make_image(const char *options)
{
    char command[512];

    snprintf(command, sizeof command,
             "set -e; cd \"$(mktemp -d)\"; mkdir -p r/d; ln -s d r/link; n=0;"
             "while [ $n -lt %d ]; do printf \"%%$((n * %d))s\" ' ' >r/d/$n; n=$((n + 1)); done;"
             "mkfs.erofs --quiet %s image r; cat image; rm -r \"$PWD\"",
             FILE_COUNT, SIZE_STEP, options);
    FILE *output = popen(command, "r");
    struct image image = {malloc(MAX_IMAGE), 0};
    image.length = fread(image.bytes, 1, MAX_IMAGE, output);
    assert_int_equal(pclose(output), 0);
    assert_in_range(image.length, PAGE_BYTES, MAX_IMAGE - 1);
    return image;
}

static int find(const struct erofs *erofs, const struct erofs_inode *folder, const char *name,
                struct erofs_inode *inode)
{
    uint64_t id = 0;
    int error = erofs_lookup(&folder->content, name, &id);

    return error ? error : erofs_read_inode(erofs, id, inode);
}

static size_t count_spaces(const struct extent *content)
{
    const uint8_t *bytes;
    size_t count = 0;

    for (size_t index = 0, length; (length = extent_page(content, index, &bytes)); index++) {
        for (size_t i = 0; i < length; i++)
            count += bytes[i] == ' ';
    }
    return count;
}

static void check_image(const char *options)
{
    struct image image = make_image(options);
    struct erofs erofs;
    struct erofs_inode root = {0}, folder = {0}, file = {0};
    struct erofs_cursor cursor = {0};
    struct erofs_name name;
    size_t listed = 0;

    assert_int_equal(erofs_open(&erofs, image.bytes, image.length), 0);
    assert_int_equal(erofs_read_inode(&erofs, erofs.root, &root), 0);
    assert_int_equal(find(&erofs, &root, "link", &file), 0);
    assert_true(S_ISLNK(file.mode) && file.content.length == 1 && *file.content.tail == 'd');
    assert_int_equal(find(&erofs, &root, "d", &folder), 0);
    assert_true(folder.content.length > PAGE_BYTES);
    for (size_t number = 0; number < FILE_COUNT; number++) {
        snprintf(name.text, sizeof name.text, "%zu", number);
        assert_int_equal(find(&erofs, &folder, name.text, &file), 0);
        assert_int_equal(count_spaces(&file.content), max_of(number * SIZE_STEP, 1));
        snprintf(name.text, sizeof name.text, "%zux", number);
        assert_int_equal(find(&erofs, &folder, name.text, &file), -ENOENT);
    }
    while (erofs_next(&folder.content, &cursor, &name) == 0)
        listed++;
    assert_int_equal(listed, FILE_COUNT + 2);
    free(image.bytes);
}

static void reads_each_form_that_mkfs_makes(void **state)
{
    (void)state;
    check_image("-Eforce-inode-compact");
    check_image("-Eforce-inode-extended");
    check_image("-Enoinline_data");
}

static void assert_within(const struct erofs *erofs, const struct extent *content, uint64_t index)
{
    const uint8_t *bytes;
    size_t length = extent_page(content, index, &bytes);

    assert_true(length == 0 ||
                (bytes >= erofs->bytes && bytes + length <= erofs->bytes + erofs->length));
}

/* Returns how many inodes and folders were refused. */
static size_t explore(const struct erofs *erofs, uint64_t id, int depth)
{
    struct erofs_inode inode;
    struct erofs_cursor cursor = {0};
    struct erofs_name name;
    size_t refused = 0;
    int error;

    if (erofs_read_inode(erofs, id, &inode) != 0)
        return 1;
    assert_within(erofs, &inode.content, 0);
    assert_within(erofs, &inode.content, inode.content.length / PAGE_BYTES - 1);
    assert_within(erofs, &inode.content, inode.content.length / PAGE_BYTES);
    if (!S_ISDIR(inode.mode) || depth == MAX_DEPTH)
        return 0;
    refused += erofs_lookup(&inode.content, "150", &id) == -EUCLEAN;
    while ((error = erofs_next(&inode.content, &cursor, &name)) == 0) {
        assert_true(name.text[0] && !strchr(name.text, '/'));
        if (name.text[0] != '.')
            refused += explore(erofs, name.id, depth + 1);
    }
    return refused + (error != -ENOENT);
}

static void a_damaged_image_leads_nowhere_outside_itself(void **state)
{
    (void)state;
    struct image image = make_image("-Enoinline_data -T0");
    struct erofs erofs;
    uint64_t seed = 1;
    size_t refused = 0;

    assert_int_equal(erofs_open(&erofs, image.bytes, image.length), 0);
    assert_int_equal(explore(&erofs, erofs.root, 0), 0);
    for (int round = 0; round < DAMAGE_ROUNDS; round++) {
        /* With no data inline, the inodes and folders are all near the start. */
        uint8_t *byte = image.bytes + SUPERBLOCK_AT + harness_random(&seed) % (5 * PAGE_BYTES);
        uint8_t old = *byte;
        size_t length = round % 10 ? image.length : harness_random(&seed) % image.length;

        *byte = (uint8_t)harness_random(&seed);
        refused += erofs_open(&erofs, image.bytes, length) || explore(&erofs, erofs.root, 0);
        *byte = old;
    }
    assert_true(refused > DAMAGE_ROUNDS / 10);
    free(image.bytes);
}

static void other_images_are_refused(void **state)
{
    (void)state;
    static uint8_t zeros[PAGE_BYTES] __attribute__((aligned(8)));
    struct image image = make_image("--chunksize=4096");
    struct erofs erofs;

    assert_int_equal(erofs_open(&erofs, zeros, sizeof zeros), -EINVAL);
    assert_int_equal(erofs_open(&erofs, image.bytes, SUPERBLOCK_AT + 8), -EINVAL);
    assert_int_equal(erofs_open(&erofs, image.bytes, image.length), 0);
    assert_int_equal(explore(&erofs, erofs.root, 0), FILE_COUNT);
    free(image.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_form_that_mkfs_makes),
        cmocka_unit_test(a_damaged_image_leads_nowhere_outside_itself),
        cmocka_unit_test(other_images_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
