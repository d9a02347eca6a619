#include <limits.h>
#include <sys/uio.h>

#include "tests/guest/programs/ipc.h"

static void ends(void)
{
    section("the ends of a pipe");
    int fds[2];
    struct stat first;
    struct stat second;
    SHOW(pipe2(fds, O_SYNC));
    SHOW(pipe2((int *)PAGE, 0));
    SHOW(pipe2(fds, O_CLOEXEC | O_NONBLOCK));
    SHOW(fcntl(fds[0], F_GETFD));
    SHOW(fcntl(fds[1], F_GETFL) & (O_ACCMODE | O_NONBLOCK));
    SHOW(fstat(fds[0], &first) + fstat(fds[1], &second));
    SHOW(first.st_mode);
    SHOW(first.st_ino == second.st_ino);
    SHOW(lseek(fds[0], 0, SEEK_SET));
    SHOW(write(fds[0], "x", 1));
    SHOW(read(fds[0], bytes, 1));
    SHOW(read(fds[0], bytes, 0));
    SHOW(events(fds[0]));
    SHOW(events(fds[1]));
    SHOW(writev(fds[1], (struct iovec[]){{"ab", 2}, {"", 0}, {"cde", 3}}, 3));
    SHOW(unread(fds[0]));
    SHOW(read(fds[0], (char *)PAGE, 1));
    close(fds[1]);
    SHOW(events(fds[0]));
    SHOW(read(fds[0], bytes, 9));
    SHOW(memcmp(bytes, "abcde", 5));
    SHOW(events(fds[0]));
    SHOW(read(fds[0], bytes, 9));
    close(fds[0]);

    SHOW(pipe(fds));
    close(fds[0]);
    SHOW(events(fds[1]));
    SHOW(write(fds[1], "x", 1));
    SHOW(took_sigpipe());
    close(fds[1]);
}

static void capacity(void)
{
    section("capacity");
    int fds[2];
    SHOW(pipe2(fds, O_NONBLOCK));
    SHOW(fcntl(fds[0], F_GETPIPE_SZ));
    SHOW(write(fds[1], bytes, sizeof bytes));
    SHOW(events(fds[1]));
    SHOW(read(fds[0], bytes, 100));
    SHOW(write(fds[1], bytes, PIPE_BUF));
    SHOW(fcntl(fds[0], F_SETPIPE_SZ, PAGE));
    SHOW(fcntl(fds[0], F_SETPIPE_SZ, 70000));
    SHOW(events(fds[1]));
    SHOW(drain(fds[0]));
    SHOW(fill(fds[1]));
    close_both(fds);

    SHOW(pipe(fds));
    SHOW(carry_bulk(fds[0], fds[1]));
}

static void small_writes_stay_whole(void)
{
    section("writers that compete");
    enum {
        WRITERS = 3,
        RECORDS = 200,
        RECORD_SIZE = 3000
    };
    int fds[2];
    pid_t children[WRITERS];
    SHOW(pipe(fds));
    for (int i = 0; i < WRITERS; i++) {
        children[i] = fork();
        if (children[i])
            continue;
        memset(bytes, 'a' + i, RECORD_SIZE);
        for (int record = 0; record < RECORDS; record++) {
            if (write(fds[1], bytes, RECORD_SIZE) != RECORD_SIZE)
                _exit(1);
        }
        _exit(0);
    }
    close(fds[1]);
    FILE *stream = fdopen(fds[0], "r");
    int whole = 0;
    while (fread(bytes, RECORD_SIZE, 1, stream))
        whole += memcmp(bytes, bytes + 1, RECORD_SIZE - 1) == 0;
    fclose(stream);
    SHOW(whole);
    for (int i = 0; i < WRITERS; i++)
        SHOW(status_of(children[i]));
}

static void write_to_fifo(void)
{
    _exit(write(open("fifo", O_WRONLY), "late", 4) != 4);
}

static void fifos(void)
{
    section("FIFOs");
    struct stat status;
    SHOW(mkfifo("fifo", 0600));
    SHOW(open("fifo", O_WRONLY | O_NONBLOCK));
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    SHOW(events(reader));
    SHOW(read(reader, bytes, 1));
    SHOW(fstat(reader, &status) + status.st_mode);
    int writer = open("fifo", O_WRONLY | O_NONBLOCK);
    SHOW(read(reader, bytes, 1));
    SHOW(write(writer, "lost", 4));
    close(writer);
    SHOW(events(reader));
    close(reader);

    int both = open("fifo", O_RDWR);
    SHOW(events(both));
    SHOW(open("fifo", O_ACCMODE | O_NONBLOCK));
    close(both);

    pid_t child = fork();
    if (child == 0)
        write_to_fifo();
    reader = open("fifo", O_RDONLY);
    SHOW(unlink("fifo"));
    SHOW(drain(reader));
    SHOW(status_of(child));
    close(reader);
}

static void reopening(void)
{
    section("a pipe by its name in /proc");
    int fds[2];
    char path[32];
    SHOW(pipe(fds));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fds[0]);
    SHOW(write(fds[1], "abc", 3));
    close(fds[1]);
    SHOW(open(path, O_ACCMODE));
    int again = open(path, O_RDONLY);
    SHOW(drain(again));
    close(again);
    close(fds[0]);
}

static void splicing(void)
{
    section("splice");
    int fds[2];
    int other[2];
    int file = open("spliced", O_RDWR | O_CREAT, 0600);
    off_t offset = 2;
    SHOW(pipe(fds) + pipe(other));
    SHOW(write(file, "0123456789", 10));
    SHOW(splice(fds[0], NULL, file, NULL, 5, SPLICE_F_NONBLOCK));
    SHOW(splice(file, &offset, fds[1], NULL, 5, 0));
    SHOW(offset);
    SHOW(splice(fds[0], NULL, other[1], NULL, 3, 0));
    SHOW(splice(other[0], NULL, file, NULL, 99, 0));
    SHOW(pread(file, bytes, 99, 0));
    SHOW(memcmp(bytes, "0123456789234", 13));
    SHOW(unread(fds[0]));
    SHOW(splice(fds[0], &offset, file, NULL, 1, 0));
    SHOW(splice(fds[0], NULL, fds[1], NULL, 1, 0));
    SHOW(splice(file, NULL, file, NULL, 1, 0));
    SHOW(splice(fds[1], NULL, file, NULL, 1, 0));
    SHOW(unlink("spliced"));
}

/* The socket is too small for either of them to finish without sleeping. */
static void splicers_take_each_byte_once(void)
{
    section("splicers that compete");
    enum {
        SPLICERS = 2,
        SIZE = 1 << 16
    };
    int fds[2];
    int pair[2];
    long balance = 0;
    SHOW(pipe(fds) + socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    SHOW(set_option(pair[1], SOL_SOCKET, SO_SNDBUF, 1));
    for (int i = 0; i < SIZE; i++)
        balance += bytes[i] = (char)(i / 1024);
    SHOW(write(fds[1], bytes, SIZE));
    close(fds[1]);
    for (int i = 0; i < SPLICERS; i++) {
        if (fork())
            continue;
        while (splice(fds[0], NULL, pair[1], NULL, SIZE / 2, 0) > 0) {
        }
        _exit(0);
    }
    close(pair[1]);
    for (long count; (count = read(pair[0], bytes, sizeof bytes)) > 0;) {
        while (count > 0)
            balance -= bytes[--count];
    }
    SHOW(balance);
}

int main(int argc, char **argv)
{
    begin(argc, argv);
    ends();
    capacity();
    small_writes_stay_whole();
    fifos();
    reopening();
    splicing();
    splicers_take_each_byte_once();
}
