/* What the gate is asked: who wants to do what, to which resource. Everything is borrowed. */
#pragma once

#include "policy/capability.h"

struct agent {
    struct digest identity; /* of the container */
    const char *name;       /* these three may be NULL, which policy sees as "" */
    const char *version;
    const char *publisher; /* the verified key's id, ed25519:HEX */
};

enum action {
    ACTION_FS_READ,
    ACTION_FS_WRITE,
    ACTION_FS_LIST,
    ACTION_FS_DELETE,
};

/* A receipt's `tool_name`, such as "fs.read". */
const char *action_name(enum action action);

enum file_kind {
    FILE_KIND_REGULAR,
    FILE_KIND_FOLDER,
    FILE_KIND_SYMLINK,
    FILE_KIND_OTHER,
};

/* For a create, or the target of a rename or link, `kind` is that of what will be there. */
struct file_resource {
    struct span path; /* as the guest sees it: any bytes, but refused unless path_is_normal */
    enum file_kind kind;
    uint64_t links; /* st_nlink of what is at `path` now; 0 if nothing is */
    bool reserved;  /* it is one of rvm's roots of trust, which no grant reaches */
};

struct request {
    const struct capability *capability; /* the one presented; NULL is refused */
    enum action action;
    struct file_resource file;
};
