/* What a command's arguments mean, in the one spelling that rules are written against. No I/O. */
#pragma once

#include "policy/command/flags.h"

/* What no option says outright. docs/reference/guard.md explains each. */
enum trait {
    TRAIT_UNKNOWN_OPTIONS,
    TRAIT_UNKNOWN_SUBCOMMAND,
    TRAIT_PATHS,
    TRAIT_FORCED_REFSPEC,
    TRAIT_SYSTEM,
    TRAIT_PROJECT,
    TRAIT_UNKNOWN_TARGET,
    TRAIT_FOUND,
    TRAIT_TEMPORARY,
    TRAIT_DEVICE,
    TRAIT_COUNT
};

const char *trait_name(enum trait trait);

/* Where a command runs, as far as that is known: a path is absolute and normal, or empty. */
struct command_place {
    struct span folder;
    struct span project; /* the agent's own working folder */
    struct span home;
    bool operand_exists; /* its only operand is the name of a file there */
};

struct reading {
    struct span program;
    struct span subcommand; /* git's, such as "stash clear"; for others, the first operand */
    struct flags flags;
    bool has[TRAIT_COUNT];
    bool is_understood; /* its options are known, and not merely split up */

    struct span folder;  /* where it acts, which git -C changes */
    struct span script;  /* what it gives to a shell, if anything */
    struct words behind; /* the command that it runs in turn, if any */
    bool is_alias;       /* `script` is all that it does */
};

/* `program` is a bare name. The result borrows from all the arguments. */
struct reading reading_of(struct span program, struct words args, const struct command_place *place,
                          struct arena *arena);

/* Takes the next `-exec COMMAND ;` or the like from what is left of find's arguments. */
bool reading_take_find_action(struct words *args, struct words *command);

/* The two families that it knows. Each is false for a program that is not one of its own. */
bool reading_of_git(struct reading *reading, struct words args, const struct command_place *place,
                    struct arena *arena);
bool reading_of_file_tool(struct reading *reading, struct words args,
                          const struct command_place *place, struct arena *arena);

/* What an operand that is wholly unknown is taken for. */
enum suspicion {
    SUSPECT_LEADING, /* options, if it is unquoted and first, and one unlike it follows */
    SUSPECT_ALL,     /* options, wherever it stands before "--" */
};
void reading_suspect(struct reading *reading, enum suspicion suspicion);
