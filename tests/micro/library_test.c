#include <sodium.h>
#include <stdio.h>

#include "guest/micro/lib/list.h"
#include "guest/micro/lib/random.h"
#include "tests/micro/host.h"

#define assert_like_snprintf(...)                                       \
    do {                                                                \
        char ours[64], theirs[64];                                      \
        assert_int_equal(format(ours, sizeof ours, __VA_ARGS__),        \
                         snprintf(theirs, sizeof theirs, __VA_ARGS__)); \
        assert_string_equal(ours, theirs);                              \
    } while (0)

static void format_agrees_with_the_c_library(void **state)
{
    (void)state;
    assert_like_snprintf("%d %ld %u", -7, INT64_MIN, UINT32_MAX);
    assert_like_snprintf("%08lx|%o|%zu|%c%%", 0xbeefUL, 0755U, SIZE_MAX, 'z');
    assert_like_snprintf("%-6s|%6s|%.*s|%5d", "ab", "cd", 2, "efgh", -12);
}

static void format_never_passes_its_buffer(void **state)
{
    (void)state;
    char text[] = "........";
    assert_int_equal(format(text, 5, "%s%d", "abc", 123), 4);
    assert_memory_equal(text, "abc1\0...", sizeof text);
}

static void random_bytes_are_chacha20_under_a_fresh_key_each_time(void **state)
{
    (void)state;
    uint8_t key[RANDOM_SEED_SIZE];
    const uint8_t nonce[crypto_stream_chacha20_NONCEBYTES] = {0};
    for (size_t i = 0; i < sizeof key; i++)
        key[i] = (uint8_t)(3 * i);
    random_seed(key);
    for (int use = 0; use < 3; use++) {
        uint8_t ours[150], stream[64 + sizeof ours];
        random_fill(ours, sizeof ours);
        crypto_stream_chacha20(stream, sizeof stream, nonce, key);
        assert_memory_equal(ours, stream + 64, sizeof ours);
        memcpy(key, stream, sizeof key);
    }
}

static void a_list_allows_removal_while_it_is_walked(void **state)
{
    (void)state;
    struct item {
        int value;
        struct link link;
    } items[] = {{.value = 1}, {.value = 2}, {.value = 3}, {.value = 4}};
    struct list list = {0};
    for (size_t i = 0; i < COUNT_OF(items); i++)
        list_insert(&list, &items[i].link, list.first);
    int order = 0;
    list_for_each (item, &list, struct item, link) {
        order = order * 10 + item->value;
        if (item->value != 3)
            list_remove(&list, &item->link);
    }
    assert_int_equal(order, 4321);
    assert_ptr_equal(list.first, &items[2].link);
    assert_ptr_equal(list.last, &items[2].link);
    assert_false(list_holds(&list, &items[0].link));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_agrees_with_the_c_library),
        cmocka_unit_test(format_never_passes_its_buffer),
        cmocka_unit_test(random_bytes_are_chacha20_under_a_fresh_key_each_time),
        cmocka_unit_test(a_list_allows_removal_while_it_is_walked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
