/* Small operations on paths. */
#pragma once

#include <dirent.h>

#include "guest/linux/init.h"

/* While /proc is sure to be mounted. */
void paths_open(void);
/* A new open file for the same pipe or file as `fd`; or -1 and errno. */
int path_reopen(int fd, int flags);

/* As mkdir -p. */
int path_make_folders(const char *path);
/* The same for the folder that holds `path`. */
int path_make_parents(const char *path);

bool path_is_folder(const char *path);

/* Lists a folder, following no symlink at `name`. NULL if it is none. */
DIR *listing_open(int parent, const char *name);
/* Leaves out "." and "..". NULL at the end, or if `listing` is. */
const struct dirent *listing_next(DIR *listing);
#define AUTO_LISTING AUTO(listing_close)
void listing_close(DIR **listing);
