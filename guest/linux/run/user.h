/* Whom a process runs as: see FRAME_USER. */
#pragma once

#include "guest/linux/init.h"

#define USER_MAX_GROUPS 1024

struct user {
    uid_t id;
    gid_t group;
    gid_t groups[USER_MAX_GROUPS];
    int group_count;
    const char *home; /* valid until the next user is resolved */
};

/* In the present root. NULL is root. ENOENT for a name that is not listed. */
int user_resolve(const char *text, struct user *user);
int user_become(const struct user *user);
