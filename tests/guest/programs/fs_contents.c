/* Reading, writing, copying and mapping files, and their attributes. */
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/guest/programs/scratch.h"

#define MODEL_SIZE (600 * 1024)
#define MODEL_STEPS 300

static void positions(void)
{
    char text[8];
    int unread = 0;
    int fd = open("file", O_RDWR | O_CREAT, 0666);
    int reader = open("file", O_RDONLY);
    struct iovec pieces[] = {{"ab", 2}, {NULL, 0}, {"cd", 2}};

    CHECK(writev(fd, pieces, 3));
    CHECK(pwrite(fd, "z", 1, 7));
    CHECK(lseek(fd, 0, SEEK_CUR));
    CHECK(lseek(fd, -1, SEEK_END));
    CHECK(lseek(fd, -9, SEEK_END));
    CHECK(lseek(fd, 0, 9));
    CHECK(lseek(fd, 99, SEEK_DATA));
    CHECK(lseek(STDOUT_FILENO, 0, SEEK_CUR));
    CHECK(pread(fd, text, 1, -1));
    CHECK(pread(fd, text, 1, 99));
    CHECK(write(reader, "x", 1));
    CHECK(ftruncate(reader, 0));
    CHECK(read(reader, (char *)(uintptr_t)getpagesize(), 1));
    CHECK(read(reader, text, 3));
    CHECK(ioctl(reader, FIONREAD, &unread) + unread);
    CHECK(ioctl(reader, TIOCGWINSZ, text));
    CHECK(ftruncate(fd, 2));
    CHECK(truncate("file", 5));
    CHECK(truncate(".", 0));
    CHECK(fsync(fd));
    show_file("file");

    int appender = open("file", O_WRONLY | O_APPEND);
    CHECK(write(appender, "end", 3));
    CHECK(lseek(appender, 0, SEEK_CUR));
    CHECK(fcntl(appender, F_SETFL, 0));
    CHECK(pwrite(appender, "A", 1, 0));
    CHECK(fcntl(fd, F_SETFL, O_APPEND));
    CHECK(write(fd, "!", 1));
    CHECK(fcntl(fd, F_GETFL));
    show_file("file");

    CHECK(unlink("file"));
    CHECK(status_by(reader).st_nlink);
    CHECK(write(fd, "?", 1));
    show_bytes("unlinked", text, pread(reader, text, sizeof text, 5));
    CHECK(status_by(fd).st_size);
}

/* Seeded writes, cuts and reads, against a copy in memory. Gives the first step that differs. */
static int against_model(void)
{
    static char model[2 * MODEL_SIZE];
    static char bytes[MODEL_SIZE];
    int fd = open("model", O_RDWR | O_CREAT, 0666);
    unsigned short seed[3] = {1, 2, 3};
    long size = 0;

    for (int step = 1; step <= MODEL_STEPS; step++) {
        long at = nrand48(seed) % MODEL_SIZE;
        long length = 1 + nrand48(seed) % (step % 7 ? 9000 : MODEL_SIZE);
        if (step % 11 == 0) {
            memset(model + at, 0, sizeof model - (size_t)at);
            size = ftruncate(fd, at) + at;
        } else if (step % 2) {
            memset(model + at, step, (size_t)length);
            length = pwrite(fd, model + at, (size_t)length, at);
            size = at + length > size ? at + length : size;
        } else {
            long expected = at > size ? 0 : size - at < length ? size - at : length;
            if (pread(fd, bytes, (size_t)length, at) != expected ||
                memcmp(bytes, model + at, (size_t)expected) != 0)
                return step;
        }
    }
    return status_by(fd).st_size == size ? 0 : -2;
}

static void copying(void)
{
    put_file("source", "0123456789");
    int from = open("source", O_RDONLY);
    int to = open("target", O_RDWR | O_CREAT, 0666);
    off_t offset = 6;

    CHECK(sendfile(to, from, &offset, 99));
    CHECK(offset);
    CHECK(sendfile(to, from, NULL, 2));
    CHECK(copy_file_range(from, NULL, to, NULL, 3, 0));
    CHECK(lseek(from, 0, SEEK_CUR));
    CHECK(sendfile(STDOUT_FILENO, from, NULL, 99));
    CHECK(sendfile(from, to, NULL, 1));
    CHECK(copy_file_range(from, NULL, STDOUT_FILENO, NULL, 1, 0));
    show_file("target");
}

static char *shared;

static void write_shared(void)
{
    shared[1] = 'C';
}

static void touch_second_page(void)
{
    _exit(((volatile char *)shared)[PAGE]);
}

static void mapping(void)
{
    int fd = open("mapped", O_RDWR | O_CREAT, 0666);

    CHECK(ftruncate(fd, 2 * PAGE));
    char *watcher = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
    char *private = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    shared = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    show_bytes("at first", watcher, 4);
    shared[0] = 'M';
    shared[PAGE] = 1;
    private[3] = 'P';
    CHECK(in_child(write_shared));
    CHECK(pwrite(fd, "W", 1, 2));
    show_bytes("watcher", watcher, 4);
    CHECK(msync(shared, PAGE, MS_SYNC));
    CHECK(ftruncate(fd, 6));
    CHECK(in_child(touch_second_page));
    CHECK(pwrite(fd, private + 3, 1, 4));
    shared[5] = 'L';
    CHECK(mprotect(watcher, PAGE, PROT_READ | PROT_WRITE));
    watcher[3] = 'U';
    CHECK(munmap(shared, 2 * PAGE) + munmap(watcher, PAGE) + munmap(private, PAGE) + close(fd));
    show_file("mapped");
    CHECK((long)mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open(".", O_RDONLY), 0));
}

/* Stores to runs of pages, both long and short, in a mapping that starts within the file. */
static void long_mapping(void)
{
    enum {
        SKIPPED = 3,
        PAGES = 400
    };
    int fd = open("long", O_RDWR | O_CREAT, 0666);
    int wrong = 0;

    CHECK(ftruncate(fd, (SKIPPED + PAGES) * PAGE - 1));
    shared = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, SKIPPED * PAGE);
    for (size_t page = 0; page < PAGES; page += page < PAGES / 4 ? 1 : PAGES / 4 - 1)
        memcpy(shared + page * PAGE, &page, sizeof page);
    CHECK(munmap(shared, PAGES * PAGE));
    for (size_t page = 0; page < PAGES; page += page < PAGES / 4 ? 1 : PAGES / 4 - 1) {
        size_t stored;
        wrong += pread(fd, &stored, sizeof stored, (off_t)((SKIPPED + page) * PAGE)) <= 0 ||
                 stored != page;
    }
    CHECK(wrong);
    CHECK(status_at("long").st_size);

    shared = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, SKIPPED * PAGE);
    CHECK(shared[PAGE]);
    CHECK(ftruncate(fd, (SKIPPED + 1) * PAGE));
    CHECK(in_child(touch_second_page));
    close(fd);
}

static void attributes(void)
{
    struct timespec times[] = {{1000, 5}, {2000, 7}};

    umask(027);
    put_file("stamped", "x");
    CHECK(status_at("stamped").st_mode);
    CHECK(access("stamped", X_OK));
    CHECK(chmod("stamped", 0711));
    CHECK(access("stamped", R_OK | W_OK | X_OK));
    CHECK(utimensat(AT_FDCWD, "stamped", times, 0));
    times[0].tv_nsec = UTIME_OMIT;
    times[1].tv_sec = 3000;
    int fd = open("stamped", O_WRONLY);
    CHECK(futimens(fd, times));
    CHECK(status_at("stamped").st_atim.tv_nsec + status_at("stamped").st_atime);
    CHECK(status_by(fd).st_mtim.tv_nsec + status_by(fd).st_mtime);
    CHECK(write(fd, "y", 1));
    CHECK(status_at("stamped").st_mtime > 3000);
    times[0].tv_nsec = -1;
    CHECK(futimens(fd, times));
    CHECK(fchown(fd, 0, 0));
    CHECK(status_by(fd).st_uid);
}

static void descriptors(void)
{
    struct rlimit few = {40, 40};
    int fd = open("source", O_RDONLY | O_CLOEXEC);

    CHECK(fcntl(fd, F_GETFD));
    CHECK(fcntl(fd, F_DUPFD, 30));
    CHECK(fcntl(30, F_GETFD));
    CHECK(lseek(30, 4, SEEK_SET) + lseek(fd, 0, SEEK_CUR));
    CHECK(dup2(30, 30));
    CHECK(dup3(30, 30, 0));
    CHECK(dup2(31, 30));
    CHECK(setrlimit(RLIMIT_NOFILE, &few));
    CHECK(dup2(30, 40));
    CHECK(fcntl(fd, F_DUPFD, 40));
    while (dup(fd) >= 0) {
    }
    CHECK_OPEN(open("never", O_CREAT, 0666));
    CHECK(access("never", F_OK));
    CHECK(close(35) + dup(fd));
}

static void write_past_limit(void)
{
    int fd = open("limited", O_WRONLY | O_CREAT, 0666);

    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, 4});
    CHECK(write(fd, "123456", 6));
    signal(SIGXFSZ, SIG_IGN);
    CHECK(ftruncate(fd, 5));
    signal(SIGXFSZ, SIG_DFL);
    CHECK(write(fd, "7", 1));
}

int main(int argc, char **argv)
{
    (void)argc;
    enter_scratch(argv);
    positions();
    CHECK(against_model());
    copying();
    mapping();
    long_mapping();
    attributes();
    CHECK(in_child(write_past_limit));
    descriptors();
    return 0;
}
