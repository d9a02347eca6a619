/* A shell script as parsed: POSIX's language with bash's additions, reduced to what may run. */
#pragma once

#include "policy/command/words.h"

/* Of nesting in one script, and of scripts, functions and wrappers within each other. */
#define SHELL_MAX_DEPTH 64

/* Why a script cannot be judged. */
enum doubt {
    DOUBT_NONE,
    DOUBT_SYNTAX,
    DOUBT_LIMIT,
    DOUBT_PROGRAM,
};

enum part_kind {
    PART_TEXT, /* an unquoted brace or comma is always a part of its own */
    PART_PARAMETER,
    PART_NUMBER,   /* arithmetic, or a length */
    PART_COMMANDS, /* $(...) or `...` */
    PART_PROCESS,  /* <(...) or >(...) */
};

/* A parameter's operator, where it has one that is not - = ? or +. */
#define OPERATOR_OTHER '%'

struct part {
    enum part_kind kind;
    bool quoted;
    char sign;        /* the operator */
    bool or_empty;    /* the operator has a colon */
    struct span text; /* or a parameter's name */
    const struct word *index;
    const struct word *inner; /* what follows the operator; an expression */
    const struct step *commands;
    struct part *next;
};

struct word {
    struct part *parts;
    bool assigns; /* it has the form NAME=VALUE */
    bool is_array;
    const struct word *elements;
    struct word *next;
};

enum redirection_kind {
    REDIRECT_READ,
    REDIRECT_WRITE,
    REDIRECT_APPEND,
    REDIRECT_DUPLICATE, /* or a write, if the target is no descriptor */
    REDIRECT_STRING,
    REDIRECT_DOCUMENT, /* the target is its body */
};

struct redirection {
    enum redirection_kind kind;
    bool is_standard; /* it is of standard input or output, not of another descriptor */
    const struct word *target;
    struct redirection *next;
};

enum step_kind {
    STEP_SIMPLE,
    STEP_WORDS, /* they are expanded, and nothing runs: [[ ]], (( )), the patterns of a case */
    STEP_SEQUENCE,
    STEP_MAYBE,     /* a sequence that may not run */
    STEP_OTHERWISE, /* the same, after || */
    STEP_SUBSHELL,
    STEP_PIPELINE,
    STEP_LOOP,
    STEP_FOR,
    STEP_FUNCTION,
};

struct step {
    enum step_kind kind;
    struct span name; /* of a loop's variable or a function */
    struct word *words;
    struct redirection *redirections;
    struct step *children;
    struct step *next;
};

/* The script borrows from the text and the arena. */
MUST_CHECK enum doubt shell_parse(struct span text, struct arena *arena, const struct step **script,
                                  size_t *node_count);

/* Appends `text` with its backslash escapes decoded, as in $'...', echo -e and printf. */
void shell_put_unescaped(struct buffer *out, struct span text);

int shell_is_name_byte(int byte);
