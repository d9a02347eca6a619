/* Words as the guard splits them, against bash. The one command that bash runs prints its words. */
#include <stdlib.h>

#include "guard/shell/shell.h"
#include "support/subprocess.h"
#include "tests/harness.h"

#define LINES 3000
#define MAX_WORDS 3
#define MAX_PIECES 4

static const char preamble[] = "set -f; HOME=/home/me; a='x  y'; b=; c=' p,q '; d='\"r\" {s,t}'\n"
                               "list=(one 'two words' ''); none=(); set -- first 'se cond'\n";

static const char *const pieces[] = {
    "w",
    "-o",
    "1",
    "=",
    "*",
    "/",
    "\\#",
    "é",
    "]",
    "''",
    "'a b'",
    "'$a \\'",
    "'\"'",
    "\"\"",
    "\"a  b\"",
    "\"'\"",
    "\"\\\"\\$\\\\\\q\"",
    "\\ ",
    "\\'",
    "\\\\",
    "\\$a",
    "\\\nk",
    "\"l\\\nm\"",
    "'\n'",
    "\\{",
    "\\,",
    "$'\\t\\x41\\101\\''",
    "$'\\q\\cA'k",
    "$'a\\0b'",
    "$\"a b\"",
    "${a}",
    "\"$a\"",
    "${b}",
    "\"$b\"",
    "${c}",
    "\"$c-\"",
    "${d}",
    "$1",
    "\"$2\"",
    "${3}",
    "\"$@\"",
    "$@",
    "\"$*\"",
    "\"${list[@]}\"",
    "${list[1]}",
    "\"${list[*]}\"",
    "\"${none[@]}\"",
    "${b:-u v}",
    "\"${b:-u  v}\"",
    "${b:-'u v'}",
    "\"${b:-'u'}\"",
    "${b-u}",
    "${a:+\"$c\"}",
    "\"${b:+u}\"",
    "\"${b:-\"u v\"}\"",
    "$(echo u  v)",
    "\"$(echo 'u  v')\"",
    "`echo u v`",
    "\"`echo \\\"u  v\\\"`\"",
    "$(echo ')')",
    "$(printf '%s-' u v)",
    "\"$(echo \"$a\")\"",
    "{u,v}",
    "{,u}",
    "{u,{v,w}x}",
    "{'u v',\"$b\"}",
    "{1..3}",
    "{08..10}",
    "{c..a}",
    "{5..1..2}",
    "{u}",
    "{u..}",
    "{\"u,v\"}",
};

static void put_line(struct buffer *script, uint64_t *seed)
{
    static const char *const fronts[] = {"", "", "", "", "~/", "'~'/", "\\~/", "v=~/"};
    static const char *const separators[] = {" \\t\\n", " \\t\\n", " \\t\\n", ", "};
    buffer_put_format(script, "IFS=$'%s'; show", separators[harness_random(seed) % 4]);
    for (uint64_t words = 1 + harness_random(seed) % MAX_WORDS; words > 0; words--) {
        buffer_put_format(script, " %s", fronts[harness_random(seed) % COUNT_OF(fronts)]);
        for (uint64_t count = 1 + harness_random(seed) % MAX_PIECES; count > 0; count--)
            buffer_put_string(script, pieces[harness_random(seed) % COUNT_OF(pieces)]);
    }
    buffer_put_u8(script, '\n');
}

static bool on_command(void *shown, struct words argv, const struct reading *reading,
                       struct span folder)
{
    (void)reading;
    (void)folder;
    for (size_t i = 1; i < argv.count; i++) {
        buffer_put_u8(shown, '<');
        buffer_put(shown, argv.items[i]);
        buffer_put_u8(shown, '>');
    }
    return true;
}

static bool on_doubt(void *shown, enum doubt doubt, struct words argv)
{
    (void)argv;
    buffer_put_format(shown, "doubt %d", doubt);
    return false;
}

static void words_are_split_as_bash_splits_them(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer script = {0};
    buffer_put_format(
        &script, "show() { for w; do printf '<%%s>' \"$w\"; done; printf '\\0'; }\n%s", preamble);
    uint64_t seed = 1;
    for (size_t i = 0; i < LINES; i++)
        put_line(&script, &seed);
    const char *path = harness_path("%s/script", harness_scratch());
    harness_write(path, buffer_string(&script));
    struct error error;
    AUTO_BUFFER struct buffer printed = {0};
    assert_ok(subprocess_run((const char *[]){"bash", path, NULL}, &printed, &error), &error);

    struct reader expected = reader_of(buffer_span(&printed));
    const struct command_place place = {.folder = span_of_string("/"), .home = span_of_string("/")};
    size_t wrong = 0;
    seed = 1;
    for (size_t i = 0; i < LINES; i++) {
        AUTO_BUFFER struct buffer line = {0};
        AUTO_BUFFER struct buffer shown = {0};
        buffer_put_string(&line, preamble);
        put_line(&line, &seed);
        shell_follow(buffer_span(&line), &place,
                     &(struct shell_observer){on_command, NULL, on_doubt, &shown});
        AUTO_FREE char *theirs = span_to_string(reader_until(&expected, '\0'));
        if (strcmp(buffer_string(&shown), theirs) != 0 && wrong++ < 12)
            print_error("%sbash: %s\nours: %s\n", &buffer_string(&line)[strlen(preamble)], theirs,
                        buffer_string(&shown));
    }
    assert_true(reader_done(&expected));
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(words_are_split_as_bash_splits_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
