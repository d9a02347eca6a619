/* Checkpoints, held to C2SP's signed-note and tlog-checkpoint. */
#include <sodium.h>

#include "attest/checkpoint.h"
#include "crypto/base64.h"
#include "support/text.h"
#include "tests/harness.h"

#define ORIGIN "example.com/log"
#define ROOT "CsUYapGGPo4dkMgIAUqom/Xajj7h2fB2MPA3j2jxq2I=\n"
#define HEAD ORIGIN "\n7\n" ROOT
#define LINE_OF(name) "\u2014 " name " AAAAAAAA\n"

static struct signing_key key;
static struct error error;

/* `text` is signed as the specification says, and `others` are further signature lines. */
static bool verifies(const char *text, const char *others)
{
    AUTO_FREE char *verifier = checkpoint_verifier_key(ORIGIN, &key.public_key, CHECKPOINT_SIGNER);
    uint8_t seal[4 + SIGNATURE_SIZE];
    assert_true(text_from_hex(span_of(&verifier[strlen(ORIGIN "+")], 8), seal, 4));
    memcpy(&seal[4], key_sign(&key, span_of_string(text)).bytes, SIGNATURE_SIZE);
    AUTO_FREE char *encoded = base64_string(span_of(seal, sizeof seal), BASE64_PADDED);
    AUTO_FREE char *note = string_format("%s\n\u2014 " ORIGIN " %s\n%s", text, encoded, others);
    struct checkpoint head;
    return strlen(note) <= CHECKPOINT_MAX_SIZE &&
           checkpoint_verify(span_of_string(note), ORIGIN, &key.public_key, &head, &error);
}

static void what_the_specifications_allow_verifies(void **state)
{
    (void)state;
    assert_ok(verifies(HEAD, ""), &error);
    assert_ok(verifies(ORIGIN "\n0\n" ROOT, ""), &error);
    assert_ok(verifies(HEAD "an extension\n", ""), &error);
    assert_ok(verifies(HEAD, LINE_OF("t\u00e9moin.example") LINE_OF(ORIGIN)), &error);

    AUTO_BUFFER struct buffer post_quantum = {0};
    for (int i = 1; i < 16; i++)
        buffer_put_format(&post_quantum, "\u2014 witness%d %06668d\n", i, 0);
    assert_ok(verifies(HEAD, buffer_string(&post_quantum)), &error);
}

static void what_they_forbid_does_not_though_it_is_signed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {ORIGIN "\n07\n" ROOT, ""},   {HEAD "\nafter a gap\n", ""}, {HEAD "a\tb\n", ""},
        {HEAD, LINE_OF("")},          {HEAD, LINE_OF("a+b")},       {HEAD, LINE_OF("a\u00a0b")},
        {HEAD, LINE_OF("a\x1b[2Jb")}, {HEAD, LINE_OF("\xff")},      {HEAD, "\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(verifies(cases[i][0], cases[i][1]));
}

int main(void)
{
    assert_true(sodium_init() >= 0);
    key_generate(&key);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_specifications_allow_verifies),
        cmocka_unit_test(what_they_forbid_does_not_though_it_is_signed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
