/* The system calls about files. Each is as Linux's. */
#pragma once

#include "guest/micro/lib/base.h"

long sys_openat(int at, user_address path, int flags, unsigned mode);
long sys_memfd_create(user_address name, unsigned flags);

long sys_close(int fd);
long sys_close_range(unsigned first, unsigned last, unsigned flags);
long sys_dup(int fd);
long sys_dup3(int fd, int new_fd, int flags);
long sys_dup2(int fd, int new_fd);
long sys_fcntl(int fd, int command, long argument);
long sys_ioctl(int fd, unsigned request, user_address argument);

long sys_read(int fd, user_address buffer, size_t length);
long sys_write(int fd, user_address buffer, size_t length);
long sys_pread64(int fd, user_address buffer, size_t length, long offset);
long sys_pwrite64(int fd, user_address buffer, size_t length, long offset);
long sys_readv(int fd, user_address vector, size_t count);
long sys_writev(int fd, user_address vector, size_t count);
long sys_preadv(int fd, user_address vector, size_t count, long offset);
long sys_pwritev(int fd, user_address vector, size_t count, long offset);
long sys_preadv2(int fd, user_address vector, size_t count, long offset, long high, int flags);
long sys_pwritev2(int fd, user_address vector, size_t count, long offset, long high, int flags);
long sys_sendfile(int to_fd, int from_fd, user_address offset, size_t length);
long sys_copy_file_range(int from_fd, user_address from_offset, int to_fd, user_address to_offset,
                         size_t length, unsigned flags);
long sys_lseek(int fd, long offset, int whence);
long sys_getdents64(int fd, user_address buffer, unsigned length);
long sys_fallocate(int fd, int mode, long offset, long length);
long sys_fadvise64(int fd, long offset, long length, int advice);
long sys_fsync(int fd);

long sys_mkdirat(int at, user_address path, unsigned mode);
long sys_mknodat(int at, user_address path, unsigned mode, unsigned device);
long sys_symlinkat(user_address target, int at, user_address path);
long sys_readlinkat(int at, user_address path, user_address buffer, int size);
long sys_linkat(int source_at, user_address source_path, int at, user_address path, int flags);
long sys_unlinkat(int at, user_address path, int flags);
long sys_renameat2(int from_at, user_address from_path, int to_at, user_address to_path,
                   unsigned flags);
long sys_chdir(user_address path);
long sys_fchdir(int fd);
long sys_getcwd(user_address buffer, size_t size);
long sys_umask(unsigned mask);

long sys_newfstatat(int at, user_address path, user_address buffer, int flags);
long sys_fstat(int fd, user_address buffer);
long sys_statx(int at, user_address path, int flags, unsigned mask, user_address buffer);
long sys_faccessat2(int at, user_address path, int mode, int flags);
long sys_statfs(user_address path, user_address buffer);
long sys_fstatfs(int fd, user_address buffer);

long sys_getxattr(user_address path, user_address name, user_address value, size_t size);
long sys_lgetxattr(user_address path, user_address name, user_address value, size_t size);
long sys_fgetxattr(int fd, user_address name, user_address value, size_t size);
long sys_listxattr(user_address path, user_address names, size_t size);
long sys_llistxattr(user_address path, user_address names, size_t size);
long sys_flistxattr(int fd, user_address names, size_t size);

long sys_fchmodat(int at, user_address path, unsigned mode);
long sys_fchmod(int fd, unsigned mode);
long sys_fchownat(int at, user_address path, unsigned owner, unsigned group, int flags);
long sys_fchown(int fd, unsigned owner, unsigned group);
long sys_truncate(user_address path, long size);
long sys_ftruncate(int fd, long size);
long sys_utimensat(int at, user_address path, user_address times, int flags);
long sys_futimesat(int at, user_address path, user_address times);
long sys_utime(user_address path, user_address times);

long sys_flock(int fd, int operation);
