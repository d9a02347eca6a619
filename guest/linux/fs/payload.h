/* A large payload, as a file that stays in the image. */
#pragma once

#include "guest/abi/channel.h"

/* Mounts it, read-only, over the file at `path`. It must start on a page. Returns an errno. */
int payload_mount(const struct frame_extent *extent, const char *path);
