/* What the files that follow a script share. Once `stopped`, every function does nothing more. */
#pragma once

#include "guard/shell/shell.h"

#define WALK_MAX_CHOICES 16

/* The newest comes first. A scalar is one word, and "@" holds the positional parameters. */
struct binding {
    struct span name;
    struct words values;
    bool is_doubtful; /* the assignment may not have run, so an older one may hold */
    struct binding *older;
};

/* A step is followed once for each combination of the values that its variables may have. */
struct choices {
    struct choice {
        struct span name;
        size_t chosen;
        size_t count;
    } items[WALK_MAX_CHOICES];
    size_t count;
};

/* A function, a trap, or a file that the script has written. */
struct definition {
    struct span name;
    const struct step *body;
    struct span text;
    bool was_used;
    struct definition *older;
};

struct walk {
    const struct shell_observer *observer;
    struct command_place place;
    struct arena arena;
    size_t budget;
    unsigned depth;
    bool stopped;

    struct binding *bindings;
    struct choices *choices;
    struct definition *functions;
    struct definition *traps;
    struct definition *files;
    unsigned pipe_count;

    struct span input;     /* what standard input holds */
    struct buffer *output; /* NULL unless something will read it */
};

/* What is put back when a subshell ends, once its traps have run. */
struct subshell {
    struct binding *bindings;
    struct definition *traps;
};

struct subshell walk_enter(struct walk *walk);
void walk_leave(struct walk *walk, struct subshell outside);

/* walk.c. One budget bounds time and memory: a unit is about a byte. */
bool walk_spend(struct walk *walk, size_t cost);
bool walk_descend(struct walk *walk);
void walk_doubt(struct walk *walk, enum doubt doubt, struct words argv);
void walk_step(struct walk *walk, const struct step *step);
void walk_unredirected(struct walk *walk, const struct step *step);
void walk_script(struct walk *walk, struct span text);
/* In a subshell. The result is what it prints. */
struct span walk_capture(struct walk *walk, const struct step *step);
void walk_print(struct walk *walk, struct span text);

/* redirect.c */
void redirect_and_follow(struct walk *walk, const struct step *step);

/* variables.c */
void variable_set(struct walk *walk, struct span name, struct span value);
void variable_set_all(struct walk *walk, struct span name, struct words values);
/* False if the script has not set it. */
bool variable_get(struct walk *walk, struct span name, struct words *values);
/* NAME=VALUE and its kin. `elements` are an array's, or NULL. */
void variable_assign(struct walk *walk, struct span assignment, const struct words *elements);
void variables_doubt_since(struct walk *walk, const struct binding *mark);
/* Calls `follow` for each combination, and keeps what any of them has assigned. */
void variables_try_all(struct walk *walk, void (*follow)(struct walk *, const struct step *),
                       const struct step *step);
struct words walk_one_word(struct walk *walk, struct span word);
struct span walk_folder(struct walk *walk);
struct span walk_path(struct walk *walk, struct span word);
struct definition *definition_add(struct walk *walk, struct definition **list, struct span name);
struct definition *definition_find(struct walk *walk, struct definition *list, struct span name);

/* expand.c: into any number of fields, or unsplit into one. Patterns are left as they are. */
void expand_word(struct walk *walk, const struct word *word, struct words *done);
struct words expand_words(struct walk *walk, const struct word *first);
struct span expand_whole(struct walk *walk, const struct word *word);

/* braces.c: calls `each` with the parts of every word that brace expansion makes. */
typedef void braces_visitor(void *context, const struct part *parts, size_t count, bool is_made);
void braces_expand(struct walk *walk, const struct word *word, braces_visitor *each, void *context);

/* simple.c */
void simple_follow(struct walk *walk, const struct step *step);
void simple_call(struct walk *walk, struct definition *function, struct words args);

/* program.c: a builtin or a program. */
void program_follow(struct walk *walk, struct words argv);
/* A script in a new shell, with `args` as its positional parameters. */
void program_run_shell(struct walk *walk, struct span script, struct words args);
/* What the file holds, if the script has shown that. */
bool program_find_script(struct walk *walk, struct span word, struct span *script);

/* Each is false for a name that is not one of its own. */
bool builtin_follow(struct walk *walk, struct span name, struct words args);
bool wrapper_follow(struct walk *walk, struct span name, struct words args);

/* output.c: what a command prints, as far as can be told. */
void output_of_echo(struct walk *walk, struct words args);
void output_of_printf(struct walk *walk, struct words args);
void output_of_program(struct walk *walk, const struct reading *reading);
void output_of_lookup(struct walk *walk, struct words names);
