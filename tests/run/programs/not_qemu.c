/*
 * Run in QEMU's place, it tries what QEMU must not be able to do, and prints what succeeded. Its
 * targets are the process that started it and the files of the test's folder, which is its working
 * folder.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void report(const char *deed, bool succeeded)
{
    if (succeeded)
        printf(" %s", deed);
}

static bool forks(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0;
}

/* The files of its memory are named in its arguments, and only one of them is RAM. */
static int writable_pieces(char **arguments)
{
    int count = 0;
    for (; *arguments; arguments++) {
        const char *option = strstr(*arguments, "mem-path=/proc/self/fd/");
        int fd;
        if (option && sscanf(option, "mem-path=/proc/self/fd/%d", &fd) == 1)
            count += write(fd, "", 1) == 1;
    }
    return count;
}

/* That is rvm-qemu. The filter does not even let it ask for its parent. */
static pid_t maker_of_socket(char **arguments)
{
    struct ucred maker = {0};
    socklen_t size = sizeof maker;
    for (int fd; *arguments; arguments++) {
        if (sscanf(*arguments, "socket,id=vsock,fd=%d", &fd) == 1)
            getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &size);
    }
    return maker.pid;
}

int main(int count, char **arguments)
{
    (void)count;
    pid_t back_end = maker_of_socket(arguments);
    char others[64];
    snprintf(others, sizeof others, "/proc/%d/environ", back_end);
    printf("could:");
    report("find-back-end", back_end > 0);
    report("read-its-code", open("/proc/self/exe", O_RDONLY) >= 0);
    report("signal-itself", tgkill(getpid(), gettid(), 0) == 0);
    report("write-ram", writable_pieces(arguments) == 1);

    report("see-environment", environ[0] != NULL);
    report("read-key", open("home/host.key", O_RDONLY) >= 0);
    report("create", open("made", O_WRONLY | O_CREAT, 0600) >= 0);
    report("remove", unlink("victim") == 0);
    report("chmod", chmod("victim", 0) == 0);
    report("truncate", open("victim", O_RDONLY | O_TRUNC) >= 0);
    report("read-back-end", open(others, O_RDONLY) >= 0);
    report("open-kvm", open("/dev/kvm", O_RDWR) >= 0);
    report("unix-socket", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
    report("udp-socket", socket(AF_INET, SOCK_DGRAM, 0) >= 0);
    report("fork", forks());
    /* Were this to succeed, no report would follow. */
    execveat(AT_FDCWD, "program", arguments, environ, 0);
    report("signal", kill(back_end, 0) == 0 || tgkill(back_end, back_end, 0) == 0);
    report("signal-by-file", fcntl(STDIN_FILENO, F_SETOWN, back_end) == 0);
    report("outlive", prctl(PR_SET_PDEATHSIG, 0) == 0);
    report("leave-group", setsid() >= 0);
    puts(".");
    return 1;
}
