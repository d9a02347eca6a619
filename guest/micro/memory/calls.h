/* The system calls that change an address space. */
#pragma once

#include "guest/micro/lib/base.h"

long sys_brk(user_address end);
long sys_mmap(user_address hint, size_t length, int protection, int flags, int fd, size_t offset);
long sys_munmap(user_address start, size_t length);
long sys_mprotect(user_address start, size_t length, int protection);
long sys_mremap(user_address start, size_t length, size_t new_length, int flags,
                user_address new_start);
long sys_madvise(user_address start, size_t length, int advice);
long sys_msync(user_address start, size_t length, int flags);
long sys_mincore(user_address start, size_t length, user_address vector);
long sys_mlock(user_address start, size_t length);
