#include "crypto/merkle.h"

#include "support/text.h"
#include "tests/harness.h"

/* The leaves that Certificate Transparency's implementations share as a test. */
static void the_root_is_the_known_one(void **state)
{
    (void)state;
    static const char *const leaves[] = {
        "",
        "00",
        "10",
        "2021",
        "3031",
        "40414243",
        "5051525354555657",
        "606162636465666768696a6b6c6d6e6f",
    };
    struct merkle tree = {0};
    struct digest root = merkle_root(&tree);
    assert_string_equal(digest_hex(&root).text,
                        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    for (size_t i = 0; i < COUNT_OF(leaves); i++) {
        uint8_t leaf[16];
        struct span hex = span_of_string(leaves[i]);
        assert_true(text_from_hex(hex, leaf, hex.length / 2));
        merkle_add(&tree, span_of(leaf, hex.length / 2));
    }
    root = merkle_root(&tree);
    assert_string_equal(digest_hex(&root).text,
                        "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328");
}

/* RFC 9162's recursive definition, over the one-byte entries first, first + 1, ... */
static struct digest defined_root(size_t first, size_t count)
{
    if (count == 1)
        return digest_of(span_of((uint8_t[]){0, (uint8_t)first}, 2));
    size_t split = 1;
    while (split * 2 < count)
        split *= 2;
    struct {
        uint8_t prefix;
        struct digest left, right;
    } node = {1, defined_root(first, split), defined_root(first + split, count - split)};
    return digest_of(span_of(&node, sizeof node));
}

static void the_running_root_is_the_defined_one_at_every_size(void **state)
{
    (void)state;
    struct merkle tree = {0};
    for (uint8_t entry = 0; entry < 140; entry++) {
        merkle_add(&tree, span_of(&entry, 1));
        struct digest running = merkle_root(&tree);
        struct digest defined = defined_root(0, entry + 1);
        assert_true(digest_equal(&running, &defined));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_root_is_the_known_one),
        cmocka_unit_test(the_running_root_is_the_defined_one_at_every_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
