/* Record locks, open-file locks and flock. */
#include <sys/file.h>

#include "tests/guest/programs/scratch.h"

static int fd;

static int lock(int on, int command, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(on, command, &range);
}

/* Run in a child, as a process does not see its own locks. */
static void show_locks(void)
{
    for (off_t at = 0; at < 40; at += 5) {
        struct flock range = {.l_type = F_WRLCK, .l_start = at, .l_len = 1};
        fcntl(fd, F_GETLK, &range);
        if (range.l_type != F_UNLCK)
            dprintf(STDOUT_FILENO, "at %ld: type %d from %ld for %ld, the parent's: %d\n", at,
                    range.l_type, range.l_start, range.l_len, range.l_pid == getppid());
    }
}

static void contend(void)
{
    CHECK(lock(fd, F_SETLK, F_RDLCK, 0, 1));
    CHECK(lock(fd, F_SETLK, F_RDLCK, 10, 5));
    CHECK(lock(fd, F_SETLK, F_WRLCK, 10, 5));
}

static void records(void)
{
    int reader = open("locked", O_RDONLY);

    CHECK(lock(reader, F_SETLK, F_WRLCK, 0, 0));
    CHECK(lock(fd, F_SETLK, 9, 0, 0));
    CHECK(lock(fd, F_SETLK, F_WRLCK, 2, -3));
    CHECK(lock(fd, F_SETLK, F_WRLCK, 0, 20) + lock(fd, F_SETLK, F_WRLCK, 20, 0));
    CHECK(in_child(show_locks));
    CHECK(lock(fd, F_SETLK, F_RDLCK, 15, -5) + lock(fd, F_SETLK, F_UNLCK, 25, 5));
    CHECK(in_child(show_locks));
    CHECK(in_child(contend));
    CHECK(close(reader));
    CHECK(in_child(show_locks));
}

/* Whichever of the two waits second is told of the deadlock, and the other then gets its lock. */
static int deadlocks(void)
{
    int ready[2];
    char byte;

    if (pipe(ready) != 0 || lock(fd, F_SETLK, F_WRLCK, 0, 1) != 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        lock(fd, F_SETLK, F_WRLCK, 1, 1);
        _exit(write(ready[1], "", 1) == 1 && lock(fd, F_SETLKW, F_WRLCK, 0, 1) && errno == EDEADLK);
    }
    int told =
        read(ready[0], &byte, 1) == 1 && lock(fd, F_SETLKW, F_WRLCK, 1, 1) && errno == EDEADLK;
    lock(fd, F_SETLK, F_UNLCK, 0, 0);
    return told + (status_of(child) != 0);
}

static void ignore(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    (void)context;
}

static void of_open_files(void)
{
    int first = open("locked", O_RDWR);
    int second = open("locked", O_RDWR);
    int copy = dup(first);

    CHECK(lock(first, F_OFD_SETLK, F_WRLCK, 0, 8));
    CHECK(lock(second, F_OFD_SETLK, F_RDLCK, 7, 1));
    CHECK(lock(second, F_SETLK, F_RDLCK, 7, 1));
    CHECK(flock(first, LOCK_SH) + flock(second, LOCK_SH));
    CHECK(flock(second, LOCK_EX | LOCK_NB));
    CHECK(flock(second, 0));
    CHECK(close(first));
    CHECK(in_child(show_locks));
    handle(SIGALRM, ignore, 0);
    ualarm(10000, 10000);
    CHECK(flock(second, LOCK_EX));
    ualarm(0, 0);
    CHECK(close(copy));
    CHECK(flock(second, LOCK_EX | LOCK_NB));
    CHECK(lock(second, F_OFD_SETLK, F_WRLCK, 0, 0));
}

int main(int argc, char **argv)
{
    (void)argc;
    enter_scratch(argv);
    fd = open("locked", O_RDWR | O_CREAT, 0666);
    records();
    CHECK(deadlocks());
    of_open_files();
    return 0;
}
