/* For syscalls.c: the system calls that are newer ones with some arguments fixed. */
#pragma once

#include <fcntl.h>

#include "guest/micro/fs/calls.h"
#include "guest/micro/ipc/calls.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define OLDER(call, newer)        \
    static inline long sys_##call \
    {                             \
        return sys_##newer;       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

OLDER(open(user_address path, int flags, unsigned mode), openat(AT_FDCWD, path, flags, mode))
OLDER(creat(user_address path, unsigned mode), open(path, O_CREAT | O_WRONLY | O_TRUNC, mode))
OLDER(mkdir(user_address path, unsigned mode), mkdirat(AT_FDCWD, path, mode))
OLDER(mknod(user_address path, unsigned mode, unsigned device),
      mknodat(AT_FDCWD, path, mode, device))
OLDER(symlink(user_address target, user_address path), symlinkat(target, AT_FDCWD, path))
OLDER(readlink(user_address path, user_address to, int size), readlinkat(AT_FDCWD, path, to, size))
OLDER(link(user_address from, user_address to), linkat(AT_FDCWD, from, AT_FDCWD, to, 0))
OLDER(unlink(user_address path), unlinkat(AT_FDCWD, path, 0))
OLDER(rmdir(user_address path), unlinkat(AT_FDCWD, path, AT_REMOVEDIR))
OLDER(renameat(int from_at, user_address from, int to_at, user_address to),
      renameat2(from_at, from, to_at, to, 0))
OLDER(rename(user_address from, user_address to), renameat(AT_FDCWD, from, AT_FDCWD, to))

OLDER(stat(user_address path, user_address to), newfstatat(AT_FDCWD, path, to, 0))
OLDER(lstat(user_address path, user_address to),
      newfstatat(AT_FDCWD, path, to, AT_SYMLINK_NOFOLLOW))
OLDER(faccessat(int at, user_address path, int mode), faccessat2(at, path, mode, 0))
OLDER(access(user_address path, int mode), faccessat(AT_FDCWD, path, mode))
OLDER(chmod(user_address path, unsigned mode), fchmodat(AT_FDCWD, path, mode))
OLDER(chown(user_address path, unsigned owner, unsigned group),
      fchownat(AT_FDCWD, path, owner, group, 0))
OLDER(lchown(user_address path, unsigned owner, unsigned group),
      fchownat(AT_FDCWD, path, owner, group, AT_SYMLINK_NOFOLLOW))
OLDER(utimes(user_address path, user_address times), futimesat(AT_FDCWD, path, times))

OLDER(pipe(user_address numbers), pipe2(numbers, 0))
OLDER(eventfd(unsigned count), eventfd2(count, 0))
OLDER(epoll_wait(int fd, user_address events, int capacity, int timeout),
      epoll_pwait(fd, events, capacity, timeout, 0, 0))
OLDER(accept(int fd, user_address address, user_address length), accept4(fd, address, length, 0))
