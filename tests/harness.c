#include "tests/harness.h"

#include <ftw.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **paths;
static size_t path_count;
static const char *scratch_root;
static pid_t scratch_owner;

__attribute__((constructor)) static void start_sodium(void)
{
    INVARIANT(sodium_init() >= 0);
}

void harness_assert_ok(bool ok, const struct error *error, const char *file, int line)
{
    if (!ok) {
        print_error("%s\n", error->text);
        _fail(file, line);
    }
}

void harness_assert_contains(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part)) {
        print_error("\"%s\" is not in \"%s\"\n", part, text ? text : "(null)");
        _fail(file, line);
    }
}

const char *harness_path(const char *format, ...)
{
    paths = memory_resize(paths, path_count + 1, sizeof(char *));
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&paths[path_count], format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    return paths[path_count++];
}

void harness_forget_paths(const char *first)
{
    for (bool was_first = false; !was_first;) {
        was_first = paths[--path_count] == first;
        free(paths[path_count]);
    }
}

const char *harness_data(const char *name)
{
    const char *folder = getenv("RVM_TEST_DATA");
    if (!folder || access(folder, R_OK) < 0) {
        print_message("skipped: the public test files are not at RVM_TEST_DATA\n");
        skip();
    }
    return harness_path("%s/%s", folder, name);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static const char *make_folder_in(const char *parent)
{
    char *folder = mkdtemp((char *)harness_path("%s/rvm-test.XXXXXX", parent));
    assert_non_null(folder);
    return folder;
}

const char *harness_scratch(void)
{
    if (!scratch_root) {
        const char *temporary = getenv("TMPDIR");
        scratch_root = make_folder_in(temporary ? temporary : "/tmp");
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    return make_folder_in(scratch_root);
}

void harness_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* SplitMix64. */
uint64_t harness_random(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}
