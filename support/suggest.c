#include "support/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_WORD 32
#define LETTERS_PER_SLIP 3

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(struct span a, struct span b)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower(a.data[i - 1]) != tolower(b.data[j - 1]);
            size_t least = size_min(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = size_min(least, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                least = size_min(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a.length][b.length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t used = strlen(suggestion->known);
    snprintf(suggestion->known + used, sizeof suggestion->known - used, "%s%s", used ? ", " : "",
             candidate);

    struct span word = span_of_string(candidate);
    if (word.length > LONGEST_WORD || suggestion->typed.length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(suggestion->typed, word);
    if (distance > word.length / LETTERS_PER_SLIP)
        return;
    if (!suggestion->closest || distance < suggestion->distance) {
        suggestion->closest = candidate;
        suggestion->distance = distance;
    }
}

struct advice suggestion_advice(const struct suggestion *suggestion)
{
    struct advice advice;
    if (suggestion->closest)
        snprintf(advice.text, sizeof advice.text, "did you mean '%s'?", suggestion->closest);
    else if (suggestion->known[0])
        snprintf(advice.text, sizeof advice.text, "use one of: %s", suggestion->known);
    else
        snprintf(advice.text, sizeof advice.text, "there are none to choose from");
    return advice;
}
