/* The files that well-known programs read, write or delete, by their arguments. */
#pragma once

#include "policy/action.h"
#include "policy/command/reading.h"

struct file_use {
    enum action action;
    struct span word;  /* as it was given; it may be a pattern */
    bool is_deep;      /* if it is a folder, what it holds is used too */
    bool is_first_use; /* it is made from its own template, as by cp .env.example .env */

    /* For the target of a copy or a move. If it is a folder, these land in it. */
    struct words sources;
    bool is_folder; /* whatever is there now */
};

/* False ends the list, and is then the result. */
typedef bool file_use_visitor(void *context, const struct file_use *use);
bool file_uses_visit(const struct reading *reading, struct words args, file_use_visitor *each,
                     void *context);
