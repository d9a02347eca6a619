/* The process service: requests, settings, results and receipts. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/connection.h"
#include "broker/process/jailer.h"
#include "broker/state.h"
#include "support/clock.h"
#include "support/text.h"
#include "tests/broker/exec_client.h"

static void start_shell(const char *members)
{
    stage_grant(stage.work, "/w", "rw");
    grant_command("sh", "%s", members);
    stage_start();
}

static int open_script(const char *script)
{
    int socket = exec_open("sh");
    exec_send_words(socket, "-c");
    exec_send_text(socket, PROCESS_ARGUMENT, script);
    return socket;
}

/* Runs a script after one more frame. */
static const char *run_with(const char *script, uint32_t type, const char *text)
{
    int socket = open_script(script);
    exec_send_text(socket, type, text);
    exec_start(socket, 0);
    return exec_finish(socket);
}

static void assert_output(const char *text)
{
    assert_string_equal(buffer_string(&answer.output), text);
}

static void assert_denied(const char *status, const char *reason)
{
    assert_string_equal(status, "denied");
    assert_member(answer.result, "reason", reason);
    assert_member(last_receipt(), "reason", reason);
    assert_member(last_receipt(), "tool_name", "process.exec");
}

static void assert_salted(const cJSON *receipt, const char *name, struct span value)
{
    const cJSON *salted = json_get(receipt, name);
    uint8_t salt[16];
    assert_true(text_from_hex(span_of_string(json_get_string(salted, "salt")), salt, sizeof salt));
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, span_of(salt, sizeof salt));
    hasher_add(&hasher, value);
    struct digest expected = hasher_digest(&hasher);
    assert_member(salted, "sha256", digest_hex(&expected).text);
}

static void streams_and_status_pass_and_receipts_hold_salted_digests(void **state)
{
    (void)state;
    start_shell("");
    static const char arguments[] = "-c\0cat; printf %s \"$1\" >&2; exit 3\0sh\0$(a) \xff";
    struct span input = span_of("in\0\xfe", 4);
    int socket = exec_open("sh");
    for (size_t at = 0; at < sizeof arguments; at += strlen(arguments + at) + 1)
        exec_send_text(socket, PROCESS_ARGUMENT, arguments + at);
    exec_send(socket, PROCESS_INPUT, input);
    exec_start(socket, 0);
    assert_string_equal(exec_finish(socket), "exit_nonzero");
    assert_true(span_equal(buffer_span(&answer.output), input));
    assert_string_equal(buffer_string(&answer.errors), "$(a) \xff");
    assert_int_equal(answer.end.exit_code, 3);

    assert_salted(receipt_from_end(1), "arguments", span_of(arguments, sizeof arguments));
    assert_salted(receipt_from_end(1), "stdin", input);
    assert_salted(last_receipt(), "stdout", input);
    assert_number(last_receipt(), "exit_code", 3);
    assert_string_equal(exec_script("kill -TERM $$"), "exit_nonzero");
    assert_int_equal(answer.end.exit_code, -SIGTERM);
}

static void a_collected_result_holds_the_output_however_long_or_binary(void **state)
{
    (void)state;
    start_shell("");
    int socket = open_script("seq 100000; printf 'a\\\\\\0\\377' >&2");
    exec_start(socket, PROCESS_RUN_COLLECT);
    assert_string_equal(exec_finish(socket), "ok");
    assert_output("");
    assert_int_equal(strlen(json_get_string(answer.result, "stdout")), 588895);
    assert_null(json_get(answer.result, "stdout_base64"));
    assert_member(answer.result, "stderr", "a\\\uFFFD\uFFFD");
    assert_member(answer.result, "stderr_base64", "YVwA/w==");
}

static void output_past_the_cap_is_drained_and_counted(void **state)
{
    (void)state;
    start_shell("'max_output_bytes': 4");
    assert_string_equal(exec_script("seq 100000 && echo end >&2"), "ok");
    assert_output("1\n2\n");
    assert_string_equal(buffer_string(&answer.errors), "end\n");
    assert_true(cJSON_IsTrue(json_get(answer.result, "truncated")));
    assert_number(last_receipt(), "stdout_bytes", 588895);
}

static void the_timeout_fires_though_the_guest_reads_nothing(void **state)
{
    (void)state;
    start_shell("'timeout_seconds': 0.2");
    int socket = open_script("trap '' TERM; setsid yes & yes");
    exec_send(socket, PROCESS_TIMEOUT, span_of(&(uint64_t){UINT64_MAX}, sizeof(uint64_t)));
    exec_start(socket, 0);
    while (receipt_count() == 0)
        stage_turn();
    exec_await_children();
    assert_member(last_receipt(), "status", "timeout");
    assert_string_equal(exec_finish(socket), "timeout");
}

static void resource_limits_are_set_for_good(void **state)
{
    (void)state;
    start_shell("'cpu_seconds': 9, 'address_space_bytes': '1G', 'max_file_size_bytes': 1024, "
                "'max_open_files': 20, 'max_processes': 300");
    exec_script("for each in t v f n c; do ulimit -H -$each; done; ulimit -n 21");
    assert_output("9\n1048576\n2\n20\n0\n");
    assert_member(answer.result, "status", "exit_nonzero");
    assert_number(json_get(answer.result, "limits"), "cpu_seconds", 9);

    struct rlimit own;
    assert_int_equal(getrlimit(RLIMIT_NPROC, &own), 0);
    exec_script("exec sed -n 's/^Max processes *[0-9]* *//p' /proc/self/limits");
    assert_in_range(strtoull(buffer_string(&answer.output), NULL, 10), 301, own.rlim_max - 1);
}

static void its_cpu_time_counts_against_the_partitions_quota(void **state)
{
    (void)state;
    stage_quota("cpu-seconds=1");
    start_shell("");
    stage.services.jailer->cpu_time = SECOND - 1;
    assert_string_equal(exec_script("true"), "ok");
    assert_int_equal(quotas_room(&stage.gate.quotas, QUOTA_CPU_SECONDS, clock_monotonic()), 0);
}

static void the_environment_holds_only_what_the_config_gives(void **state)
{
    (void)state;
    const char *own[] = {"UNLISTED", "LISTED", "APP_MODE", "APP_TOKEN", "APP_API_KEY"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        setenv(own[i], "host", true);
    start_shell("'env': {'FIXED': 'x'}, 'env_allowlist': ['LISTED'], 'guest_env': ['MINE'], "
                "'env_passthrough_prefixes': ['APP_'], 'allow_secret_env': ['APP_TOKEN']");
    run_with("env | grep -v '^PWD\\|^_=\\|^SHLVL' | sed 's,=/.*,,' | sort | xargs",
             PROCESS_VARIABLE, "MINE=a=b");
    assert_output("APP_MODE=host APP_TOKEN=host FIXED=x HOME LANG=C.UTF-8 LISTED=host MINE=a=b "
                  "PATH TMPDIR\n");
    assert_denied(run_with("true", PROCESS_VARIABLE, "PATH=/w"), "command_settings");
}

static void the_working_folder_lies_in_a_grant_and_behind_no_link(void **state)
{
    (void)state;
    host_write("a/file", "");
    host_write("b/file", "");
    assert_int_equal(symlink("..", host("up")), 0);
    start_shell("'working_dir': '/w/a'");
    exec_script("basename $PWD");
    assert_output("a\n");
    run_with("basename $PWD", PROCESS_FOLDER, "/w/b");
    assert_output("b\n");
    assert_member(receipt_from_end(1), "working_dir", "/w/b");
    const char *others[] = {"/", "/wa", "/w/..", "/w/up", "/w/a/file", "/w/missing", "a", ""};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_denied(run_with("true", PROCESS_FOLDER, others[i]), "command_settings");
}

static void the_working_folder_belongs_to_the_deepest_grant(void **state)
{
    (void)state;
    host_write("outer/inner/hidden", "");
    host_write("elsewhere/file", "");
    stage_grant(host("outer"), "/v", "ro");
    stage_grant(host("elsewhere"), "/v/inner", "ro");
    start_shell("'working_dir': '/v/inner'");
    exec_script("basename $PWD");
    assert_output("elsewhere\n");
}

static void another_partition_gets_the_command_without_the_folders(void **state)
{
    (void)state;
    host_write("file", "text");
    start_shell("'working_dir': '/w'");
    int socket = open_script(harness_path("test $PWD = $HOME && ! cat %s", host("file")));
    stage.broker->connections->delegated = &stage.gate.capabilities[1];
    exec_start(socket, 0);
    assert_string_equal(exec_finish(socket), "ok");

    socket = open_script("true");
    stage.broker->connections->delegated = &stage.gate.capabilities[1];
    exec_send_text(socket, PROCESS_FOLDER, "/w");
    exec_start(socket, 0);
    assert_denied(exec_finish(socket), "command_settings");
}

static const char *write_tool(const char *name, const char *text)
{
    host_write(name, text);
    assert_int_equal(chmod(host(name), 0755), 0);
    return host(name);
}

static const char *run_tool(const char *name)
{
    int socket = exec_open(name);
    exec_start(socket, 0);
    return exec_finish(socket);
}

static void what_was_hashed_is_what_runs(void **state)
{
    (void)state;
    const char *text = "#!/bin/sh\necho first\n";
    struct digest digest = digest_of(span_of_string(text));
    const char *entry = "'path': '%s', 'sha256': '%s'";
    grant_command("replaced", entry, write_tool("replaced", text), digest_hex(&digest).text);
    grant_command("rewritten", entry, write_tool("rewritten", text), digest_name(&digest).text);
    grant_command("other", entry, write_tool("other", "#!/bin/sh\n"), digest_hex(&digest).text);
    stage_start();
    assert_denied(run_tool("other"), "digest_mismatch");

    assert_int_equal(rename(write_tool("new", "#!/bin/sh\necho second\n"), host("replaced")), 0);
    assert_string_equal(run_tool("replaced"), "ok");
    assert_output("first\n");
    assert_member(receipt_from_end(1), "sha256", digest_hex(&digest).text);

    assert_string_equal(run_tool("rewritten"), "ok");
    write_tool("rewritten", "#!/bin/sh\necho other\n");
    assert_denied(run_tool("rewritten"), "digest_mismatch");
}

static void a_program_that_cannot_start_is_a_spawn_error(void **state)
{
    (void)state;
    grant_command("tool", "'path': '%s'", write_tool("tool", "echo no shell reads this\n"));
    stage_start();
    assert_string_equal(run_tool("tool"), "spawn_error");
    assert_output("");
    assert_member(last_receipt(), "error", "ENOEXEC");
}

static void a_name_that_is_not_granted_is_denied(void **state)
{
    (void)state;
    stage_start();
    assert_denied(run_tool("sh"), "not_granted");
    exec_teardown(NULL);
    exec_setup(NULL);
    start_shell("");
    assert_denied(run_tool("ls"), "outside_scope");
    assert_denied(run_tool("/bin/sh"), "malformed_resource");
}

static void a_faulty_request_is_answered_and_runs_nothing(void **state)
{
    (void)state;
    start_shell("'max_input_bytes': 3");
    static char text[PROCESS_MAX_TEXT];
    memset(text, 'a', sizeof text);
    const struct {
        uint32_t type;
        struct span body;
        size_t times;
    } faults[] = {
        {PROCESS_ARGUMENT, span_of("a\0b", 3), 1},
        {PROCESS_ARGUMENT, span_of(text, sizeof text), 1},
        {PROCESS_ARGUMENT, span_of("", 0), PROCESS_MAX_ARGUMENTS},
        {PROCESS_VARIABLE, span_of_string("=a"), 1},
        {PROCESS_VARIABLE, span_of_string("a=b"), PROCESS_MAX_VARIABLES + 1},
        {PROCESS_FOLDER, span_of_string("/w"), 2},
        {PROCESS_TIMEOUT, span_of_string("1"), 1},
        {PROCESS_INPUT, span_of_string("ab"), 2},
        {PROCESS_END, span_of("", 0), 1},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        int socket = open_script("true");
        for (size_t time = 0; time < faults[i].times; time++)
            exec_send(socket, faults[i].type, faults[i].body);
        exec_start(socket, 0);
        assert_string_equal(exec_finish(socket), "request_error");
    }
    int socket = exec_open("sh");
    struct frame_header huge = {PROCESS_INPUT, UINT32_MAX};
    stage_send(socket, span_of(&huge, sizeof huge));
    assert_string_equal(exec_finish(socket), "request_error");
    assert_int_equal(receipt_count(), 0);
}

static void only_so_many_run_at_once(void **state)
{
    (void)state;
    start_shell("");
    int last = -1;
    for (int i = 0; i < PROCESS_MAX_CONNECTIONS; i++)
        last = exec_open("sh");
    assert_int_equal(stage_request(stage_connect(), CHANNEL_PROCESS, "sh"), EAGAIN);
    stage_hang_up(last);
    stage_settle();
    assert_string_equal(exec_script("true"), "ok");
}

static void a_slip_in_the_config_refuses_the_launch(void **state)
{
    (void)state;
    const char *slips[][2] = {
        {"'timeout_second': 1", "commands.sh: unknown key 'timeout_second'; did you mean"},
        {"'network': 'yes'", "'network' must be"},
        {"'timeout_seconds': 0", "'timeout_seconds' must be"},
        {"'max_output_bytes': '1G'", "'max_output_bytes' must be"},
        {"'max_processes': -1", "'max_processes' must be"},
        {"'sha256': 'abc'", "'sha256' must be"},
        {"'env': {'A': 1}", "'env' must be"},
        {"'env_passthrough_prefixes': ['']", "'env_passthrough_prefixes' must be"},
        {"'env_allowlist': ['GH_TOKEN']", "GH_TOKEN looks like a secret"},
        {"'env': {'db_password': 'x'}", "db_password looks like a secret"},
        {"'working_dir': '/w'", "lies in no granted folder"},
        {"'read_paths': ['/missing']", "cannot open /missing"},
        {"'path': '/etc/passwd'", "not an executable file"},
        {"'path': 'no-such-program'", "there is no program 'no-such-program' in"},
    };
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        grant_command("sh", "%s", slips[i][0]);
        assert_launch_refused(slips[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged_exec(streams_and_status_pass_and_receipts_hold_salted_digests),
        staged_exec(a_collected_result_holds_the_output_however_long_or_binary),
        staged_exec(output_past_the_cap_is_drained_and_counted),
        staged_exec(the_timeout_fires_though_the_guest_reads_nothing),
        staged_exec(resource_limits_are_set_for_good),
        staged_exec(its_cpu_time_counts_against_the_partitions_quota),
        staged_exec(the_environment_holds_only_what_the_config_gives),
        staged_exec(the_working_folder_lies_in_a_grant_and_behind_no_link),
        staged_exec(the_working_folder_belongs_to_the_deepest_grant),
        staged_exec(another_partition_gets_the_command_without_the_folders),
        staged_exec(what_was_hashed_is_what_runs),
        staged_exec(a_program_that_cannot_start_is_a_spawn_error),
        staged_exec(a_name_that_is_not_granted_is_denied),
        staged_exec(a_faulty_request_is_answered_and_runs_nothing),
        staged_exec(only_so_many_run_at_once),
        staged_exec(a_slip_in_the_config_refuses_the_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
