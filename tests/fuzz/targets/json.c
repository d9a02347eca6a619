/* JSON and its writers, and the other forms of text that people and publishers hand us. */
#include <stdlib.h>

#include "crypto/base64.h"
#include "support/clock.h"
#include "support/text.h"
#include "tests/fuzz/forge.h"
#include "tests/fuzz/parts.h"

typedef void json_writer(struct buffer *out, const cJSON *json);

/* Unlike json_equal, it does not rest on the writers that it judges. */
static bool is_same_value(const cJSON *a, const cJSON *b)
{
    if (!b || a->type != b->type || cJSON_GetArraySize(a) != cJSON_GetArraySize(b))
        return false;
    if (cJSON_IsNumber(a))
        return a->valuedouble == b->valuedouble;
    if (cJSON_IsString(a))
        return !strcmp(a->valuestring, b->valuestring);
    for (const cJSON *left = a->child, *right = b->child; left;
         left = left->next, right = right->next) {
        if (!is_same_value(left, cJSON_IsObject(a) ? json_get(b, left->string) : right))
            return false;
    }
    return true;
}

/* What it writes is read back as the same value, which it writes in the same way. */
static void check_writer(json_writer *put, const cJSON *json)
{
    struct error error;
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    put(&first, json);
    AUTO_JSON cJSON *again = json_parse_exact(buffer_span(&first), &error);
    FUZZ_OK(again != NULL, &error);
    INVARIANT(is_same_value(json, again));
    put(&second, again);
    INVARIANT(span_equal(buffer_span(&first), buffer_span(&second)));
}

static void put_canonical(struct buffer *out, const cJSON *json)
{
    INVARIANT(json_put_canonical(out, json));
}

static void read_json(struct span text)
{
    struct error error;
    AUTO_JSON cJSON *json = json_parse_exact(text, &error);
    if (!json) {
        /* Any other kind means that the check passed what cJSON cannot read. */
        FUZZ_OK(error.kind == ERROR_CONFIG, &error);
        return;
    }
    INVARIANT(text_is_utf8(text));
    check_writer(json_put_compact, json);
    check_writer(json_put_normal, json);
    check_writer(json_put_readable, json);
    AUTO_BUFFER struct buffer canonical = {0};
    if (json_put_canonical(&canonical, json))
        check_writer(put_canonical, json);
}

static void read_text(struct span bytes)
{
    struct error error;
    AUTO_BUFFER struct buffer escaped = {0}, back = {0}, safe = {0}, decoded = {0}, other = {0};
    text_put_escaped(&escaped, bytes);
    INVARIANT(text_is_utf8(buffer_span(&escaped)));
    INVARIANT(text_unescape(buffer_span(&escaped), &back));
    INVARIANT(span_equal(buffer_span(&back), bytes));
    (void)!text_unescape(bytes, &other);

    text_put_safe(&safe, bytes);
    for (struct reader rest = reader_of(buffer_span(&safe)); !reader_done(&rest);) {
        int32_t character = text_take_character(&rest);
        INVARIANT(character >= ' ' && (character < 0x7f || character >= 0xa0));
    }
    if (text_decode(bytes, &decoded, &error))
        INVARIANT(text_is_utf8(buffer_span(&decoded)));
}

static void read_base64(struct span text)
{
    for (enum base64_style style = BASE64_PADDED; style <= BASE64_URL; style++) {
        AUTO_BUFFER struct buffer bytes = {0}, again = {0};
        if (!base64_decode(text, style, &bytes))
            continue;
        base64_put(&again, buffer_span(&bytes), style);
        INVARIANT(span_equal(buffer_span(&again), text));
    }
}

static void read_word(struct span bytes)
{
    struct error error;
    uint64_t value, again;
    AUTO_FREE char *word = span_to_string(bytes);
    if (!word)
        return;
    read_base64(bytes);
    (void)!text_parse_size(word, &value, &error);
    (void)!text_parse_duration(word, &value, &error);
    if (text_parse_u64(bytes, &value))
        INVARIANT(value == strtoull(word, NULL, 10));
    if (clock_parse_timestamp(word, &value) &&
        clock_parse_timestamp(clock_timestamp(value).text, &again))
        INVARIANT(again == value - value % MILLISECOND);
}

static const struct fuzz_part parts[] = {{'j', read_json}, {'t', read_text}, {'w', read_word}};

void fuzz_start(void)
{
    static struct signing_key host;
    documents_start(forge_host(&host), &host);
    releases_start(&host);
    fuzz_seed_text('j', "{\"a\":[1,-2.50e+3,true,false,null],\"\\ud83d\\ude00\":{\"\\n\":\"é\"}}");
    fuzz_seed_text('j', " {\"\\ufb33\": 9007199254740991, \"b\": [[], {}], \"\": -0}\r\n");
    fuzz_seed_text('t', TEXT_BYTE_ORDER_MARK "a\\x00\r\n\x1b[2J\xe2\x80\xa8");
    fuzz_seed_part('t', span_of("\xff\xfex\0\r\0\n\0\x3d\xd8\x00\xde", 12));
    fuzz_seed_text('w', "1.5GiB");
    fuzz_seed_text('w', "1h30m");
    fuzz_seed_text('w', "cnZtIQ==");
    fuzz_seed_text('w', "2026-02-28T03:04:05.678+01:30");
}

void fuzz_one(struct span input)
{
    fuzz_dispatch(parts, COUNT_OF(parts), input);
    documents_one(input);
    releases_one(input);
}
