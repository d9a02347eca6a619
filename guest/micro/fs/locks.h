/* Advisory locks: flock's, and fcntl's record and open-file locks. They hold within the guest. */
#pragma once

#include "guest/micro/fs/fd.h"

/* F_GETLK, F_SETLK, F_SETLKW and their F_OFD forms. */
long locks_control(int fd, struct file *file, int command, user_address argument);

/* `table` has closed a descriptor of `file`, which ends all its record locks on that node. */
void locks_release_records(struct file *file, const struct fd_table *table);
/* Ends the locks that belong to the open file itself. */
void locks_release_file(struct file *file);
