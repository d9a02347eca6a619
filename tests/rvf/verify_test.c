#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rvf/crc.h"
#include "tests/harness.h"
#include "tests/rvf/fixture.h"

static struct signing_key publisher;
static struct signing_key stranger;
static const struct acceptance by_publisher = {.keys = &publisher.public_key, .key_count = 1};
static struct error error;

/* One file in memory, rewritten for each case. */
static int scratch;
static const char *scratch_path;

static int set_up(void **state)
{
    (void)state;
    publisher = fixture_key(7);
    stranger = fixture_key(8);
    scratch = memfd_create("container", 0);
    scratch_path = harness_path("/proc/self/fd/%d", scratch);
    return scratch < 0 || setenv("RVM_HOME", harness_scratch(), 1);
}

static void load(struct container *container, struct span bytes)
{
    assert_int_equal(pwrite(scratch, bytes.data, bytes.length, 0), bytes.length);
    assert_int_equal(ftruncate(scratch, (off_t)bytes.length), 0);
    assert_ok(container_load(container, scratch_path, &error), &error);
}

static bool accepts(struct span bytes, const struct acceptance *acceptance)
{
    AUTO_CONTAINER struct container container = {0};
    load(&container, bytes);
    bool accepted = container_verify(&container, acceptance, &error);
    assert_true(accepted || !container.has_publisher);
    return accepted;
}

static void assert_refused(struct span bytes, const struct acceptance *acceptance, const char *why)
{
    assert_false(accepts(bytes, acceptance));
    assert_contains(error.text, why);
}

static void the_writer_reproduces_the_known_answer(void **state)
{
    (void)state;
    static const char module[] = "\0asm\x01\0\0\0ofer fixture module";
    uint8_t vectors[200];
    memset(vectors, 0x5a, sizeof vectors);
    AUTO_WRITER struct writer writer = {.key = &publisher};
    writer_declare(&writer, &(struct class_set){.has[CLASS_NETWORK] = true});
    writer_put_segment(&writer, SEGMENT_WASM, span_of(module, sizeof module - 1));
    writer_put_segment(&writer, SEGMENT_VEC, span_of(vectors, sizeof vectors));
    writer_finish(&writer, span_of_string("root"), (struct file_id){"ofer-forge-fixt"});
    struct digest digest = digest_of(buffer_span(&writer.file));
    assert_string_equal(digest_hex(&digest).text,
                        "26c3c90cd5cfa4266c1def8ab3a64922201f77c08a736d2039d723bf2b27ce72");
    assert_refused(buffer_span(&writer.file), &(struct acceptance){.identity = &digest},
                   "describes no agent");
}

static void a_verified_container_gives_what_was_packed(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    AUTO_CONTAINER struct container container = {0};
    load(&container, buffer_span(&file));
    assert_ok(container_verify(&container, &by_publisher, &error), &error);
    assert_true(container.has_publisher && key_equal(&container.publisher, &publisher.public_key));

    const struct manifest *manifest = &container.manifest;
    assert_string_equal(manifest->name, "reader");
    assert_true(manifest->classes.has[CLASS_FILESYSTEM] && !manifest->classes.has[CLASS_NETWORK]);
    assert_int_equal(manifest->run.entry.count, 2);
    assert_string_equal(manifest->run.env.items[0], "A=b=c");
    assert_string_equal(manifest->run.workdir, "/work");
    assert_int_equal(manifest_payload(manifest, PAYLOAD_ROOT)->offset % 4096, 0);
    assert_true(span_is(container_bytes(&container, &manifest->payloads[2]), "hello"));
    const struct payload *policy = manifest_payload(manifest, PAYLOAD_POLICY);
    assert_true(span_is(container_bytes(&container, policy), "// nothing\n"));
}

static void every_changed_byte_is_refused(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    uint64_t seed = 1;
    for (size_t i = 0; i < file.length; i++) {
        uint8_t bit = 1 << harness_random(&seed) % 8;
        file.data[i] ^= bit;
        if (accepts(buffer_span(&file), &by_publisher))
            fail_msg("a change to byte %zu was accepted", i);
        file.data[i] ^= bit;
    }
    assert_ok(accepts(buffer_span(&file), &by_publisher), &error);
}

static void a_changed_root_page_is_refused_though_its_checksum_is_mended(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    size_t page = file.length - PAGE_LENGTH;
    size_t checksum = file.length - sizeof(uint32_t);
    for (size_t i = page; i < checksum; i++) {
        file.data[i] ^= 1;
        buffer_patch_u32(&file, checksum,
                         crc_castagnoli(span_of(&file.data[page], checksum - page)));
        if (accepts(buffer_span(&file), &by_publisher))
            fail_msg("a change to byte %zu of the page was accepted", i - page);
        file.data[i] ^= 1;
    }
}

static void a_shortened_or_lengthened_file_is_refused(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    for (size_t length = 32; length < file.length; length += 32)
        assert_refused(span_of(file.data, length), &by_publisher, "truncated");
    buffer_put_u8(&file, 0);
    assert_refused(buffer_span(&file), &by_publisher, "bytes after the root page");
}

struct parts {
    struct span spans[16];
    size_t count;
};

/* Each segment, then the root page. */
static struct parts parts_of(struct span file)
{
    AUTO(layout_release) struct layout layout = {0};
    assert_ok(layout_parse(&layout, file, &error), &error);
    struct parts parts = {0};
    for (const struct segment *each = layout.segments; each <= layout_last(&layout); each++)
        parts.spans[parts.count++] = span_of(each->header.data, each->stored_length);
    parts.spans[parts.count++] = layout.page.bytes;
    return parts;
}

static bool accepts_parts(const struct parts *parts)
{
    AUTO_BUFFER struct buffer file = {0};
    for (size_t i = 0; i < parts->count; i++)
        buffer_put(&file, parts->spans[i]);
    return accepts(buffer_span(&file), &by_publisher);
}

static void dropped_or_swapped_segments_are_refused(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    const struct parts whole = parts_of(buffer_span(&file));
    assert_ok(accepts_parts(&whole), &error);
    for (size_t i = 0; i < whole.count; i++) {
        struct parts dropped = whole;
        dropped.spans[i].length = 0;
        assert_false(accepts_parts(&dropped));
        for (size_t j = 0; j < i; j++) {
            struct parts swapped = whole;
            swapped.spans[i] = whole.spans[j];
            swapped.spans[j] = whole.spans[i];
            assert_false(accepts_parts(&swapped));
        }
    }
}

/* The two differ in a payload, in the manifest and in the page, but in no offset. */
static void parts_of_another_container_by_the_same_key_are_refused(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    AUTO_BUFFER struct buffer other = fixture_bound(&publisher, "writer", "howdy");
    const struct parts whole = parts_of(buffer_span(&file));
    const struct parts donor = parts_of(buffer_span(&other));
    size_t splices = 0;
    for (size_t i = 0; i < whole.count; i++) {
        if (span_equal(whole.spans[i], donor.spans[i]))
            continue;
        struct parts spliced = whole;
        spliced.spans[i] = donor.spans[i];
        assert_false(accepts_parts(&spliced));
        assert_int_equal(error.kind, ERROR_VERIFICATION);
        splices++;
    }
    assert_int_equal(splices, 3);
}

static void a_key_or_an_identity_is_enough_and_given_both_both_must_hold(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    struct span bytes = buffer_span(&file);
    struct digest right = digest_of(bytes);
    struct digest wrong = digest_of(span_of_string("another"));
    const struct public_key keys[] = {stranger.public_key, publisher.public_key};
    assert_ok(accepts(bytes, &(struct acceptance){keys, 2, NULL}), &error);
    assert_ok(accepts(bytes, &(struct acceptance){NULL, 0, &right}), &error);
    assert_ok(accepts(bytes, &(struct acceptance){keys, 2, &right}), &error);
    assert_refused(bytes, &(struct acceptance){keys, 2, &wrong}, "not the pinned");
    assert_refused(bytes, &(struct acceptance){keys, 1, &right}, "not signed by a key");
    assert_refused(bytes, &(struct acceptance){0}, "is unknown here");
}

static void naming_a_signer_does_not_make_one(void **state)
{
    (void)state;
    struct signing_key impostor = stranger;
    impostor.public_key = publisher.public_key;
    AUTO_BUFFER struct buffer file = fixture_bound(&impostor, "reader", "hello");
    struct digest identity = digest_of(buffer_span(&file));
    assert_refused(buffer_span(&file), &by_publisher, "signature does not hold");
    assert_refused(buffer_span(&file), &(struct acceptance){.identity = &identity},
                   "signature does not hold");
}

static void an_unsigned_container_runs_only_under_its_identity(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(NULL, "reader", "hello");
    struct digest identity = digest_of(buffer_span(&file));
    assert_refused(buffer_span(&file), &by_publisher, "not signed");
    assert_refused(buffer_span(&file), &(struct acceptance){0}, "not signed");
    assert_ok(accepts(buffer_span(&file), &(struct acceptance){.identity = &identity}), &error);
}

static void a_stock_container_runs_only_under_its_identity(void **state)
{
    (void)state;
    const struct fixture_file files[] = {{"a.wasm", span_of_string("code")}, {"empty", {0}}};
    AUTO_BUFFER struct buffer file =
        fixture_stock(&publisher, &(struct class_set){.has[CLASS_MEMORY] = true}, files, 2);
    struct span bytes = buffer_span(&file);
    struct digest identity = digest_of(bytes);
    assert_refused(bytes, &by_publisher, "stock rvforge");
    assert_ok(accepts(bytes, &(struct acceptance){.identity = &identity}), &error);
    assert_ok(accepts(bytes, &(struct acceptance){&publisher.public_key, 1, &identity}), &error);
    assert_refused(bytes, &(struct acceptance){&stranger.public_key, 1, &identity},
                   "not signed by");

    uint8_t *class = memmem(file.data, file.length, "memory", strlen("memory"));
    buffer_patch(&file, class - file.data, span_of_string("sensor"));
    identity = digest_of(bytes);
    assert_refused(bytes, &(struct acceptance){.identity = &identity}, "different capabilities");
}

static void assert_dialect(struct span manifest, uint8_t hash_algorithm, const char *name)
{
    enum {
        AT_HASH_ALGORITHM = 0x20
    };
    AUTO_BUFFER struct buffer file = {0};
    segment_put(&file, SEGMENT_MANIFEST, 1, manifest, NULL);
    file.data[AT_HASH_ALGORITHM] = hash_algorithm;
    struct digest identity = digest_of(buffer_span(&file));
    assert_refused(buffer_span(&file), &(struct acceptance){.identity = &identity}, name);
}

static void other_dialects_are_refused_by_name(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer directory = {0};
    buffer_put_u64(&directory, 1);
    assert_dialect(buffer_span(&directory), SEGMENT_HASH_CRC32, "legacy-store dialect");
    assert_dialect(buffer_span(&directory), SEGMENT_HASH_XXH3, "newer-store dialect");
    assert_dialect(buffer_span(&directory), SEGMENT_HASH_SHAKE, "newer-store dialect");
    page_put(&directory, &(struct page){0}, NULL);
    assert_dialect(buffer_span(&directory), SEGMENT_HASH_XXH3, "wire dialect");
}

/* xxHash's published XXH3-128 of no bytes, 99aa06d3014798d86001c324468d497f. */
static void an_xxh3_hash_is_stored_little_endian(void **state)
{
    (void)state;
    static const char hash[] = "\x7f\x49\x8d\x46\x24\xc3\x01\x60\xd8\x98\x47\x01\xd3\x06\xaa\x99";
    struct segment segment = {.hash_algorithm = SEGMENT_HASH_XXH3, .hash = span_of(hash, 16)};
    assert_ok(segment_check_hash(&segment, &error), &error);
    segment.payload = span_of_string("x");
    assert_false(segment_check_hash(&segment, &error));
}

/* The lengths put the manifest on each side of a huge page's edge, with and without a thread. */
static void one_pass_gives_both_digests_at_any_size(void **state)
{
    (void)state;
    const size_t edges[] = {2 * MIB, 4 * MIB};
    for (size_t i = 0; i < 3 * COUNT_OF(edges); i++) {
        size_t body_length = edges[i / 3] + i % 3 * SEGMENT_ALIGNMENT - SEGMENT_ALIGNMENT;
        AUTO_BUFFER struct buffer file = {0};
        for (uint64_t seed = i + 1; file.length < body_length;)
            buffer_put_u64(&file, harness_random(&seed));
        struct digest body = digest_of(buffer_span(&file));
        buffer_put_zeros(&file, i % 2 * MIB);
        page_put(&file, &(struct page){.manifest_offset = body_length}, NULL);
        struct digest identity = digest_of(buffer_span(&file));

        AUTO_CONTAINER struct container container = {0};
        load(&container, buffer_span(&file));
        const struct image *image = &container.image;
        assert_true(digest_equal(&image->identity, &identity));
        assert_true(digest_equal(&image->body_digest, &body));
        assert_int_equal(image->size % 4096, 0);
        assert_true(
            span_is_zero(span_of(&image->bytes.data[file.length], image->size - file.length)));
    }
}

static void nothing_changes_an_image_once_it_is_loaded(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = fixture_bound(&publisher, "reader", "hello");
    buffer_put_zeros(&file, 3 * MIB);
    AUTO_CONTAINER struct container container = {0};
    load(&container, buffer_span(&file));
    const struct image *image = &container.image;
    assert_int_equal(pwrite(scratch, "rewritten", 9, 0), 9);
    assert_int_equal(pwrite(image->fd, "x", 1, 0), -1);
    assert_int_equal(errno, EPERM);
    assert_int_equal(ftruncate(image->fd, 0), -1);
    assert_ptr_equal(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, image->fd, 0), MAP_FAILED);
    assert_true(span_equal(image->bytes, buffer_span(&file)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_writer_reproduces_the_known_answer),
        cmocka_unit_test(a_verified_container_gives_what_was_packed),
        cmocka_unit_test(every_changed_byte_is_refused),
        cmocka_unit_test(a_changed_root_page_is_refused_though_its_checksum_is_mended),
        cmocka_unit_test(a_shortened_or_lengthened_file_is_refused),
        cmocka_unit_test(dropped_or_swapped_segments_are_refused),
        cmocka_unit_test(parts_of_another_container_by_the_same_key_are_refused),
        cmocka_unit_test(a_key_or_an_identity_is_enough_and_given_both_both_must_hold),
        cmocka_unit_test(naming_a_signer_does_not_make_one),
        cmocka_unit_test(an_unsigned_container_runs_only_under_its_identity),
        cmocka_unit_test(a_stock_container_runs_only_under_its_identity),
        cmocka_unit_test(other_dialects_are_refused_by_name),
        cmocka_unit_test(an_xxh3_hash_is_stored_little_endian),
        cmocka_unit_test(one_pass_gives_both_digests_at_any_size),
        cmocka_unit_test(nothing_changes_an_image_once_it_is_loaded),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
