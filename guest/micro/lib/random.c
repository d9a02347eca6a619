/* RFC 8439's block function. libsodium cannot serve here: it needs libc and vector registers. */
#include "guest/micro/lib/random.h"

#define BLOCK_WORDS 16
#define KEY_WORD 4
#define COUNTER_WORD 12
#define DOUBLE_ROUNDS 10

static uint8_t key[RANDOM_SEED_SIZE];

static void mix(uint32_t *x, size_t sum, size_t addend, size_t target, unsigned rotation)
{
    x[sum] += x[addend];
    x[target] ^= x[sum];
    x[target] = x[target] << rotation | x[target] >> (32 - rotation);
}

static void quarter_round(uint32_t *x, size_t a, size_t b, size_t c, size_t d)
{
    mix(x, a, b, d, 16);
    mix(x, c, d, b, 12);
    mix(x, a, b, d, 8);
    mix(x, c, d, b, 7);
}

static void make_block(uint32_t block[BLOCK_WORDS], uint64_t counter)
{
    uint32_t input[BLOCK_WORDS] = {0};
    memcpy(input, "expand 32-byte k", KEY_WORD * sizeof *input);
    memcpy(&input[KEY_WORD], key, sizeof key);
    memcpy(&input[COUNTER_WORD], &counter, sizeof counter);
    memcpy(block, input, sizeof input);
    for (int round = 0; round < DOUBLE_ROUNDS; round++) {
        for (size_t i = 0; i < 4; i++)
            quarter_round(block, i, 4 + i, 8 + i, 12 + i);
        for (size_t i = 0; i < 4; i++)
            quarter_round(block, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        block[i] += input[i];
}

void random_seed(const uint8_t seed[RANDOM_SEED_SIZE])
{
    for (size_t i = 0; i < sizeof key; i++)
        key[i] ^= seed[i];
}

void random_fill(void *out, size_t length)
{
    uint32_t block[BLOCK_WORDS];
    for (size_t done = 0; done < length; done += sizeof block) {
        make_block(block, 1 + done / sizeof block);
        memcpy((uint8_t *)out + done, block, min_of(sizeof block, length - done));
    }
    /* Block 0 is never given out. As the next key, it makes earlier output unrecoverable. */
    make_block(block, 0);
    memcpy(key, block, sizeof key);
}
