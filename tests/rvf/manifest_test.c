#include "rvf/manifest.h"

#include <string.h>

#include "tests/harness.h"

#define HEX "0000000000000000000000000000000000000000000000000000000000000000"

static const char sound[] =
    "{\"schema\":\"rvforge.agent-manifest/1\",\"name\":\"n\",\"version\":\"1\",\"publisher\":\"p\","
    "\"capabilities\":[\"model\"],\"bodySha256\":\"" HEX "\",\"signer\":\"" HEX "\","
    "\"payloads\":[{\"source\":\"a/b\",\"bytes\":3,\"sha256\":\"" HEX "\"}],"
    "\"run\":{\"version\":1,\"entry\":[\"sh\"],\"env\":[\"A=1\"],\"workdir\":\"/w\",\"state\":0,"
    "\"guest\":\"linux\",\"base\":{\"name\":\"python\",\"identity\":\"sha256:" HEX "\"}}}";

static void a_sound_manifest_survives_writing_and_reading(void **state)
{
    (void)state;
    struct error error;
    AUTO_MANIFEST struct manifest manifest = {0};
    assert_ok(manifest_parse(&manifest, span_of_string(sound), &error), &error);
    assert_string_equal(manifest_payload(&manifest, PAYLOAD_STATE)->source, "a/b");
    AUTO_BUFFER struct buffer written = {0};
    manifest_put(&written, &manifest, NULL);
    AUTO_MANIFEST struct manifest reread = {0};
    assert_ok(manifest_parse(&reread, buffer_span(&written), &error), &error);
    assert_true(cJSON_Compare(manifest.json, reread.json, true));
}

static void each_fault_is_refused_and_named(void **state)
{
    (void)state;
    static const struct {
        const char *before;
        const char *after;
        const char *message;
    } faults[] = {
        {"manifest/1", "manifest/2", "schema"},
        {"\"name\":\"n\"", "\"name\":1", "lacks a name"},
        {"\"name\":\"n\"", "\"name\":\"n\",\"name\":\"m\"", "not JSON"},
        {"model", "modem", "not a capability class"},
        {"bodySha256", "other", "bodySha256"},
        {"signer\":\"0", "signer\":\"x", "signer"},
        {"a/b", "../b", "source"},
        {"a/b", "/a", "source"},
        {"a/b", "a//b", "source"},
        {"a/b", "a/", "source"},
        {"\"bytes\":3", "\"bytes\":-3", "bytes"},
        {"\"sha256\":", "\"sha1\":", "sha256"},
        {"\"version\":1", "\"version\":2", "newer rvm"},
        {"\"state\":0", "\"state\":1", "run.state"},
        {"\"state\":0", "\"state\":0,\"root\":0", "run.root"},
        {"\"state\":0", "\"user\":0", "run.user"},
        {"[\"sh\"]", "[1]", "run.entry"},
        {"[\"sh\"]", "[\"\"]", "entry point is empty"},
        {"A=1", "=1", "NAME=VALUE"},
        {"\"/w\"", "\"w\"", "absolute"},
        {"linux", "plan9", "guest"},
        {"sha256:0", "sha512:0", "run.base"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const char *at = strstr(sound, faults[i].before);
        assert_non_null(at);
        AUTO_FREE char *text = string_format("%.*s%s%s", (int)(at - sound), sound, faults[i].after,
                                             &at[strlen(faults[i].before)]);
        struct error error;
        AUTO_MANIFEST struct manifest manifest = {0};
        assert_false(manifest_parse(&manifest, span_of_string(text), &error));
        assert_contains(error.text, faults[i].message);
    }
}

static void a_list_past_its_limit_is_refused_with_that_limit(void **state)
{
    (void)state;
    static const struct {
        const char *opening;
        const char *replacement;
        const char *item;
        int count;
        const char *message;
    } lists[] = {
        {"\"env\":[", "\"env\":[", "\"B=1\",", RUN_MAX_VARIABLES, "more than 32768 variables"},
        {"\"payloads\":[", "\"payloads\":[", "0,", 2 * MANIFEST_MAX_FILES, "more than 4096 files"},
        {"\"entry\":[", "\"requests\":[", "0,", MANIFEST_MAX_REQUESTS, "more than 256 requests"},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *at = strstr(sound, lists[i].opening);
        AUTO_BUFFER struct buffer text = {0};
        buffer_put_format(&text, "%.*s%s", (int)(at - sound), sound, lists[i].replacement);
        for (int n = 0; n < lists[i].count; n++)
            buffer_put_string(&text, lists[i].item);
        buffer_put_string(&text, &at[strlen(lists[i].opening)]);
        struct error error;
        AUTO_MANIFEST struct manifest manifest = {0};
        assert_false(manifest_parse(&manifest, buffer_span(&text), &error));
        assert_contains(error.text, lists[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_manifest_survives_writing_and_reading),
        cmocka_unit_test(each_fault_is_refused_and_named),
        cmocka_unit_test(a_list_past_its_limit_is_refused_with_that_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
