/* The images' EROFS layers, and the writable one above them. */
#pragma once

#include "guest/abi/channel.h"
#include "guest/linux/init.h"

/* The block device of frame_extent's image number; or -1 and errno. */
int layers_open_image(uint64_t image);

/* Makes a read-only block device of whole sectors. The caller frees its `path`, even on failure. */
int layers_add_partition(const struct frame_extent *extent, char **path);

/* For each FRAME_LAYER, lowest first. */
int layers_add(struct reader *fields);

/* Mounts them all at `root`, and at `shared` a folder that takes from the same RAM. */
int layers_mount(const char *root, const char *shared);
/* Once that is the root. */
void layers_merge_through_links(void);

/* Whether any layer has something at an absolute path, other than an empty folder. */
bool layers_fill(const char *path);
