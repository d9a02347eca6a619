/*
 * An agent that does what each line of its input says, and answers with a line. It reads a byte at
 * a time, so that no input waits in its own memory. A failure is answered with the errno's name.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define LINE 256
#define VECTOR_WORDS 4

static volatile sig_atomic_t wakes;
static char note[LINE];
static const char *mapping;
static volatile unsigned long laps, faults;

static void say_result(long result)
{
    puts(result < 0 ? strerrorname_np(errno) : "ok");
}

static void do_say(const char *text)
{
    puts(text);
}

static void do_note(const char *text)
{
    puts(*note ? note : "nothing");
    snprintf(note, sizeof note, "%s", text);
}

static void do_wakes(const char *unused)
{
    (void)unused;
    printf("%d\n", wakes);
}

static void do_random(const char *unused)
{
    (void)unused;
    unsigned long value;
    if (getrandom(&value, sizeof value, 0) == sizeof value)
        printf("%016lx\n", value);
}

static long long microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void do_clock(const char *name)
{
    printf("%lld\n", microseconds(strcmp(name, "wall") ? CLOCK_MONOTONIC : CLOCK_REALTIME));
}

static void do_nap(const char *unused)
{
    (void)unused;
    say_result(usleep(1000));
}

/* The rest of these take a descriptor's number first. Returns what follows it. */
static const char *take_fd(const char *text, int *fd)
{
    char *rest;
    *fd = (int)strtol(text, &rest, 10);
    return rest + (*rest == ' ');
}

static void open_as(const char *text, int flags)
{
    int fd;
    int opened = open(take_fd(text, &fd), flags, 0644);
    say_result(opened < 0 ? -1 : dup2(opened, fd));
    close(opened);
}

static void do_open(const char *text)
{
    open_as(text, O_RDONLY);
}

static void do_create(const char *text)
{
    open_as(text, O_WRONLY | O_CREAT | O_TRUNC);
}

static void do_append(const char *text)
{
    open_as(text, O_WRONLY | O_CREAT | O_EXCL | O_APPEND);
}

static void do_read(const char *text)
{
    int fd;
    char bytes[LINE] = "";
    size_t wanted = strtoul(take_fd(text, &fd), NULL, 10);
    ssize_t count = read(fd, bytes, wanted % LINE);
    puts(count < 0 ? strerrorname_np(errno) : count ? bytes : "end");
}

static void do_block(const char *text)
{
    puts("waiting");
    do_read(text);
}

static void do_write(const char *text)
{
    int fd;
    const char *bytes = take_fd(text, &fd);
    say_result(write(fd, bytes, strlen(bytes)));
}

static void do_map(const char *text)
{
    int fd;
    if (*take_fd(text, &fd) == 0 && *text)
        mapping = mmap(NULL, LINE, PROT_READ, MAP_SHARED, fd, 0);
    printf("%.4s\n", mapping);
}

static void do_count(const char *text)
{
    int fd;
    take_fd(text, &fd);
    char records[4096];
    ssize_t length = getdents64(fd, records, sizeof records);
    int count = 0;
    for (ssize_t at = 0; at < length; count++)
        at += ((struct dirent64 *)&records[at])->d_reclen;
    length < 0 ? say_result(-1) : (void)printf("%d\n", count);
}

static void do_connect(const char *text)
{
    int fd;
    struct sockaddr_in to = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtol(take_fd(text, &fd), NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int made = socket(AF_INET, SOCK_STREAM, 0);
    say_result(connect(made, (struct sockaddr *)&to, sizeof to) < 0 ? -1 : dup2(made, fd));
    close(made);
}

static void do_cd(const char *path)
{
    say_result(chdir(path));
}

static void do_remove(const char *path)
{
    say_result(unlink(path));
}

/* Says "waiting", and then waits for input as an event loop does. */
static void do_epoll(const char *unused)
{
    (void)unused;
    int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    puts("waiting");
    while (epoll_wait(epoll, &event, 1, -1) < 1) {
    }
    close(epoll);
}

/* Says "waiting", and goes on at SIGCONT or SIGUSR1. */
static void do_await(const char *unused)
{
    (void)unused;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCONT);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    puts("waiting");
    while (sigwaitinfo(&set, NULL) < 0) {
    }
}

static void do_cat(const char *unused)
{
    (void)unused;
    static char bytes[65536];
    for (ssize_t count; (count = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;)
        fwrite(bytes, 1, (size_t)count, stdout);
}

/* Keeps a value in a whole AVX register and in thread-local storage, and watches the clock. */
static void *spin(void *unused)
{
    static const uint64_t pattern[VECTOR_WORDS] = {1, 2, 3, 4};
    static __thread volatile int own;
    own = 1;
    bool has_avx = __builtin_cpu_supports("avx");
    for (long long last = 0;; laps++) {
        uint64_t seen[VECTOR_WORDS] = {1, 2, 3, 4};
        if (has_avx)
            __asm__ volatile("vmovdqu %1, %%ymm7; mov $100000, %%ecx; 1: dec %%ecx; jnz 1b;"
                             "vmovdqu %%ymm7, %0; vzeroupper"
                             : "=m"(seen)
                             : "m"(pattern)
                             : "ecx", "xmm7", "cc");
        long long now = microseconds(CLOCK_MONOTONIC);
        faults += memcmp(seen, pattern, sizeof seen) != 0 || now < last || own != 1;
        last = now;
    }
    return unused;
}

/* Starts that once, lets it run, and says how often it has found something changed. */
static void do_spin(const char *unused)
{
    (void)unused;
    static pthread_t thread;
    if (!thread)
        pthread_create(&thread, NULL, spin, NULL);
    for (unsigned long before = laps; laps < before + 2;)
        usleep(1000);
    printf("%lu\n", faults);
}

static bool read_line(char line[LINE])
{
    for (size_t length = 0; length < LINE && read(STDIN_FILENO, &line[length], 1) == 1; length++) {
        if (line[length] == '\n') {
            line[length] = '\0';
            return true;
        }
    }
    return false;
}

static void count_wake(int signal_number)
{
    (void)signal_number;
    wakes++;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(const char *rest);
    } commands[] = {
        {"say", do_say},       {"note", do_note},       {"wakes", do_wakes}, {"random", do_random},
        {"clock", do_clock},   {"nap", do_nap},         {"open", do_open},   {"create", do_create},
        {"append", do_append}, {"read", do_read},       {"write", do_write}, {"map", do_map},
        {"count", do_count},   {"connect", do_connect}, {"cd", do_cd},       {"remove", do_remove},
        {"epoll", do_epoll},   {"await", do_await},     {"cat", do_cat},     {"spin", do_spin},
        {"block", do_block},
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGCONT, count_wake);
    signal(SIGPIPE, SIG_IGN);
    for (char line[LINE]; read_line(line);) {
        char *rest = line;
        const char *name = strsep(&rest, " ");
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
            if (strcmp(name, commands[i].name) == 0)
                commands[i].run(rest ? rest : "");
        }
    }
    return 0;
}
