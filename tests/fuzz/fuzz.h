/*
 * What a fuzz target defines, and what it may call. A target is one file in targets/, linked once
 * with libFuzzer and once as an ordinary test that replays its seeds and findings.
 *
 * A target states a property with INVARIANT, since cmocka's assertions are mute under libFuzzer.
 */
#pragma once

#include "tests/harness.h"

/* Called once, first: sets up what all inputs share, and offers seeds. */
void fuzz_start(void);

/* Called for each input, which has an allocation of its own. Leaves nothing behind. */
void fuzz_one(struct span input);

/* Offers an input to start from. */
void fuzz_seed(struct span input);

/* Like INVARIANT, for a call that sets an error: prints that too. */
#define FUZZ_OK(call, error) fuzz_ok((call), (error), #call, __func__)
void fuzz_ok(bool ok, const struct error *error, const char *call, const char *function);

/* In a target that holds several parsers, an input's first byte is the tag of one. */
struct fuzz_part {
    char tag;
    void (*run)(struct span rest);
};

void fuzz_dispatch(const struct fuzz_part *parts, size_t count, struct span input);
void fuzz_seed_part(char tag, struct span rest);
void fuzz_seed_text(char tag, const char *rest);

/* Between the pieces of an input that has several. It has no length field for a change to spoil. */
#define FUZZ_BREAK "\n<=>\n"

/* The bytes before the next FUZZ_BREAK, which is taken too; all the rest if there is none. */
struct span fuzz_take(struct reader *input);
/* The same, up to any NUL, for the caller to free. */
char *fuzz_take_string(struct reader *input);
/* Appends a piece and a FUZZ_BREAK. */
void fuzz_put(struct buffer *input, struct span piece);

/* A copy for the caller to free. A buffer has room to spare, where ASan would miss a stray read. */
uint8_t *fuzz_exact_copy(struct span bytes);

/* Makes the file at `path` hold `bytes`, without waiting for the disk. */
void fuzz_write(const char *path, struct span bytes);
