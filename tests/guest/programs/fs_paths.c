/* Resolving paths, and making, moving and removing names. */
#include <limits.h>
#include <sys/syscall.h>

#include "tests/guest/programs/scratch.h"

#define NO_REPLACE 1

static void opening(void)
{
    CHECK_OPEN(open("", O_RDONLY));
    CHECK_OPEN(open("missing", O_RDONLY));
    CHECK_OPEN(open("missing/x", O_CREAT | O_WRONLY, 0666));
    CHECK_OPEN(open("file/", O_RDONLY));
    CHECK_OPEN(open("file/.", O_RDONLY));
    CHECK_OPEN(open("file/..", O_RDONLY));
    CHECK_OPEN(open("file", O_DIRECTORY));
    CHECK_OPEN(open("file", O_CREAT | O_EXCL, 0666));
    CHECK_OPEN(open("new/", O_CREAT | O_WRONLY, 0666));
    CHECK_OPEN(open("folder", O_WRONLY));
    CHECK_OPEN(open("folder", O_CREAT, 0666));
    CHECK_OPEN(open(".", O_CREAT | O_EXCL, 0666));
    CHECK_OPEN(open("folder//.//../folder/", O_RDONLY));
    CHECK_OPEN(open("to_file", O_NOFOLLOW));
    CHECK_OPEN(open("to_file/", O_RDONLY));
    CHECK_OPEN(open("to_folder/", O_NOFOLLOW));
    CHECK_OPEN(open("to_folder", O_NOFOLLOW | O_DIRECTORY));
    CHECK_OPEN(open("loop", O_RDONLY));
    CHECK_OPEN(open("dangling", O_CREAT | O_EXCL, 0666));
    CHECK_OPEN(open("dangling", O_CREAT, 0666));
    CHECK(unlink("nowhere"));
    CHECK_OPEN(openat(99, "file", O_RDONLY));
    CHECK_OPEN(openat(99, "/", O_RDONLY));
    CHECK_OPEN(openat(STDOUT_FILENO, "file", O_RDONLY));
    CHECK(syscall(SYS_open, 8, O_RDONLY));
}

static void long_names(void)
{
    char name[PATH_MAX + 1] = {0};

    memset(name, 'n', NAME_MAX);
    CHECK(mkdir(name, 0777));
    name[NAME_MAX] = 'n';
    CHECK(mkdir(name, 0777));
    memset(name, '/', PATH_MAX - 1);
    CHECK(access(name, F_OK));
    name[PATH_MAX - 1] = '/';
    CHECK(access(name, F_OK));
}

static void symlinks(void)
{
    char text[16];
    char target[16] = "file";

    CHECK(symlink("", "empty"));
    CHECK(symlink("x", "dangling"));
    CHECK(symlink("x", "slash/"));
    show_bytes("cut short", text, readlink("to_folder", text, 3));
    CHECK(readlink("file", text, sizeof text));
    CHECK(readlink("to_folder/", text, sizeof text));
    CHECK(status_at("to_folder").st_size);
    CHECK(S_ISDIR(status_at("to_folder/").st_mode));
    CHECK(mkdir("folder/inner", 0777));
    CHECK(symlink("folder/inner", "deep"));
    CHECK(status_at("deep/..").st_ino == status_at("folder").st_ino);
    for (int i = 1; i <= 41; i++) {
        snprintf(text, sizeof text, "chain%d", i);
        if (symlink(target, text) != 0)
            check(text, -1);
        memcpy(target, text, sizeof text);
    }
    CHECK(access("chain40", F_OK));
    CHECK(access("chain41", F_OK));

    int link = open("to_file", O_PATH | O_NOFOLLOW);
    CHECK(S_ISLNK(status_by(link).st_mode));
    show_bytes("by descriptor", text, readlinkat(link, "", text, sizeof text));
    CHECK(read(link, text, 1));
}

static void removing(void)
{
    CHECK(mkdir("folder", 0777));
    CHECK(mkdir("dangling", 0777));
    CHECK(mkdir("made/", 0777));
    CHECK(unlink("made"));
    CHECK(unlink("file/"));
    CHECK(unlink("to_folder/"));
    CHECK(unlink("."));
    CHECK(rmdir("file"));
    CHECK(rmdir("to_folder"));
    CHECK(rmdir("to_folder/"));
    CHECK(rmdir("folder"));
    CHECK(rmdir("made/."));
    CHECK(rmdir("made/.."));
    CHECK(rmdir("/"));
    CHECK(rmdir("made/"));
    CHECK(rmdir("made"));
    CHECK(unlinkat(AT_FDCWD, "file", 1));
}

static void renaming(void)
{
    CHECK(mkdir("vacant", 0777));
    put_file("other", "other");
    CHECK(rename("missing", "x"));
    CHECK(rename("file", "missing/x"));
    CHECK(rename("file", "folder"));
    CHECK(rename("folder", "file"));
    CHECK(rename("vacant", "folder"));
    CHECK(rename("folder", "folder/inner/x"));
    CHECK(rename("folder/inner", "folder"));
    CHECK(rename("file/", "x"));
    CHECK(rename("file", "x/"));
    CHECK(rename(".", "x"));
    CHECK(rename("vacant", "folder/.."));
    CHECK(rename("file", "file"));
    CHECK(rename("file", "/proc/x"));
    CHECK(syscall(SYS_renameat2, AT_FDCWD, "file", AT_FDCWD, "other", NO_REPLACE));

    int inner = open("folder/inner", O_DIRECTORY);
    int replaced = open("other", O_RDONLY);
    ino_t number = status_at("file").st_ino;
    char text[8];
    CHECK(rename("folder/", "vacant/"));
    CHECK(rename("file", "other"));
    CHECK(renameat(AT_FDCWD, "other", inner, "moved"));
    show_file("vacant/inner/moved");
    CHECK(status_at("vacant/inner/moved").st_ino == number);
    show_bytes("replaced", text, read(replaced, text, sizeof text));
    CHECK(status_by(replaced).st_nlink);
}

static void linking(void)
{
    put_file("first", "linked");
    CHECK(link("vacant", "x"));
    CHECK(link("first", "vacant"));
    CHECK(link("first", "x/"));
    CHECK(link("first", "second"));
    CHECK(status_at("first").st_nlink);
    CHECK(status_at("first").st_ino == status_at("second").st_ino);
    CHECK(rename("first", "second"));
    CHECK(unlink("first"));
    CHECK(status_at("second").st_nlink);
    show_file("second");
}

static void working_folder(const char *scratch)
{
    char path[PATH_MAX];

    CHECK(chdir("second"));
    CHECK(mkdir("here", 0777));
    CHECK(chdir("here"));
    CHECK(rename("../here", "../there"));
    dprintf(STDOUT_FILENO, "in %s\n", getcwd(path, sizeof path) + strlen(scratch));
    CHECK(syscall(SYS_getcwd, path, 2));
    CHECK(rmdir("../there"));
    CHECK(syscall(SYS_getcwd, path, sizeof path));
    CHECK_OPEN(open("x", O_CREAT, 0666));
    CHECK(mkdir("x", 0777));
    CHECK(status_at(".").st_nlink);
    CHECK(chdir(".."));
    show_file("second");
}

int main(int argc, char **argv)
{
    (void)argc;
    enter_scratch(argv);
    put_file("file", "file");
    CHECK(mkdir("folder", 0777));
    CHECK(symlink("file", "to_file"));
    CHECK(symlink("folder", "to_folder"));
    CHECK(symlink("nowhere", "dangling"));
    CHECK(symlink("loop", "loop"));
    opening();
    long_names();
    symlinks();
    removing();
    renaming();
    linking();
    working_folder(argv[1]);
    return 0;
}
