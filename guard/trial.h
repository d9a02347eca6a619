/* One call, while it is being judged. Each function is false once the answer is a refusal. */
#pragma once

#include "guard/file_uses.h"
#include "guard/guard.h"
#include "guard/shell/syntax.h"

struct trial {
    const struct guard *guard;
    const struct guard_call *call;
    struct guard_answer *answer;
    struct command_place place;

    struct words argv;  /* the command that is being judged, if there is one */
    struct span folder; /* where its paths begin */
    size_t paths_left;
    size_t entries_left;
    struct arena arena;
};

/* Puts the request before the gate, with a capability for all of its kind. */
bool trial_ask(struct trial *trial, struct request request);
bool trial_doubt(struct trial *trial, enum doubt doubt);

/* An absolute path: by that name, and by the one that its symlinks lead to. */
bool trial_path(struct trial *trial, enum action action, struct span path, bool is_deep);

/* The same for the pattern as it is written, and for each file that it matches now. */
bool trial_pattern(struct trial *trial, enum action action, struct span pattern, bool is_deep);

bool trial_path_exists(struct span path);
bool trial_path_is_folder(struct span path);
