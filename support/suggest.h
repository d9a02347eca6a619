/* Finding the word that a person meant. */
#pragma once

#include "support/buffer.h"

/* Starts as {.typed = WORD}. */
struct suggestion {
    struct span typed;
    const char *closest; /* NULL until a candidate is near enough to be a slip of the hand */
    size_t distance;
    char known[256]; /* the candidates so far, with commas between */
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* "did you mean 'CLOSEST'?", or else "use one of: KNOWN". For the end of an error. */
struct advice {
    char text[288];
};
struct advice suggestion_advice(const struct suggestion *suggestion);
