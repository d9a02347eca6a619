/* A simple command: its assignments, then a function, a builtin or a program. */
#include "guard/shell/walk.h"

static void assign(struct walk *walk, const struct word *word)
{
    struct words elements = expand_words(walk, word->elements);
    variable_assign(walk, expand_whole(walk, word), word->is_array ? &elements : NULL);
}

/* Its assignments may have been local, so the caller's values remain possible. */
void simple_call(struct walk *walk, struct definition *function, struct words args)
{
    const struct span positional = span_of_string("@");
    const struct binding *mark = walk->bindings;
    struct words callers;
    if (!variable_get(walk, positional, &callers))
        words_add(&callers, word_of_gap(GAP_ANY), &walk->arena);
    function->was_used = true;
    variable_set_all(walk, positional, args);
    walk_step(walk, function->body);
    variables_doubt_since(walk, mark);
    variable_set_all(walk, positional, callers);
}

/* Takes out the bindings from `newest` back to `mark`, and keeps those made since. */
static void forget(struct walk *walk, const struct binding *newest, struct binding *mark)
{
    struct binding **link = &walk->bindings;
    while (*link != newest)
        link = &(*link)->older;
    *link = mark;
}

static bool declares(struct words argv)
{
    return argv.count > 0 && word_is_among(argv.items[0], "export local declare typeset readonly");
}

void simple_follow(struct walk *walk, const struct step *step)
{
    const struct word *command = step->words;
    while (command && command->assigns)
        command = command->next;
    struct words argv = {0};
    for (const struct word *word = command; word && !walk->stopped; word = word->next) {
        if (word->assigns && declares(argv))
            assign(walk, word);
        else
            expand_word(walk, word, &argv);
    }

    struct binding *mark = walk->bindings;
    for (const struct word *word = step->words; word != command; word = word->next)
        assign(walk, word);
    if (argv.count == 0) {
        /* As in $(< FILE). */
        if (!step->words && step->redirections->kind == REDIRECT_READ)
            walk_print(walk, walk->input);
        return;
    }
    const struct binding *for_this_command = walk->bindings;
    struct definition *function = definition_find(walk, walk->functions, argv.items[0]);
    if (function)
        simple_call(walk, function, words_after(argv, 1));
    else
        program_follow(walk, argv);
    forget(walk, for_this_command, mark);
}
