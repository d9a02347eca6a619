/* The default packs, over the table in commands.txt. Nothing here runs a command. */
#include <stdlib.h>
#include <unistd.h>

#include "guard/guard.h"
#include "support/file.h"
#include "tests/harness.h"

static struct guard guard;
static const char *project;

static int open_project(void **state)
{
    (void)state;
    struct error error;
    const char *home = harness_scratch();
    setenv("HOME", home, 1);
    setenv("RVM_HOME", harness_scratch(), 1);
    project = harness_path("%s/work/project", home);
    static const char *const folders[] = {"work/project/src", "work/project/py/.env", ".ssh"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_ok(file_make_folders(harness_path("%s/%s", home, folders[i]), 0700, &error), &error);
    static const char *const files[] = {"Makefile", ".env", "src/main.c", "../../.ssh/work"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        harness_write(harness_path("%s/%s", project, files[i]), "");
    assert_int_equal(symlink(".env", harness_path("%s/settings", project)), 0);
    assert_int_equal(symlink("../../.ssh", harness_path("%s/keys", project)), 0);
    assert_ok(guard_open(&guard, &error), &error);
    return 0;
}

static int close_project(void **state)
{
    (void)state;
    guard_release(&guard);
    return 0;
}

static const char *rule_for(struct guard_call call)
{
    AUTO_GUARD_ANSWER struct guard_answer answer = {0};
    call.folder = project;
    guard_judge(&guard, &call, &answer);
    if (answer.decision.verdict == VERDICT_ALLOW)
        return "allowed";
    assert_true(answer.why && answer.safer);
    return answer.decision.rule;
}

static const char *rule_for_command(const char *command)
{
    return rule_for((struct guard_call){.kind = CALL_COMMAND, .text = span_of_string(command)});
}

/* Calls `each` with every command in the table and its heading. */
static size_t read_table(void (*each)(const char *command, const char *rule))
{
    struct error error;
    AUTO_BUFFER struct buffer table = {0};
    AUTO_BUFFER struct buffer command = {0};
    const char *path = harness_path("%s/tests/guard/commands.txt", getenv("RVM_SOURCE"));
    assert_ok(file_read(path, MIB, &table, &error), &error);
    const char *rule = NULL;
    size_t count = 0;
    for (struct reader lines = reader_of(buffer_span(&table)); !reader_done(&lines);) {
        if (reader_accept(&lines, "== ")) {
            struct span heading = reader_until(&lines, '\n');
            rule = harness_path("%.*s", (int)heading.length, heading.data);
            continue;
        }
        buffer_truncate(&command, 0);
        buffer_put(&command, reader_until(&lines, '\n'));
        while (reader_accept(&lines, "    ")) {
            buffer_put_u8(&command, '\n');
            buffer_put(&command, reader_until(&lines, '\n'));
        }
        if (rule && command.length > 0) {
            each(buffer_string(&command), rule);
            count++;
        }
    }
    return count;
}

static size_t wrong;

static void compare(const char *command, const char *rule)
{
    const char *found = rule_for_command(command);
    if (strcmp(found, rule) != 0) {
        print_error("%s, not %s: %s\n", found, rule, command);
        wrong++;
    }
}

static void each_command_meets_its_rule(void **state)
{
    (void)state;
    wrong = 0;
    assert_true(read_table(compare) > 400);
    assert_int_equal(wrong, 0);
}

static void compare_when_quoted(const char *command, const char *rule)
{
    AUTO_BUFFER struct buffer quoted = {0};
    for (const char *at = command; *at; at++)
        buffer_put(&quoted, *at == '\'' ? span_of_string("'\\''") : span_of(at, 1));
    AUTO_FREE char *run = string_format("sudo bash -c '%s'", buffer_string(&quoted));
    AUTO_FREE char *data = string_format("git commit -m '%s'", buffer_string(&quoted));
    compare(run, rule);
    compare(data, "allowed");
}

static void a_command_means_the_same_to_an_inner_shell_and_nothing_in_a_message(void **state)
{
    (void)state;
    wrong = 0;
    read_table(compare_when_quoted);
    assert_int_equal(wrong, 0);
}

static void damage(const char *command, const char *rule)
{
    (void)rule;
    static const char strays[] = "\"'\\$`(){}[]<>|&;#=,~* \n\1\4";
    static uint64_t seed = 1;
    AUTO_FREE char *damaged = string_copy(command);
    for (size_t round = 0; round < 8; round++) {
        damaged[harness_random(&seed) % strlen(command)] =
            strays[harness_random(&seed) % strlen(strays)];
        assert_string_not_equal(rule_for_command(damaged), "");
    }
}

static void a_damaged_command_is_allowed_or_refused_with_its_reasons(void **state)
{
    (void)state;
    read_table(damage);
}

static void depth_size_and_expansion_are_bounded(void **state)
{
    (void)state;
    static const struct {
        const char *start, *opening, *closing;
        size_t times;
    } floods[] = {
        {"", "(", " )", 5000},
        {"", "{ ", "; }", 5000},
        {"echo ", "$(", ")", 5000},
        {"echo ", "\"${a:-", "}\"", 5000},
        {"echo ", "$((", "))", 5000},
        {"", "f() ", "", 5000},
        {"", "a=(", ")", 5000},
        {"", "eval ", "", 5000},
        {"", "sudo ", "", 5000},
        {"echo ", "{a,b}", "", 64},
        {"echo ", "{", "", 50000},
        {"a=x;", "a=$a$a;", "", 64},
        {"a=(x);", "a+=(\"${a[@]}\");", "", 64},
        {"", "for a in 1 2 3 4; do ", "; done", 30},
        {"", "x;", "", 400000},
        {"", " ", "", GUARD_MAX_COMMAND},
    };
    for (size_t i = 0; i < COUNT_OF(floods); i++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_put_string(&text, floods[i].start);
        for (size_t time = 0; time < 2 * floods[i].times + 1; time++)
            buffer_put_string(&text, time < floods[i].times    ? floods[i].opening
                                     : time == floods[i].times ? "x"
                                                               : floods[i].closing);
        assert_string_equal(harness_path("%zu %s", i, rule_for_command(buffer_string(&text))),
                            harness_path("%zu shell.limit", i));
    }
    assert_string_equal(rule_for((struct guard_call){.text = span_of("ls\0x", 4)}), "shell.syntax");
}

static void a_file_tool_is_judged_by_where_its_path_leads(void **state)
{
    (void)state;
    static const struct {
        enum call_kind kind;
        const char *path, *rule;
    } rows[] = {
        {CALL_READ, ".env", "secrets.env"},     {CALL_WRITE, "src/../.ENV", "secrets.env"},
        {CALL_DELETE, ".env", "secrets.env"},   {CALL_READ, "~/.ssh/work", "secrets.ssh"},
        {CALL_READ, "settings", "secrets.env"}, {CALL_WRITE, "keys/new", "secrets.ssh"},
        {CALL_READ, "~/.ssh", "secrets.ssh"},   {CALL_WRITE, "/dev/sda", "files.disk"},
        {CALL_DELETE, "settings", "allowed"},   {CALL_READ, ".env.example", "allowed"},
        {CALL_READ, "py/.env", "allowed"},      {CALL_WRITE, "new/folder/a.c", "allowed"},
        {CALL_WRITE, ".git/config", "allowed"}, {CALL_READ, "/", "allowed"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *rule = rule_for(
            (struct guard_call){.kind = rows[i].kind, .text = span_of_string(rows[i].path)});
        assert_string_equal(harness_path("%s %s", rows[i].path, rule),
                            harness_path("%s %s", rows[i].path, rows[i].rule));
    }
}

static bool excuses_rule(const struct guard_answer *refusal, void *rule)
{
    return !strcmp(refusal->decision.rule, rule);
}

static const char *rule_despite(const char *command, char *excused)
{
    return rule_for((struct guard_call){.kind = CALL_COMMAND,
                                        .text = span_of_string(command),
                                        .excuses = excuses_rule,
                                        .context = excused});
}

static void an_excuse_hides_no_other_refusal(void **state)
{
    (void)state;
    assert_string_equal(rule_despite("git reset --hard", "git.reset-hard"), "allowed");
    assert_string_equal(rule_despite("git reset --hard; rm -rf a", "git.reset-hard"),
                        "files.remove-force");
    assert_string_equal(rule_despite("rm -rf ~", "files.remove-force"), "files.remove-tree");
    assert_string_equal(rule_despite("rm -rf .env", "files.remove-force"), "secrets.env");
    assert_string_equal(rule_despite("f() { f; }; f", "shell.limit"), "shell.limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_command_meets_its_rule),
        cmocka_unit_test(a_command_means_the_same_to_an_inner_shell_and_nothing_in_a_message),
        cmocka_unit_test(a_damaged_command_is_allowed_or_refused_with_its_reasons),
        cmocka_unit_test(depth_size_and_expansion_are_bounded),
        cmocka_unit_test(a_file_tool_is_judged_by_where_its_path_leads),
        cmocka_unit_test(an_excuse_hides_no_other_refusal),
    };
    return cmocka_run_group_tests(tests, open_project, close_project);
}
