/* describe FOLDER: a line for each thing in it, with all that a layer can say of it. */
#include <fts.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ROOM 8192

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void print_content(const char *path)
{
    FILE *file = fopen(path, "r");
    uint32_t sum = 0;
    for (int byte; (byte = getc(file)) != EOF;)
        sum = sum * 31 + (uint32_t)byte;
    fclose(file);
    printf(" sum=%x", sum);
}

static void print_attributes(const char *path)
{
    char names[ROOM];
    unsigned char value[ROOM];
    ssize_t end = llistxattr(path, names, sizeof names);
    for (ssize_t at = 0; at < end; at += (ssize_t)strlen(&names[at]) + 1) {
        printf("\n%s %s=", path, &names[at]);
        ssize_t length = lgetxattr(path, &names[at], value, sizeof value);
        for (ssize_t i = 0; i < length; i++)
            printf("%02x", value[i]);
    }
}

static void describe(const char *path, const struct stat *status)
{
    char target[ROOM] = "";
    printf("%s %o %u:%u", path, status->st_mode, status->st_uid, status->st_gid);
    if (!S_ISDIR(status->st_mode))
        printf(" links=%lu size=%ld time=%ld.%09ld", status->st_nlink, status->st_size,
               status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    if (S_ISREG(status->st_mode))
        print_content(path);
    if (status->st_rdev)
        printf(" device=%u,%u", major(status->st_rdev), minor(status->st_rdev));
    if (readlink(path, target, sizeof target - 1) > 0)
        printf(" -> %s", target);
    print_attributes(path);
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) < 0)
        return 1;
    FTS *walk = fts_open((char *[]){".", NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_errno)
            return 1;
        if (entry->fts_info != FTS_DP)
            describe(entry->fts_path, entry->fts_statp);
    }
    return 0;
}
