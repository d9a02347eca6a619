/* fork, vfork, execve, wait, groups and orphans. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "report.h"

static char *self;
static int copied = 1;

static void change_copy(void)
{
    copied = 2;
    _exit(copied + 40);
}

static void execute_self(void)
{
    int kept = open("/dev/null", O_RDONLY);
    dup2(kept, 20);
    dup3(kept, 21, O_CLOEXEC);
    signal(SIGUSR1, SIG_IGN);
    execve(self, (char *[]){"renamed", "again", "two words", NULL}, (char *[]){"A=b", NULL});
}

static int after_execve(char **argv)
{
    printf("%s|%s|%s|%s\n", argv[0], argv[1], argv[2], getenv("A"));
    fflush(stdout);
    SHOW(fcntl(20, F_GETFD));
    SHOW(fcntl(21, F_GETFD));
    SHOW(signal(SIGUSR1, SIG_DFL) == SIG_IGN);
    SHOW(getauxval(AT_PAGESZ));
    return 9;
}

static int try_program(const char *name, const char *text, mode_t mode)
{
    int fd = open(name, O_WRONLY | O_CREAT, mode);
    dprintf(fd, "%s", text);
    close(fd);
    pid_t child;
    int failure = posix_spawn(&child, name, NULL, NULL, (char *[]){"x", "arg", NULL}, environ);
    return failure ? -failure : status_of(child);
}

static void programs(void)
{
    SHOW(in_child(execute_self));
    SHOW(try_program("./plain", "echo", 0644));
    SHOW(try_program("./garbage", "\177ELF garbage", 0755));
    SHOW(try_program("./empty", "", 0755));
    SHOW(try_program("./script", "#! /bin/echo  one  argument \n", 0755));
    SHOW(try_program("./nested", "#!./script\n", 0755));
    SHOW(try_program("./loop", "#!./loop\n", 0755));
    SHOW(try_program("./orphaned", "#!/absent\n", 0755));
    SHOW(execve("/", (char *[]){"x", NULL}, environ));
    SHOW(syscall(SYS_execve, self, 8, environ));
    static char huge[200000];
    memset(huge, 'x', sizeof huge - 1);
    SHOW(execve(self, (char *[]){huge, NULL}, environ));
}

static pid_t start_sleeper(void)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    for (;;)
        pause();
}

static void stopping(void)
{
    int status;
    siginfo_t info;
    pid_t child = start_sleeper();
    SHOW(waitpid(child, &status, WNOHANG));
    kill(child, SIGSTOP);
    SHOW(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
    kill(child, SIGCONT);
    SHOW(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
    SHOW(setpgid(child, 0));
    SHOW(getpgid(child) == child);
    SHOW(kill(-child, SIGTERM));
    SHOW(waitid(P_PGID, child, &info, WEXITED | WNOWAIT));
    SHOW(info.si_code * 100 + info.si_status);
    SHOW(kill(child, 0));
    SHOW(status_of(child));
    SHOW(kill(child, 0));
    SHOW(wait(NULL));
}

static void sessions(void)
{
    SHOW(setsid() == getpid());
    SHOW(setsid());
    SHOW(setpgid(0, 0));
    SHOW(getsid(0) == getpgrp());
}

static void leave_an_orphan(void)
{
    pid_t parent = getpid();
    if (fork() == 0) {
        while (getppid() == parent)
            usleep(1000);
        _exit(5);
    }
}

static void orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    in_child(leave_an_orphan);
    SHOW(status_of(-1));
    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0)
        _exit(0);
    SHOW(wait(NULL));
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return after_execve(argv);
    self = argv[0];
    SHOW(chdir(argv[1]));
    SHOW(in_child(change_copy));
    SHOW(copied);
    programs();
    stopping();
    SHOW(in_child(sessions));
    SHOW(in_child(orphans));

    int ended = 0;
    for (int i = 0; i < 200; i++)
        ended += WEXITSTATUS(in_child(change_copy)) == 42;
    SHOW(ended);
    struct rlimit limit = {10, 5};
    SHOW(setrlimit(RLIMIT_NOFILE, &limit));
    SHOW(getuid() + getegid());
    SHOW(kill(getppid(), 0));
    SHOW(syscall(SYS_sched_getscheduler, getppid()) >= 0);
    return 0;
}
