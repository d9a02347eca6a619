/* For targets whose input is a list of steps: a letter each, and then its fields. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* Bounds an input's cost, so that the fuzzer spends its time on variety. */
#define SCRIPT_MAX_STEPS 200

struct step {
    char letter;
    void (*take)(struct reader *script);
};

/* Takes the step whose letter comes next. False, with nothing taken, if none has that letter. */
bool script_step(const struct step *steps, size_t count, struct reader *script);

/* A field of length[2] and then the bytes, cut short by the script's end. */
struct span script_bytes(struct reader *script);

/*
 * Adds a step to a seed. In `layout`, 1, 2 and 4 take an unsigned and 8 a uint64_t. For
 * script_bytes, s takes a string, j one in which ' stands for ", and b a span.
 */
void script_put(struct buffer *seed, char letter, const char *layout, ...);

/* Offers the seed, and empties it. */
void script_offer(struct buffer *seed);

/* How many descriptors are open, among those that an input could have left so. */
size_t script_open_files(void);
