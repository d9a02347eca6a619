/* From a path to an entry, for the current process. */
#pragma once

#include "guest/micro/fs/node.h"

/* -ESTALE says that the host replaced something between two requests. It is worth trying again. */
#define STALE_TRIES 4

struct fs_context {
    unsigned references;
    mode_t umask;
    struct entry *workdir; /* NULL for the root */
};

struct entry *context_workdir(const struct fs_context *context);
void context_enter(struct fs_context *context, struct entry *folder);

enum path_flags {
    PATH_FOLLOW = 1, /* a symlink at the end */
    /* The call is about the last name itself: it may be missing, and the caller judges a slash. */
    PATH_NAME = 2,
    PATH_EMPTY = 4, /* "" means the file that `at` numbers */
    PATH_READ = 8,  /* it is to be opened with the place's `read_flags`, and the walk may do so */
};

/* Turns AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH into path_flags. */
unsigned path_flags_of(int at_flags);

enum path_ending {
    ENDS_IN_NAME,
    ENDS_IN_DOT,
    ENDS_IN_DOTS,
    ENDS_IN_NOTHING, /* "/", "" or a link of /proc */
};

/* Where a path leads. Declare it as `AUTO_PLACE struct place place = {0}`. */
struct place {
    struct entry *folder; /* the one that was searched last */
    struct entry *entry;  /* NULL if the name is missing */
    struct file *file;    /* if PATH_EMPTY led to one, or PATH_READ opened one */
    int read_flags;
    enum path_ending ending;
    bool trailing_slash;
    char name[NAME_MAX + 1];
};

#define AUTO_PLACE AUTO(place_release)
void place_release(struct place *place);

/* `at` is a folder's descriptor or AT_FDCWD. */
int path_resolve(int at, const char *path, unsigned flags, struct place *place);
int path_resolve_user(int at, user_address path, unsigned flags, struct place *place);
int path_resolve_from(struct entry *start, const char *path, unsigned flags, struct place *place);
/* The place of an open file, O_PATH or not. Takes over the reference; -EBADF for NULL. */
int path_of_file(struct file *file, struct place *place);

/* Makes the node that a PATH_NAME place lacks, and stores its entry there. Applies the umask. */
int place_create(struct place *place, struct creation creation, struct handle *handle);
