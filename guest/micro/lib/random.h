/* Random bytes: ChaCha20, keyed by the host's seed and rekeyed after each use. */
#pragma once

#include "guest/micro/lib/base.h"

#define RANDOM_SEED_SIZE 32

/* Mixes `seed` into the key. */
void random_seed(const uint8_t seed[RANDOM_SEED_SIZE]);
void random_fill(void *out, size_t length);
