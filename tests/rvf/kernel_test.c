/* The payload of a KERNEL segment. */
#include "rvf/container.h"
#include "rvf/kernel.h"
#include "rvf/writer.h"
#include "tests/harness.h"

#define FILE_BYTES "\177ELF and the rest"

static void the_header_is_rvfs_and_the_file_comes_back(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer payload = {0};
    kernel_wrap(&payload, span_of_string(FILE_BYTES));
    assert_memory_equal(payload.data, "\x4e\x4b\x56\x52\x01\x00\x00\x01", 8);
    assert_int_equal(payload.data[0x18], strlen(FILE_BYTES));
    assert_int_equal(payload.length, 128 + strlen(FILE_BYTES));

    struct error error;
    struct span file;
    assert_ok(kernel_unwrap(buffer_span(&payload), &file, &error), &error);
    assert_true(span_is(file, FILE_BYTES));
}

static void a_header_that_asks_for_more_is_refused_by_name(void **state)
{
    (void)state;
    const struct {
        size_t offset;
        uint8_t value;
        const char *text;
    } changes[] = {
        {0x00, 0, "no KERNEL header"},  {0x04, 2, "version 2"},   {0x06, 1, "not Linux for x86"},
        {0x07, 0, "not Linux for x86"}, {0x09, 4, "compressed"},  {0x28, 1, "compressed"},
        {0x18, 1, "its size"},          {0x1f, 0xff, "its size"}, {0x78, 1, "command line"},
    };
    struct error error;
    struct span file;
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        AUTO_BUFFER struct buffer payload = {0};
        kernel_wrap(&payload, span_of_string(FILE_BYTES));
        payload.data[changes[i].offset] = changes[i].value;
        assert_false(kernel_unwrap(buffer_span(&payload), &file, &error));
        assert_contains(error.text, changes[i].text);
    }
    assert_false(kernel_unwrap(span_of_string("NKVR"), &file, &error));
}

/* Else the kernel would be carried and never booted, or booted from a segment that is not signed.
 */
static void a_kernel_needs_the_linux_guest_and_a_kernel_segment(void **state)
{
    (void)state;
    struct error error;
    AUTO_WRITER struct writer writer = {0};
    AUTO_MANIFEST struct manifest manifest = {.name = "a", .version = "1", .publisher = "p"};
    struct span bytes = span_of_string(FILE_BYTES);
    assert_ok(writer_put_payload(&writer, &manifest, PAYLOAD_FILE, "k", bytes, &error), &error);
    manifest.payloads[0].role = PAYLOAD_KERNEL;
    assert_false(writer_seal(&writer, &manifest, NULL, &error));
    assert_contains(error.text, "not the linux guest");

    manifest.run.guest = "linux";
    assert_ok(writer_seal(&writer, &manifest, NULL, &error), &error);
    AUTO_CONTAINER struct container container = {.path = string_copy("a.rvf")};
    assert_ok(image_copy(&container.image, buffer_span(&writer.file), &error), &error);
    assert_false(container_parse(&container, &error));
    assert_contains(error.text, "not in a KERNEL segment");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_header_is_rvfs_and_the_file_comes_back),
        cmocka_unit_test(a_header_that_asks_for_more_is_refused_by_name),
        cmocka_unit_test(a_kernel_needs_the_linux_guest_and_a_kernel_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
