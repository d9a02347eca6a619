/* The jail of host programs, tried from inside it on files, sockets and processes of our own. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/process/child.h"
#include "broker/process/jailer.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/listing.h"
#include "tests/broker/exec_client.h"

/* The probe works in rw, which is /w. Beside it are ro, which is /r, and out. */
static void lay_out(const char *members)
{
    host_write("rw/f", "text");
    host_write("ro/f", "text");
    host_write("out/f", "text");
    assert_int_equal(symlink("../out/f", host("rw/away")), 0);
    stage_grant(host("rw"), "/w", "rw");
    stage_grant(host("ro"), "/r", "ro");
    grant_probe(members);
}

static struct stat status_of(const char *name)
{
    struct stat status;
    assert_int_equal(stat(host(name), &status), 0);
    return status;
}

static void granted_folders_keep_their_modes_and_nothing_else_opens(void **state)
{
    (void)state;
    lay_out("");
    stage_start();
    assert_string_equal(exec_probe("read f write new remove new"), "ok ok ok");
    assert_string_equal(exec_probe("read ../ro/f write ../ro/f write ../ro/new remove ../ro/f"),
                        "ok EACCES EACCES EACCES");
    assert_string_equal(exec_probe("read ../out/f read away read ../out write ../out/new"),
                        "EACCES EACCES EACCES EACCES");
    assert_string_equal(exec_probe("link ../ro/f link ../out/f"), "EXDEV EXDEV");
    assert_string_equal(exec_probe("read /bin/sh write /dev/null read /proc/self/maps"),
                        "ok ok ok");
    assert_string_equal(exec_probe("read /etc read /dev read /proc/%d/cmdline", getpid()),
                        "EACCES EACCES EACCES");
}

static void the_config_narrows_the_folders_and_adds_paths_to_read(void **state)
{
    (void)state;
    lay_out(harness_path(", 'folders': 'read-only', 'read_paths': ['%s']", host("out")));
    grant_command("sh", "'folders': 'none'");
    stage_start();
    assert_string_equal(exec_probe("read f write f chmod f read ../out/f write ../out/f"),
                        "ok EACCES EPERM ok EACCES");
    assert_string_equal(exec_script(harness_path("cat %s", host("rw/f"))), "exit_nonzero");
}

static void modes_owners_and_times_change_only_where_it_may_write(void **state)
{
    (void)state;
    lay_out("");
    stage_start();
    assert_string_equal(exec_probe("chmod f fchmod f lchmod f chown f touch f chmod missing"),
                        "ok ok ok ok ok ENOENT");
    assert_int_equal(status_of("rw/f").st_mode & ALLPERMS, 0640);
    assert_int_equal(status_of("rw/f").st_mtime, 7);

    const char *others[] = {"../ro/f", "../out/f", "away", host("out/f"), ".."};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_string_equal(exec_probe("chmod %s chown %s touch %s set_attribute %s", others[i],
                                       others[i], others[i], others[i]),
                            "EPERM EPERM EPERM EOPNOTSUPP");
    assert_string_equal(exec_probe("fchmod ../ro/f lchmod ../ro/f set_flags ../ro/f"),
                        "EPERM EPERM ENOSYS");
    assert_int_equal(status_of("ro/f").st_mode & ALLPERMS, 0644);
    assert_int_equal(status_of("out/f").st_mode & ALLPERMS, 0644);
    assert_string_equal(exec_probe("set_id f create_set_id new"), "EPERM ENOSYS");
}

static void a_root_of_trust_in_a_folder_that_it_reads_stays_hidden(void **state)
{
    (void)state;
    lay_out(harness_path(", 'read_paths': ['%s', '%s']", stage.scratch, host("ro/state/inner")));
    host_write("ro/deep/key", "secret");
    host_write("ro/deep/other", "text");
    host_write("ro/state/inner/f", "secret");
    host_write("ro/policy", "text");
    assert_int_equal(symlink("deep/key", host("ro/alias")), 0);
    stage_protect(host("ro/deep/key"), false);
    stage_protect(host("ro/state"), false);
    stage_protect(host("ro/policy"), true);
    stage_start();
    assert_string_equal(
        exec_probe("read ../ro read ../ro/f read ../ro/deep/other read ../ro/policy"),
        "ok ok ok ok");
    assert_string_equal(exec_probe("read ../ro/deep/key read ../ro/alias read ../ro/state/inner/f "
                                   "read %s/receipts.jsonl",
                                   stage.evidence),
                        "EACCES EACCES EACCES EACCES");
}

static void a_root_of_trust_that_it_could_replace_refuses_the_launch(void **state)
{
    (void)state;
    const char *roots[] = {"rw/f", "rw/not/yet", "rw/away"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        lay_out("");
        stage_protect(host(roots[i]), true);
        assert_launch_refused("which rvm trusts, through the writable folder /w");
    }
    lay_out("");
    stage_protect(host(harness_path("rw/%0200d", 1)), true);
    stage_protect(host(harness_path("rw/%0200d", 2)), true);
    stage_protect(host("rw/f"), true);
    stage_protect(host("rw/./f"), false);
    assert_launch_refused("2, and 1 more, which rvm trusts");
    lay_out("");
    assert_int_equal(link(host("out/f"), host("ro/twin")), 0);
    stage_protect(host("out/f"), false);
    assert_launch_refused("has another hard link");
}

static void what_the_agent_could_replace_is_neither_run_nor_read(void **state)
{
    (void)state;
    lay_out(harness_path(", 'read_paths': ['%s']", host("rw/away")));
    assert_launch_refused("the agent could replace");
    lay_out(", 'read_paths': ['/proc']");
    assert_launch_refused("shows the host's other processes");
    lay_out("");
    assert_int_equal(symlink("/bin/sh", host("rw/tool")), 0);
    grant_command("tool", "'path': '%s', 'folders': 'none'", host("rw/tool"));
    assert_launch_refused("the agent could replace");
}

static int listen_at(int family, void *address, socklen_t size)
{
    int server = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(server, address, size), 0);
    assert_int_equal(listen(server, 1), 0);
    assert_int_equal(getsockname(server, address, &size), 0);
    return server;
}

static int listen_in_work(void)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    AUTO_FD int folder = open(host("rw"), O_PATH | O_CLOEXEC);
    snprintf(local.sun_path, sizeof local.sun_path, "/proc/self/fd/%d/socket", folder);
    return listen_at(AF_UNIX, &local, sizeof local);
}

static void assert_network(const char *members, const char *expected)
{
    lay_out(members);
    stage_start();
    struct sockaddr_in loopback = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_FD int tcp = listen_at(AF_INET, &loopback, sizeof loopback);
    AUTO_FD int local = listen_in_work();
    assert_string_equal(exec_probe("tcp %d udp -", ntohs(loopback.sin_port)), expected);
    assert_string_equal(exec_probe("unix_connect socket unix_bind new pair stream pair datagram"),
                        "EACCES EACCES ok ENOSYS");
}

static void offline_it_has_no_socket_that_leads_out(void **state)
{
    (void)state;
    assert_network("", "EACCES EACCES");
}

static void online_it_has_the_network_but_no_unix_socket_of_the_host(void **state)
{
    (void)state;
    assert_network(", 'network': 'online'", "ok ok");
}

static void note_ending(void *owner, const struct child_ending *ending)
{
    *(struct child_ending *)owner = *ending;
}

static void a_server_may_listen_and_read_what_it_is_handed_but_not_connect(void **state)
{
    (void)state;
    lay_out(", 'working_dir': '/w'");
    stage_start();
    AUTO_FD int local = listen_in_work();
    AUTO_FD int handed = open(host("out/f"), O_RDONLY | O_CLOEXEC);
    const char *words[] = {"probe", "unix_bind",       "new",   "unix_connect",   "socket",
                           "read",  CHILD_HANDED_PATH, "write", CHILD_HANDED_PATH};
    struct child_ending ending = {.cause = CHILD_FAILED};
    struct child_options options = {
        .program = stage.services.jailer->programs,
        .arguments = {words, COUNT_OF(words)},
        .ended = note_ending,
        .owner = &ending,
        .handed = handed,
        .listens = true,
    };
    struct child_pipes pipes;
    struct error error;
    AUTO(child_release) struct child *child = child_start(stage.broker, &options, &pipes, &error);
    assert_ok(child, &error);
    exec_await_children();
    assert_int_equal(ending.cause, CHILD_EXITED);
    assert_ok(file_read_fd(pipes.output, "its output", KIB, &answer.output, &error), &error);
    assert_string_equal(buffer_string(&answer.output), "ok EACCES ok EACCES");
    fd_release(&pipes.input);
    fd_release(&pipes.output);
    fd_release(&pipes.errors);
}

/* A group outside the jail, whose leader has been reaped. It lasts until `*hold` is closed. */
static pid_t make_leaderless_group(int *hold)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t leader = fork();
    if (leader == 0) {
        close(ends[1]);
        _exit(setpgid(0, 0) < 0 || (fork() == 0 && read(ends[0], &(char){0}, 1)));
    }
    close(ends[0]);
    *hold = ends[1];
    assert_int_equal(waitpid(leader, NULL, 0), leader);
    return leader;
}

static void assert_others_are_out_of_reach(void)
{
    AUTO_FD int hold = -1;
    assert_string_equal(exec_probe("signal_leaderless - signal %d signal %d",
                                   -make_leaderless_group(&hold), -INT_MAX),
                        "ok EPERM ESRCH");
    assert_string_equal(exec_probe("signal %d signal parent signal 0 signal_child -", getpid()),
                        "EPERM EPERM ok ok");
    assert_string_equal(
        exec_probe("trace parent limit parent signal_by_file parent affinity parent affinity 0"),
        "ENOSYS ENOSYS ENOSYS EPERM ok");
}

static void it_reaches_no_other_process_and_inherits_nothing(void **state)
{
    (void)state;
    lay_out("");
    grant_command("sh", " ");
    stage_start();
    assert_others_are_out_of_reach();
    AUTO_FD int inheritable = open(host("out/f"), O_RDONLY);
    assert_string_equal(exec_probe("descriptors 1024 io_uring - namespace - read /dev/tty"),
                        "EBADF ENOSYS ENOSYS EACCES");
    exec_script("exec grep -E '^(SigBlk|SigIgn|CapPrm|NoNewPrivs)' /proc/self/status");
    assert_string_equal(buffer_string(&answer.output),
                        "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"
                        "CapPrm:\t0000000000000000\nNoNewPrivs:\t1\n");
}

static void the_filter_makes_up_for_an_older_landlock(void **state)
{
    (void)state;
    lay_out("");
    stage_start();
    stage.services.jailer->landlock_abi = 1;
    assert_others_are_out_of_reach();
    assert_string_equal(
        exec_probe("truncate ../out/f open_truncating ../ro/f read ../out/f write f"),
        "ENOSYS ENOSYS EACCES ok");
    assert_host_holds("ro/f", "text");
}

static void its_scratch_folder_is_private_and_goes_with_it(void **state)
{
    (void)state;
    grant_probe("");
    grant_command("sh", " ");
    stage_start();
    assert_string_equal(exec_script("test $PWD = $HOME && touch a $TMPDIR/b && ! ls ../.."), "ok");
    assert_string_equal(exec_probe("read a dig -"), "ENOENT ok");
    AUTO_LISTING struct listing left = {0};
    struct error error;
    const char *folder = harness_path("%s/home/scratch", stage.scratch);
    assert_ok(listing_read(&left, AT_FDCWD, folder, folder, &error), &error);
    assert_int_equal(left.count, 0);
}

static void assert_escapee_is_gone(void)
{
    long pid = strtol(buffer_string(&answer.output), NULL, 10);
    assert_true(pid > 0);
    assert_int_equal(access(harness_path("/proc/%ld", pid), F_OK), -1);
}

/* Returns once it has a descendant in another session. */
static int start_escape(void)
{
    int socket = exec_open("probe");
    exec_send_words(socket, "escape 100 sleep 100");
    exec_start(socket, 0);
    assert_int_equal(exec_receive(socket), PROCESS_STDOUT);
    return socket;
}

static void its_descendants_end_when_it_exits_or_the_guest_hangs_up(void **state)
{
    (void)state;
    grant_probe("");
    stage_start();
    exec_probe("escape 100");
    assert_escapee_is_gone();

    stage_hang_up(start_escape());
    exec_await_children();
    assert_escapee_is_gone();
    assert_member(last_receipt(), "status", "abandoned");

    start_escape();
    stage_finish();
    assert_escapee_is_gone();
    assert_member(last_receipt(), "status", "abandoned");
}

static void it_ends_with_its_capability_or_a_folders(void **state)
{
    (void)state;
    lay_out("");
    stage_start();
    int socket = start_escape();
    stage.gate.capabilities[1].revoked = true;
    assert_string_equal(exec_finish(socket), "denied");
    assert_escapee_is_gone();
    assert_string_equal(exec_probe("read f read ../ro/f"), "ok EACCES");

    socket = start_escape();
    stage.gate.capabilities[2].expires = clock_monotonic();
    assert_string_equal(exec_finish(socket), "denied");
    assert_member(answer.result, "reason", "revoked");
    assert_member(last_receipt(), "status", "denied");
    assert_escapee_is_gone();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged_exec(granted_folders_keep_their_modes_and_nothing_else_opens),
        staged_exec(the_config_narrows_the_folders_and_adds_paths_to_read),
        staged_exec(modes_owners_and_times_change_only_where_it_may_write),
        staged_exec(a_root_of_trust_in_a_folder_that_it_reads_stays_hidden),
        staged_exec(a_root_of_trust_that_it_could_replace_refuses_the_launch),
        staged_exec(what_the_agent_could_replace_is_neither_run_nor_read),
        staged_exec(offline_it_has_no_socket_that_leads_out),
        staged_exec(online_it_has_the_network_but_no_unix_socket_of_the_host),
        staged_exec(a_server_may_listen_and_read_what_it_is_handed_but_not_connect),
        staged_exec(it_reaches_no_other_process_and_inherits_nothing),
        staged_exec(the_filter_makes_up_for_an_older_landlock),
        staged_exec(its_scratch_folder_is_private_and_goes_with_it),
        staged_exec(its_descendants_end_when_it_exits_or_the_guest_hangs_up),
        staged_exec(it_ends_with_its_capability_or_a_folders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
