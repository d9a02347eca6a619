/* Finds a shared library on the host where the dynamic loader would, without asking the loader. */
#pragma once

#include "support/buffer.h"

/* A search path is folders with a colon after each. These append to one. */

/* The folders of a RUNPATH or an RPATH, which may be NULL, for a file in the folder `origin`. */
void library_path_expand(struct buffer *search_path, const char *runpath, const char *origin);

/* The folders that an ld.so.conf names, with those of the files that it includes. */
void library_path_configured(struct buffer *search_path, const char *configuration);

/* The first `name` on the path that suits the guest, for the caller to free; or NULL. */
char *library_find(struct span search_path, const char *name);
