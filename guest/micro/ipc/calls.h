/* The system calls for talking between tasks. Each is Linux's call of the same name. */
#pragma once

#include "guest/micro/lib/base.h"

/* pipe.c */
long sys_pipe2(user_address numbers, int flags);
long sys_splice(int from, user_address from_offset, int to, user_address to_offset, size_t length,
                unsigned flags);

/* poll.c */
long sys_poll(user_address entries, unsigned count, int timeout);
long sys_ppoll(user_address entries, unsigned count, user_address timeout, user_address mask,
               size_t mask_size);
long sys_select(int count, user_address readable, user_address writable, user_address urgent,
                user_address timeout);
long sys_pselect6(int count, user_address readable, user_address writable, user_address urgent,
                  user_address timeout, user_address mask_and_size);

/* epoll.c */
long sys_epoll_create(int size);
long sys_epoll_create1(int flags);
long sys_epoll_ctl(int epoll_fd, int operation, int fd, user_address event);
long sys_epoll_pwait(int fd, user_address events, int capacity, int timeout, user_address mask,
                     size_t mask_size);

/* eventfd.c and timerfd.c */
long sys_eventfd2(unsigned count, int flags);
long sys_timerfd_create(int clock, int flags);
long sys_timerfd_settime(int fd, int flags, user_address setting, user_address old_setting);
long sys_timerfd_gettime(int fd, user_address setting);

/* socket.c */
long sys_socket(int family, int type, int protocol);
long sys_socketpair(int family, int type, int protocol, user_address numbers);
long sys_shutdown(int fd, int how);

/* binding.c */
long sys_bind(int fd, user_address address, int length);
long sys_getsockname(int fd, user_address address, user_address length);
long sys_getpeername(int fd, user_address address, user_address length);

/* connect.c */
long sys_listen(int fd, int backlog);
long sys_accept4(int fd, user_address address, user_address length, int flags);
long sys_connect(int fd, user_address address, int length);

/* message.c */
long sys_sendto(int fd, user_address bytes, size_t length, int flags, user_address address,
                int address_length);
long sys_recvfrom(int fd, user_address bytes, size_t length, int flags, user_address address,
                  user_address address_length);
long sys_sendmsg(int fd, user_address header, int flags);
long sys_recvmsg(int fd, user_address header, int flags);
long sys_sendmmsg(int fd, user_address headers, unsigned count, int flags);
long sys_recvmmsg(int fd, user_address headers, unsigned count, int flags, user_address timeout);

/* options.c */
long sys_getsockopt(int fd, int level, int name, user_address value, user_address length);
long sys_setsockopt(int fd, int level, int name, user_address value, int length);
