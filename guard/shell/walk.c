/* The flow of a script: every branch is taken, and every loop goes round. */
#include "guard/shell/walk.h"

#define BUDGET (24 * MIB)
#define STEP_COST 512
#define SCRIPT_BYTE_COST 8
/* A script's own nesting is bounded by the parser, and makes a few levels of steps for each. */
#define MAX_WALK_DEPTH (4 * SHELL_MAX_DEPTH)

void walk_doubt(struct walk *walk, enum doubt doubt, struct words argv)
{
    if (!walk->stopped)
        walk->stopped =
            !walk->observer->doubt(walk->observer->context, doubt, argv) || doubt == DOUBT_LIMIT;
}

bool walk_spend(struct walk *walk, size_t cost)
{
    if (cost > walk->budget)
        walk_doubt(walk, DOUBT_LIMIT, (struct words){0});
    else
        walk->budget -= cost;
    return !walk->stopped;
}

bool walk_descend(struct walk *walk)
{
    if (walk->depth == MAX_WALK_DEPTH)
        walk_doubt(walk, DOUBT_LIMIT, (struct words){0});
    if (!walk_spend(walk, STEP_COST))
        return false;
    walk->depth++;
    return true;
}

void walk_print(struct walk *walk, struct span text)
{
    if (walk->output && walk_spend(walk, text.length))
        buffer_put(walk->output, text);
}

struct subshell walk_enter(struct walk *walk)
{
    return (struct subshell){walk->bindings, TAKE(walk->traps)};
}

static void run_traps(struct walk *walk)
{
    for (const struct definition *trap = TAKE(walk->traps); trap; trap = trap->older)
        walk_script(walk, trap->text);
}

void walk_leave(struct walk *walk, struct subshell outside)
{
    run_traps(walk);
    walk->bindings = outside.bindings;
    walk->traps = outside.traps;
}

struct span walk_capture(struct walk *walk, const struct step *step)
{
    AUTO_BUFFER struct buffer printed = {0};
    struct buffer *output = walk->output;
    struct subshell outside = walk_enter(walk);
    walk->output = &printed;
    walk_step(walk, step);
    walk_leave(walk, outside);
    walk->output = output;
    return arena_copy(&walk->arena, buffer_span(&printed));
}

static void follow_children(struct walk *walk, const struct step *step)
{
    for (const struct step *child = step->children; child && !walk->stopped; child = child->next)
        walk_step(walk, child);
}

static void follow_subshell(struct walk *walk, const struct step *step)
{
    struct subshell outside = walk_enter(walk);
    follow_children(walk, step);
    walk_leave(walk, outside);
}

static void follow_pipeline(struct walk *walk, const struct step *step)
{
    struct span input = walk->input;
    const struct step *stage = step->children;
    for (; stage->next; stage = stage->next)
        walk->input = walk_capture(walk, stage);
    struct subshell outside = walk_enter(walk);
    walk_step(walk, stage);
    walk_leave(walk, outside);
    walk->input = input;
}

/* `a || b` prints what one of them does, not both. */
static void follow_maybe(struct walk *walk, const struct step *step)
{
    const struct binding *mark = walk->bindings;
    struct buffer *output = walk->output;
    if (step->kind == STEP_OTHERWISE && output && output->length > 0)
        walk->output = NULL;
    follow_children(walk, step);
    walk->output = output;
    variables_doubt_since(walk, mark);
}

/* The second round sees what the first has assigned. */
static void follow_loop(struct walk *walk, const struct step *step)
{
    const struct binding *mark = walk->bindings;
    follow_maybe(walk, step);
    if (walk->bindings != mark)
        follow_maybe(walk, step);
}

static void follow_for(struct walk *walk, const struct step *step)
{
    struct words items = expand_words(walk, step->words);
    for (size_t i = 0; i < items.count && !walk->stopped; i++) {
        bool is_open = span_equal(items.items[i], word_of_gap(GAP_ANY));
        variable_set(walk, step->name, is_open ? word_of_gap(GAP_TEXT) : items.items[i]);
        follow_children(walk, step);
    }
}

void walk_unredirected(struct walk *walk, const struct step *step)
{
    switch (step->kind) {
    case STEP_SIMPLE:
        simple_follow(walk, step);
        break;
    case STEP_WORDS:
        for (const struct word *word = step->words; word; word = word->next)
            expand_whole(walk, word);
        break;
    case STEP_SEQUENCE:
        follow_children(walk, step);
        break;
    case STEP_MAYBE:
    case STEP_OTHERWISE:
        follow_maybe(walk, step);
        break;
    case STEP_SUBSHELL:
        follow_subshell(walk, step);
        break;
    case STEP_PIPELINE:
        follow_pipeline(walk, step);
        break;
    case STEP_LOOP:
        follow_loop(walk, step);
        break;
    case STEP_FOR:
        follow_for(walk, step);
        break;
    case STEP_FUNCTION:
        definition_add(walk, &walk->functions, step->name)->body = step->children;
    }
}

void walk_step(struct walk *walk, const struct step *step)
{
    if (!walk_descend(walk))
        return;
    if (step->words || step->redirections)
        variables_try_all(walk, redirect_and_follow, step);
    else
        walk_unredirected(walk, step);
    walk->depth--;
}

void walk_script(struct walk *walk, struct span text)
{
    if (!walk_spend(walk, text.length * SCRIPT_BYTE_COST))
        return;
    /* What was one word to the outer shell is split by this one. */
    uint8_t *script = arena_new(&walk->arena, text.length, 1);
    for (size_t i = 0; i < text.length; i++)
        script[i] = text.data[i] == GAP_TEXT ? GAP_ANY : text.data[i];
    const struct step *parsed;
    size_t nodes;
    enum doubt doubt = shell_parse(span_of(script, text.length), &walk->arena, &parsed, &nodes);
    if (doubt)
        walk_doubt(walk, doubt, (struct words){0});
    else if (walk_spend(walk, nodes * sizeof(struct part)))
        walk_step(walk, parsed);
}

/* A trap runs at the end. A function that is not called here may be, by the agent's next call. */
static void follow_leftovers(struct walk *walk)
{
    struct span unknown = word_of_gap(GAP_ANY);
    run_traps(walk);
    for (struct definition *function = walk->functions; function; function = function->older) {
        if (!function->was_used)
            simple_call(walk, function, (struct words){.items = &unknown, .count = 1});
    }
    run_traps(walk);
}

void shell_follow(struct span script, const struct command_place *place,
                  const struct shell_observer *observer)
{
    struct walk walk = {.observer = observer, .place = *place, .budget = BUDGET};
    variable_set(&walk, span_of_string("SHELL"), span_of_string("/bin/sh"));
    variable_set(&walk, span_of_string("IFS"), span_of_string(" \t\n"));
    variable_set(&walk, span_of_string("HOME"), place->home);
    variable_set(&walk, span_of_string("PWD"), place->folder);
    walk_script(&walk, script);
    follow_leftovers(&walk);
    arena_release(&walk.arena);
}
