/* Follows a shell script without running it, and tells of all that it may do. */
#pragma once

#include "guard/shell/syntax.h"
#include "policy/action.h"
#include "policy/command/reading.h"

/* Each callback returns false to end the walk. What it is given may hold gaps. */
struct shell_observer {
    /* Every program, and so also a wrapper before what it wraps; but no builtin. */
    bool (*command)(void *context, struct words argv, const struct reading *reading,
                    struct span folder);
    /* A redirection or a sourced script, by its absolute path, which may be a pattern. */
    bool (*file)(void *context, enum action action, struct span path);
    /* What cannot be followed. `argv` is the command in question, if there is one. */
    bool (*doubt)(void *context, enum doubt doubt, struct words argv);
    void *context;
};

/* Of the environment, only the place's `home` and `folder` are known. It does no I/O. */
void shell_follow(struct span script, const struct command_place *place,
                  const struct shell_observer *observer);
