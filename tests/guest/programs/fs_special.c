/* What only the writable layer, /dev and /proc have. This one always works in /tmp. */
#include <dirent.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "tests/guest/programs/scratch.h"

#define EXCHANGE 2
#define FAR ((off_t)1 << 40)
#define MANY 100000

static void sparse_files(void)
{
    char text[4];
    int fd = open("sparse", O_RDWR | O_CREAT, 0666);

    CHECK(pwrite(fd, "near", 4, PAGE - 2) + pwrite(fd, "far", 3, FAR));
    CHECK(status_by(fd).st_blocks);
    CHECK(lseek(fd, FAR, SEEK_HOLE));
    CHECK(lseek(fd, PAGE, SEEK_DATA));
    show_bytes("edge", text, pread(fd, text, 4, FAR - 2));
    CHECK(ftruncate(fd, 0) + fallocate(fd, 0, 0, 2 * PAGE + 1));
    CHECK(status_by(fd).st_size + status_by(fd).st_blocks);
    CHECK(pwrite(fd, "xx", 2, INT64_MAX - 1));
}

static void unnamed_files(void)
{
    const char *path = "/proc/self/fd/49";
    int fd = dup2(memfd_create("memory", MFD_ALLOW_SEALING), 49);
    char target[32];

    show_bytes("memfd", target, readlink(path, target, sizeof target));
    CHECK(write(fd, "sealed", 6));
    show_file(path);
    CHECK(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
    CHECK(write(fd, "!", 1));
    CHECK(ftruncate(fd, 1));
    CHECK(fcntl(fd, F_GET_SEALS));
}

static void names(void)
{
    put_file("one", "one");
    CHECK(mkdir("two", 0777) + mkdir("two/inner", 0777));
    CHECK(status_at("two").st_nlink);
    CHECK(syscall(SYS_renameat2, AT_FDCWD, "one", AT_FDCWD, "two/inner", EXCHANGE));
    CHECK(syscall(SYS_renameat2, AT_FDCWD, "two", AT_FDCWD, "two/inner", EXCHANGE));
    CHECK(syscall(SYS_renameat2, AT_FDCWD, "one", AT_FDCWD, "none", EXCHANGE));
    CHECK(status_at("two").st_nlink);
    CHECK(link("two/inner", "alias"));
    put_file("alias", "through the other name");
    show_file("two/inner");

    CHECK(mkfifo("fifo", 0666));
    CHECK_OPEN(open("fifo", O_WRONLY | O_NONBLOCK));
    int fifo = open("fifo", O_RDWR);
    CHECK(status_by(fifo).st_ino == status_at("fifo").st_ino);
    CHECK(fchmod(fifo, 0600) + status_at("fifo").st_mode);
    put_file("fifo", "queued");
    show_file("fifo");
}

static int crowd_a_folder(void)
{
    char name[16];
    int count = 0;

    if (mkdir("crowd", 0777) != 0 || chdir("crowd") != 0)
        return -1;
    put_file("original", "");
    for (int i = 0; i < MANY; i++) {
        snprintf(name, sizeof name, "%d", i);
        count -= link("original", name);
    }
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));)
        count += unlink(entry->d_name) == 0;
    return closedir(folder) + count;
}

static void devices(void)
{
    char bytes[2][16] = {"unchanged"};
    int random = open("/dev/urandom", O_RDONLY);

    show_file("/dev/null");
    show_bytes("zero", bytes[0], read(open("/dev/zero", O_RDONLY), bytes[0], 4));
    CHECK(read(random, bytes[0], 16) + read(random, bytes[1], 16));
    CHECK(memcmp(bytes[0], bytes[1], 16) != 0);
    CHECK(write(open("/dev/full", O_WRONLY), "x", 1));
    CHECK(write(open("/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0666), "x", 1));
    CHECK(status_at("/dev/null").st_rdev == makedev(1, 3));
    CHECK_OPEN(open("/dev/tty", O_RDWR));
    put_file("/dev/stdout", "through /dev/stdout\n");
}

/* The buffer holds one name, so each call goes on where the last stopped. */
static int sum_own_descriptors(void)
{
    struct dirent entry;
    int folder = open("/proc/self/fd", O_RDONLY);
    int sum = 0;

    while (syscall(SYS_getdents64, folder, &entry, offsetof(struct dirent, d_name) + 8) > 0) {
        int fd = (int)strtol(entry.d_name, NULL, 10);
        /* Others may be inherited. */
        sum += fd >= 49 && fd <= 51 ? fd : 0;
    }
    return sum + close(folder);
}

static void own_process(void)
{
    char text[64];
    int ends[2];

    show_bytes("cwd", text, readlink("/proc/self/cwd", text, sizeof text));
    show_bytes("exe", text, readlink("/proc/self/exe", text, sizeof text));
    show_file("/proc/self/cmdline");
    put_file("/proc/thread-self/comm", "renamed");
    show_file("/proc/self/comm");
    CHECK(pipe(ends) + dup2(ends[1], 50) + dup2(open("alias", O_RDONLY), 51));
    put_file("/dev/fd/50", "piped");
    show_bytes("pipe", text, read(ends[0], text, sizeof text));
    show_bytes("its name", text, readlink("/proc/self/fd/50", text, strlen("pipe:[")));
    CHECK(rename("alias", "moved") + unlink("moved"));
    show_bytes("gone", text, readlink("/proc/self/fd/51", text, sizeof text));
    CHECK(access("/proc/self/fd/52", F_OK));
    CHECK(access("/proc/self/fd/51/x", F_OK));
    CHECK(sum_own_descriptors());
    CHECK(mkdir("/proc/x", 0777));
}

int main(void)
{
    enter_scratch((char *[]){NULL, "/tmp"});
    sparse_files();
    unnamed_files();
    names();
    devices();
    own_process();
    CHECK(crowd_a_folder());
    return 0;
}
