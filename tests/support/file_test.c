#include "support/file.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "support/home.h"
#include "tests/harness.h"

static struct error error;

static void assert_holds(const char *path, const char *text)
{
    AUTO_BUFFER struct buffer bytes = {0};
    assert_ok(file_read(path, KIB, &bytes, &error), &error);
    assert_string_equal(buffer_string(&bytes), text);
}

static void a_read_stops_at_its_limit(void **state)
{
    (void)state;
    const char *path = harness_path("%s/file", harness_scratch());
    harness_write(path, "12345");
    AUTO_BUFFER struct buffer bytes = {0};
    assert_ok(file_read(path, 5, &bytes, &error), &error);
    assert_false(file_read(path, 4, &bytes, &error));
    assert_false(file_read("/dev/zero", MIB, &bytes, &error));
    assert_contains(error.text, "larger than the limit");
}

static void an_error_names_the_path_and_the_cause(void **state)
{
    (void)state;
    const char *folder = harness_scratch();
    AUTO_BUFFER struct buffer bytes = {0};
    assert_false(file_read(folder, KIB, &bytes, &error));
    assert_int_equal(error.system_code, EISDIR);
    assert_false(file_read(harness_path("%s/absent", folder), KIB, &bytes, &error));
    error_prefix(&error, "policy");
    error_advise(&error, "make it");
    assert_int_equal(error.kind, ERROR_NOT_FOUND);
    assert_string_equal(error.text, harness_path("policy: cannot open %s/absent: "
                                                 "No such file or directory; make it",
                                                 folder));
}

static void a_very_long_path_does_not_crowd_out_the_cause(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer bytes = {0};
    assert_false(file_read(harness_path("%s/%03000d", harness_scratch(), 0), KIB, &bytes, &error));
    error_prefix(&error, "%03000d", 1);
    error_advise(&error, "shorten it");
    assert_contains(error.text, "File name too long; shorten it");
}

static void publishing_keeps_or_replaces_and_leaves_no_draft(void **state)
{
    (void)state;
    const char *folder = harness_scratch();
    const char *path = harness_path("%s/file", folder);
    umask(S_IWGRP | S_IWOTH);
    assert_ok(file_publish(path, span_of_string("one"), 0600, FILE_KEEP_EXISTING, &error), &error);
    assert_false(file_publish(path, span_of_string("two"), 0600, FILE_KEEP_EXISTING, &error));
    assert_int_equal(error.system_code, EEXIST);
    assert_holds(path, "one");
    assert_ok(file_publish(path, span_of_string("3"), 0640, FILE_REPLACE_EXISTING, &error), &error);
    assert_holds(path, "3");

    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & ALLPERMS, 0640);
    AUTO(globfree) glob_t entries;
    assert_int_equal(glob(harness_path("%s/{.[!.],}*", folder), GLOB_BRACE, NULL, &entries), 0);
    assert_int_equal(entries.gl_pathc, 1);
}

static void a_file_with_the_longest_name_can_be_published(void **state)
{
    (void)state;
    const char *path = harness_path("%s/%0*d", harness_scratch(), NAME_MAX, 0);
    assert_ok(file_publish(path, span_of_string("one"), 0600, FILE_KEEP_EXISTING, &error), &error);
    assert_holds(path, "one");
}

static void folders_are_made_with_their_parents_but_not_over_a_file(void **state)
{
    (void)state;
    const char *deep = harness_path("%s/a//b/c/", harness_scratch());
    assert_ok(file_make_folders(deep, 0700, &error) && file_make_folders(deep, 0700, &error),
              &error);
    const char *file = harness_path("%sfile", deep);
    harness_write(file, "");
    assert_false(file_make_folders(file, 0700, &error));
    assert_int_equal(error.system_code, ENOTDIR);
    assert_false(file_make_folders(harness_path("%s/below", file), 0700, &error));
    assert_false(file_make_folders("", 0700, &error));
}

static void the_state_folder_follows_the_first_variable_that_is_set(void **state)
{
    (void)state;
    static const char *const places[][2] = {
        {"HOME", "/x/.local/state/rvm/key"},
        {"XDG_STATE_HOME", "/x/rvm/key"},
        {"RVM_HOME", "/x/key"},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        setenv(places[i][0], "", 1);
    assert_null(home_path("key", &error));
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        setenv(places[i][0], "/x", 1);
        AUTO_FREE char *path = home_path("key", &error);
        assert_string_equal(path, places[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_stops_at_its_limit),
        cmocka_unit_test(an_error_names_the_path_and_the_cause),
        cmocka_unit_test(a_very_long_path_does_not_crowd_out_the_cause),
        cmocka_unit_test(publishing_keeps_or_replaces_and_leaves_no_draft),
        cmocka_unit_test(a_file_with_the_longest_name_can_be_published),
        cmocka_unit_test(folders_are_made_with_their_parents_but_not_over_a_file),
        cmocka_unit_test(the_state_folder_follows_the_first_variable_that_is_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
