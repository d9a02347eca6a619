/* The system calls for processes, signals and time. */
#pragma once

#include "guest/micro/lib/base.h"

/* task.c */
long sys_clone(unsigned flags, user_address stack, user_address parent_id, user_address child_id,
               user_address thread_pointer);
long sys_clone3(user_address arguments, size_t size);
long sys_fork(void);
long sys_vfork(void);
long sys_set_tid_address(user_address address);

/* exec.c */
long sys_execveat(int folder, user_address path, user_address argv, user_address envp, int flags);
long sys_execve(user_address path, user_address argv, user_address envp);

/* exit.c */
long sys_exit(int status);
long sys_exit_group(int status);

/* children.c */
long sys_wait4(int id, user_address status, unsigned options, user_address usage);
long sys_waitid(unsigned type, int id, user_address info, unsigned options, user_address usage);

/* identity.c */
long sys_getpid(void);
long sys_getppid(void);
long sys_gettid(void);
long sys_getpgid(int id);
long sys_getpgrp(void);
long sys_getsid(int id);
long sys_setpgid(int id, int group);
long sys_setsid(void);
long sys_setresuid(unsigned real, unsigned effective, unsigned saved);
long sys_setreuid(unsigned real, unsigned effective);
long sys_setuid(unsigned id);
long sys_getresuid(user_address real, user_address effective, user_address saved);
long sys_setgroups(unsigned count, user_address ids);
long sys_getgroups(int room, user_address ids);
long sys_capget(user_address header, user_address data);
long sys_prctl(int option, uint64_t argument);

/* system.c */
long sys_uname(user_address out);
long sys_sethostname(user_address name, unsigned length);
long sys_sysinfo(user_address out);
long sys_getrandom(user_address buffer, size_t length, unsigned flags);
long sys_prlimit64(int id, unsigned resource, user_address in, user_address out);
long sys_getrlimit(unsigned resource, user_address out);
long sys_setrlimit(unsigned resource, user_address in);
long sys_getpriority(unsigned which, int id);
long sys_setpriority(unsigned which, int id, int niceness);
long sys_sched_getscheduler(int id);
long sys_sched_setparam(int id, user_address in);
long sys_sched_setscheduler(int id, int policy, user_address in);
long sys_sched_getparam(int id, user_address out);
long sys_sched_get_priority_min(int policy);
long sys_sched_get_priority_max(int policy);
long sys_sched_rr_get_interval(int id, user_address out);
long sys_sched_getaffinity(int id, size_t size, user_address out);
long sys_sched_setaffinity(int id, size_t size, user_address in);
long sys_getcpu(user_address cpu, user_address node);

/* scheduler.c */
long sys_sched_yield(void);

/* futex.c */
long sys_futex(user_address address, int operation, unsigned value, user_address timeout,
               user_address other, unsigned third);
long sys_set_robust_list(user_address head, size_t size);
long sys_get_robust_list(int id, user_address head, user_address size);

/* signal_calls.c */
long sys_rt_sigaction(int number, user_address in, user_address out, size_t size);
long sys_rt_sigprocmask(int how, user_address in, user_address out, size_t size);
long sys_rt_sigpending(user_address out, size_t size);
long sys_pause(void);
long sys_rt_sigsuspend(user_address mask, size_t size);
long sys_rt_sigtimedwait(user_address in, user_address out, user_address timeout, size_t size);
long sys_sigaltstack(user_address in, user_address out);
long sys_rt_sigreturn(void);
long sys_kill(int id, int number);
long sys_tgkill(int process_id, int task_id, int number);
long sys_tkill(int task_id, int number);
long sys_rt_sigqueueinfo(int id, int number, user_address in);
long sys_rt_tgsigqueueinfo(int process_id, int task_id, int number, user_address in);

/* clock_calls.c */
long sys_clock_gettime(int clock, user_address out);
long sys_clock_getres(int clock, user_address out);
long sys_clock_settime(int clock, user_address in);
long sys_gettimeofday(user_address out, user_address zone);
long sys_time(user_address out);
long sys_clock_nanosleep(int clock, int flags, user_address request, user_address remaining);
long sys_nanosleep(user_address request, user_address remaining);
long sys_times(user_address out);
long sys_getrusage(int who, user_address out);

/* alarm.c */
long sys_getitimer(int which, user_address out);
long sys_setitimer(int which, user_address in, user_address out);
long sys_alarm(unsigned seconds);
long sys_timer_create(int clock, user_address in, user_address out);
long sys_timer_settime(int id, int flags, user_address in, user_address out);
long sys_timer_gettime(int id, user_address out);
long sys_timer_getoverrun(int id);
long sys_timer_delete(int id);

/* x86/cpu.c */
long sys_arch_prctl(int request, user_address address);
