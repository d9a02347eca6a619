/* A command's options, read as getopt_long and git read them. */
#pragma once

#include "policy/command/words.h"

enum flags_order {
    FLAGS_ANYWHERE,
    FLAGS_FIRST, /* the first operand ends them, as for a program that runs another */
};

struct flags {
    struct words names;  /* of the options that are in force, without dashes */
    struct words values; /* one for each; empty if it has none */
    struct words operands;
    size_t after_dashes; /* how many of the operands follow "--" */
};

/*
 * `known` lists options with spaces between, as in "f|force r|R|recursive e|exclude= color?": the
 * spellings, of which the last becomes the name, then '=' if a value must follow or '?' if one may
 * be attached. Letters may be bundled, and long names shortened; --no-NAME undoes a known one. Any
 * other option is taken to have no value but an attached one, and keeps its spelling.
 */
struct flags flags_read(const char *known, enum flags_order order, struct words args,
                        struct arena *arena);

/* Both take a list of names with spaces between. The value is the last, or has NULL for data. */
bool flags_have(const struct flags *flags, const char *names);
struct span flags_value(const struct flags *flags, const char *names);

void flags_add(struct flags *flags, struct span name, struct span value, struct arena *arena);
