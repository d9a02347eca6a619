/* One call, while it is being judged. Each function is false once the answer is a refusal. */
#pragma once

#include "guard/guard.h"
#include "guard/shell/syntax.h"
#include "policy/command/reading.h"

struct judging {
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
bool judging_ask(struct judging *judging, struct request request);
bool judging_doubt(struct judging *judging, enum doubt doubt);

/* An absolute path: by that name, and by the one that its symlinks lead to. */
bool judging_path(struct judging *judging, enum action action, struct span path, bool is_deep);

/* The same for the pattern as it is written, and for each file that it matches now. */
bool judging_pattern(struct judging *judging, enum action action, struct span pattern,
                     bool is_deep);

bool judging_path_exists(struct span path);
bool judging_path_is_folder(struct span path);
