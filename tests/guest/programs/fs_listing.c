/* Listing folders while they change. */
#include <dirent.h>
#include <sys/syscall.h>

#include "tests/guest/programs/scratch.h"

#define FILE_COUNT 200
#define DEEP 70

static void long_name(char *name, size_t size, int number)
{
    snprintf(name, size, "%d-%0150d", number, 0);
}

/* How many names agree with lstat about their type and number. */
static int count_true_names(DIR *folder)
{
    int count = 0;

    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status = status_at(entry->d_name);
        count += entry->d_type == IFTODT(status.st_mode) && entry->d_ino == status.st_ino;
    }
    return count;
}

static int returns_to_a_told_position(DIR *folder)
{
    char name[256];

    rewinddir(folder);
    for (int i = 0; i < FILE_COUNT / 2; i++) {
        if (!readdir(folder))
            return 0;
    }
    long position = telldir(folder);
    snprintf(name, sizeof name, "%s", readdir(folder)->d_name);
    count_true_names(folder);
    seekdir(folder, position);
    return strcmp(readdir(folder)->d_name, name) == 0;
}

static int remove_while_listing(DIR *folder)
{
    int removed = 0;

    rewinddir(folder);
    for (struct dirent *entry; (entry = readdir(folder));)
        removed += remove(entry->d_name) == 0;
    return removed;
}

/* Deeper than any cache of folders. */
static int descend_and_return(void)
{
    int failures = 0;

    for (int i = 0; i < DEEP; i++)
        failures += mkdir("d", 0777) != 0 || chdir("d") != 0;
    for (int i = 0; i < DEEP; i++)
        failures += chdir("..") != 0 || rmdir("d") != 0;
    return failures;
}

int main(int argc, char **argv)
{
    (void)argc;
    char name[256];

    enter_scratch(argv);
    CHECK(mkdir("listed", 0777) + chdir("listed") + mkdir("folder", 0777) + symlink("x", "link"));
    for (int i = 0; i < FILE_COUNT; i++) {
        long_name(name, sizeof name, i);
        put_file(name, "");
    }
    DIR *folder = opendir(".");
    CHECK(syscall(SYS_getdents64, dirfd(folder), name, 8));
    CHECK(read(dirfd(folder), name, 1));
    CHECK(syscall(SYS_getdents64, STDOUT_FILENO, name, sizeof name));
    CHECK(fcntl(dirfd(folder), F_NOTIFY, 0));
    CHECK(count_true_names(folder));
    CHECK(returns_to_a_told_position(folder));
    CHECK(remove_while_listing(folder));
    CHECK(descend_and_return());
    CHECK(chdir("..") + rmdir("listed"));
    CHECK(syscall(SYS_getdents64, dirfd(folder), name, sizeof name));
    return closedir(folder);
}
