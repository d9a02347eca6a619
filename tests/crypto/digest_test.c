#include "crypto/digest.h"

#include <string.h>

#include "support/text.h"
#include "tests/harness.h"

#define ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static void a_running_hash_can_be_read_and_continued(void **state)
{
    (void)state;
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of_string("a"));
    struct digest early = hasher_digest(&hasher);
    struct digest expected = digest_of(span_of_string("a"));
    assert_true(digest_equal(&early, &expected));
    hasher_add(&hasher, span_of_string("bc"));
    struct digest whole = hasher_digest(&hasher);
    assert_string_equal(digest_name(&whole).text, "sha256:" ABC);
}

static void a_name_has_one_spelling(void **state)
{
    (void)state;
    struct digest digest;
    char name[] = "sha256:" ABC;
    assert_true(digest_parse_name(name, &digest));
    assert_false(digest_parse_name(ABC, &digest));
    assert_false(digest_parse_name("sha256:" ABC "0", &digest));
    name[7] = 'B';
    assert_false(digest_parse_name(name, &digest));
}

static void assert_shake(struct span input, const char *expected)
{
    uint8_t out[16];
    char hex[2 * sizeof out + 1];
    digest_shake256(input, out, sizeof out);
    text_to_hex(hex, span_of(out, sizeof out));
    assert_string_equal(hex, expected);
}

/* NIST's examples for FIPS 202: the empty message, and 200 bytes of A3. */
static void shake256_gives_the_known_answers(void **state)
{
    (void)state;
    uint8_t input[200];
    memset(input, 0xa3, sizeof input);
    assert_shake(span_of(NULL, 0), "46b9dd2b0ba88d13233b3feb743eeb24");
    assert_shake(span_of(input, sizeof input), "cd8a920ed141aa0407a22d59288652e9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_running_hash_can_be_read_and_continued),
        cmocka_unit_test(a_name_has_one_spelling),
        cmocka_unit_test(shake256_gives_the_known_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
