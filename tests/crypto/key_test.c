#include "crypto/key.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crypto/base64.h"
#include "support/file.h"
#include "support/text.h"
#include "tests/harness.h"

/* The key of the seed 00 01 .. 1f. */
#define HEX "03a107bff3ce10be1d70dd18e74bc09967e4d6309ba50d5f1ddc8664125531b8"
#define BASE64 "A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg="
#define URL "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg"
#define PEM_OF(body) "-----BEGIN PUBLIC KEY-----\n" body "\n-----END PUBLIC KEY-----\n"
#define JWK "{\"kty\":\"OKP\",\"crv\":\"Ed25519\",\"x\":\"" URL "\"}"
#define JWK_WITH(members) "{\"kty\":\"OKP\",\"crv\":\"Ed25519\",\"x\":\"" URL "\"," members "}"

static struct signing_key key;
static struct error error;

static mode_t mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & ALLPERMS;
}

static void a_key_has_its_known_names(void **state)
{
    (void)state;
    assert_string_equal(key_hex(&key.public_key).text, HEX);
    assert_string_equal(key_issuer_id(&key.public_key).text, "sb:issuer:FAe4sisG95oZ");
    assert_string_equal(key_id(&key.public_key).text,
                        "ed25519:56475aa75463474c0285df5dbf2bcab73da651358839e9b77481b2eab107708c");
    assert_string_equal(key_issuer_id(&(struct public_key){0}).text, "sb:issuer:111111111111");
    struct public_key largest;
    memset(&largest, 0xff, sizeof largest);
    assert_string_equal(key_issuer_id(&largest).text, "sb:issuer:JEKNVnkbo3jm");
}

/* RFC 8032, section 7.1, test 2. */
static void a_signature_is_the_known_one_and_holds_for_its_message_only(void **state)
{
    (void)state;
    uint8_t seed[KEY_SEED_SIZE];
    const char *seed_hex = "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb";
    assert_true(text_from_hex(span_of_string(seed_hex), seed, sizeof seed));
    struct signing_key signer;
    key_from_seed(&signer, seed);
    struct signature signature = key_sign(&signer, span_of_string("r"));
    char hex[2 * SIGNATURE_SIZE + 1];
    text_to_hex(hex, span_of(signature.bytes, SIGNATURE_SIZE));
    assert_string_equal(hex, "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
                             "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00");
    assert_true(key_verify(&signer.public_key, span_of_string("r"), &signature));
    assert_false(key_verify(&signer.public_key, span_of_string("s"), &signature));
    assert_false(key_verify(&key.public_key, span_of_string("r"), &signature));
    key_release(&signer);
    assert_true(span_is_zero(span_of(&signer, sizeof signer)));
}

static void base64_has_one_spelling_for_each_value(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer bytes = {0};
    assert_true(base64_decode(span_of_string("+/8="), BASE64_PADDED, &bytes));
    assert_true(base64_decode(span_of_string("-_8"), BASE64_URL, &bytes));
    assert_true(span_is(buffer_span(&bytes), "\xfb\xff\xfb\xff"));
    static const char *const not_padded[] = {"+/8", "+/9=", "-_8=", "+/8=\n", "+/8==", "+\3778="};
    for (size_t i = 0; i < COUNT_OF(not_padded); i++)
        assert_false(base64_decode(span_of_string(not_padded[i]), BASE64_PADDED, &bytes));
    static const char *const not_url[] = {"-_8=", "-_9", "+/8", "A", "-\3778"};
    for (size_t i = 0; i < COUNT_OF(not_url); i++)
        assert_false(base64_decode(span_of_string(not_url[i]), BASE64_URL, &bytes));
}

static void every_form_of_a_public_key_is_read_as_a_literal_and_from_a_file(void **state)
{
    (void)state;
    static const char *const forms[] = {
        HEX,
        " " HEX "\r\n",
        BASE64,
        URL,
        URL "=",
        "A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg",
        PEM_OF("MCowBQYDK2VwAyEA" BASE64),
        PEM_OF("MCowBQYDK2VwAyEA" BASE64) "ED25519 Public-Key:\npub:\n",
        JWK_WITH("\"use\":\"sig\",\"alg\":\"Ed25519\",\"key_ops\":[\"verify\"]"),
        JWK_WITH(
            "\"valid_from\":\"0001-01-01T00:00:00Z\",\"valid_until\":\"9999-12-31T23:59:59Z\""),
        JWK,
        "{\"keys\":[{\"kty\":\"RSA\"}," JWK "," JWK "]}",
        "{\"schemaVersion\":1,\"publicKey\":\"" BASE64 "\"}",
    };
    const char *path = harness_path("%s/key", harness_scratch());
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        harness_write(path, harness_path("\xef\xbb\xbf%s\n", forms[i]));
        const char *arguments[] = {forms[i], path};
        for (size_t way = 0; way < COUNT_OF(arguments); way++) {
            AUTO_KEY_LIST struct key_list list = {0};
            assert_ok(key_list_add_argument(&list, arguments[way], &error), &error);
            assert_int_equal(list.count, 1);
            assert_true(key_list_has(&list, &key.public_key));
        }
    }
}

static void what_is_not_a_public_key_is_refused_with_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "neither a file nor a key"},
        {HEX "00", "neither a file nor a key"},
        {"ed25519:" HEX, "id, not the key"},
        {"{\"keys\":[]}", "holds no Ed25519 key"},
        {"{\"kty\":\"OKP\",\"crv\":\"X25519\",\"x\":\"" URL "\"}", "holds no Ed25519 key"},
        {"{\"kty\":\"OKP\",\"crv\":\"Ed25519\",\"x\":\"AAAA\"}", "\"x\" is not"},
        {JWK_WITH("\"use\":\"enc\""), "no Ed25519 key for signatures"},
        {JWK_WITH("\"alg\":\"ECDH-ES\""), "no Ed25519 key for signatures"},
        {JWK_WITH("\"key_ops\":[\"deriveKey\"]"), "no Ed25519 key for signatures"},
        {JWK_WITH("\"valid_until\":\"9999-02-30T00:00:00Z\""), "not an RFC 3339 time"},
        {BASE64 "=", "neither a file nor a key"},
        {"{\"keys\":[", "invalid JSON"},
        {PEM_OF("MCowBQYDK2VuAyEA" BASE64), "not Ed25519"},
        {"-----BEGIN PUBLIC KEY-----\nMCow", "cut short"},
        {"-----BEGIN PRIVATE KEY-----\n", "not a public key"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_KEY_LIST struct key_list list = {0};
        assert_false(key_list_add_argument(&list, cases[i][0], &error));
        assert_int_equal(error.kind, ERROR_KEY);
        assert_contains(error.text, cases[i][1]);
    }
}

static void a_key_file_is_private_and_is_not_replaced_unasked(void **state)
{
    (void)state;
    const char *path = harness_path("%s/publisher.key", harness_scratch());
    assert_ok(key_file_write(path, &key, false, &error), &error);
    assert_int_equal(mode_of(path), 0600);
    AUTO_JSON cJSON *file = json_read_file(path, KIB, &error);
    assert_string_equal(json_get_string(file, "privateKey"),
                        "MC4CAQAwBQYDK2VwBCIEIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f");

    AUTO_KEY struct signing_key other;
    key_generate(&other);
    assert_false(key_file_write(path, &other, false, &error));
    assert_int_equal(error.system_code, EEXIST);
    assert_ok(key_file_read(path, &other, &error), &error);
    assert_memory_equal(&other, &key, sizeof key);

    chmod(path, 0640);
    assert_false(key_file_read(path, &other, &error));
    assert_contains(error.text, "chmod 600");
}

static void a_key_file_with_any_member_changed_is_refused(void **state)
{
    (void)state;
    static const char *const names[] = {"schemaVersion", "alg", "keyId", "publicKey", "privateKey"};
    const char *path = harness_path("%s/publisher.key", harness_scratch());
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(key_file_write(path, &key, true, &error), &error);
        AUTO_JSON cJSON *file = json_read_file(path, KIB, &error);
        cJSON_ReplaceItemInObject(file, names[i], cJSON_CreateString("AAAA"));
        AUTO_BUFFER struct buffer text = {0};
        json_put_readable(&text, file);
        harness_write(path, buffer_string(&text));
        AUTO_KEY struct signing_key read;
        assert_false(key_file_read(path, &read, &error));
        assert_int_equal(error.kind, ERROR_KEY);
    }
}

static void processes_that_race_to_make_the_host_key_get_the_same_one(void **state)
{
    (void)state;
    const size_t racers = 8;
    const char *home = harness_path("%s/new/home", harness_scratch());
    setenv("RVM_HOME", home, 1);
    struct signing_key *seen = mmap(NULL, racers * sizeof *seen, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int start[2];
    assert_int_equal(pipe(start), 0);
    for (size_t i = 0; i < racers; i++) {
        if (fork() == 0) {
            close(start[1]);
            _exit(read(start[0], &(char){0}, 1) == 0 && key_load_host(&seen[i], &error) ? 0 : 1);
        }
    }
    close(start[0]);
    close(start[1]);
    for (int status; wait(&status) > 0;)
        assert_int_equal(status, 0);

    AUTO_KEY struct signing_key host;
    assert_ok(key_load_host(&host, &error), &error);
    for (size_t i = 0; i < racers; i++)
        assert_memory_equal(&seen[i], &host, sizeof host);
    assert_int_equal(mode_of(harness_path("%s/host.key", home)), 0600);
    assert_int_equal(mode_of(home), 0700);
}

static void a_damaged_host_key_is_reported_and_never_replaced(void **state)
{
    (void)state;
    static const char *const damaged[] = {"", "{\"version\":1,\"keys\":[]}", "{\"version\":2}"};
    setenv("RVM_HOME", harness_scratch(), 1);
    const char *path = harness_path("%s/host.key", getenv("RVM_HOME"));
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        harness_write(path, damaged[i]);
        chmod(path, 0600);
        AUTO_KEY struct signing_key host;
        assert_false(key_load_host(&host, &error));
        assert_contains(error.text, path);
        AUTO_BUFFER struct buffer after = {0};
        assert_ok(file_read(path, KIB, &after, &error), &error);
        assert_string_equal(buffer_string(&after), damaged[i]);
    }
}

int main(void)
{
    uint8_t seed[KEY_SEED_SIZE];
    for (size_t i = 0; i < sizeof seed; i++)
        seed[i] = (uint8_t)i;
    key_from_seed(&key, seed);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_has_its_known_names),
        cmocka_unit_test(a_signature_is_the_known_one_and_holds_for_its_message_only),
        cmocka_unit_test(base64_has_one_spelling_for_each_value),
        cmocka_unit_test(every_form_of_a_public_key_is_read_as_a_literal_and_from_a_file),
        cmocka_unit_test(what_is_not_a_public_key_is_refused_with_the_cause),
        cmocka_unit_test(a_key_file_is_private_and_is_not_replaced_unasked),
        cmocka_unit_test(a_key_file_with_any_member_changed_is_refused),
        cmocka_unit_test(processes_that_race_to_make_the_host_key_get_the_same_one),
        cmocka_unit_test(a_damaged_host_key_is_reported_and_never_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
