/* A command's words, of which parts may not be known until it runs. */
#pragma once

#include "policy/cedar/arena.h"

/* One such byte stands in a word for each part that is not known. */
enum gap {
    GAP_ANY,       /* any number of words, as from an unquoted variable */
    GAP_TEXT,      /* any text, within one word */
    GAP_NAME,      /* a name or a number, and so no option: a branch, a commit, a date */
    GAP_FOUND,     /* the paths that find comes upon */
    GAP_TEMPORARY, /* the name that mktemp makes up */
    GAP_COUNT
};

/* Starts as {0}. The array is in an arena, and the words are borrowed. */
struct words {
    const struct span *items;
    size_t count;
    size_t room; /* 0 if the array is borrowed too */
};

void words_add(struct words *words, struct span word, struct arena *arena);
void words_add_all(struct words *words, struct words more, struct arena *arena);

/* All but the first `count`; all up to there. Either may be empty. */
struct words words_after(struct words words, size_t count);
struct words words_before(struct words words, size_t count);

/* With a space between each two. */
struct span words_join(struct words words, struct arena *arena);

/* Splits at white space, minding quotes and backslashes: as git's aliases, xargs and env -S do. */
struct words words_split(struct span text, struct arena *arena);

struct span word_of_gap(enum gap gap);
bool word_has_gap(struct span word);
bool word_is_pattern(struct span word);

/* `list` has a space between each two. */
bool word_is_among(struct span word, const char *list);

/* All but the first `count` bytes. */
struct span word_after(struct span word, size_t count);

/* False if it has no '='. */
bool word_split_assignment(struct span word, struct span *name, struct span *value);

/* With an ellipsis for each gap. */
struct span word_shown(struct span word, struct arena *arena);

/*
 * The absolute path that `word` names from `folder`, without "." or "..", by its letters alone. A
 * path whose beginning is not known is put beneath the root.
 */
struct span word_as_path(struct span word, struct span folder, struct arena *arena);
