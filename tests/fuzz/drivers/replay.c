/* A target as a quick test: it runs its seeds, and each input that once found a fault. */
#include <glob.h>
#include <stdlib.h>

#include "support/file.h"
#include "tests/fuzz/fuzz.h"

static struct buffer *seeds;
static size_t seed_count;

void fuzz_seed(struct span input)
{
    seeds = memory_grow(seeds, seed_count, sizeof(*seeds));
    seeds[seed_count] = (struct buffer){0};
    buffer_put(&seeds[seed_count++], input);
}

static void run_exact_copy(struct span input)
{
    AUTO_FREE uint8_t *copy = fuzz_exact_copy(input);
    fuzz_one(span_of(copy, input.length));
}

static void seeds_and_findings_hold_every_property(void **state)
{
    (void)state;
    fuzz_start();
    assert_true(seed_count > 0);
    for (size_t i = 0; i < seed_count; i++)
        run_exact_copy(buffer_span(&seeds[i]));

    AUTO(globfree) glob_t findings = {0};
    glob(harness_path("%s/tests/fuzz/findings/%s/*", getenv("RVM_SOURCE"), FUZZ_TARGET), 0, NULL,
         &findings);
    for (size_t i = 0; i < findings.gl_pathc; i++) {
        struct error error;
        AUTO_BUFFER struct buffer input = {0};
        print_message("%s\n", findings.gl_pathv[i]);
        assert_ok(file_read(findings.gl_pathv[i], MIB, &input, &error), &error);
        run_exact_copy(buffer_span(&input));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(seeds_and_findings_hold_every_property)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
