/* The VMM's process: what confines it, what it inherits, and how it ends. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/file.h"
#include "tests/vmm/fixture.h"
#include "vmm/hold.h"
#include "vmm/jail.h"

static void run_idle_guest(struct vmm *vmm)
{
    struct vmm_event ready = spawn_guest(vmm, "idle", TEST_MEMORY);
    assert_int_equal(ready.jail & JAIL_REQUIRED, JAIL_REQUIRED & ~vmm->waived);
    start_guest(vmm, NULL, 0);
    expect_event(vmm, VMM_LOG);
}

static struct buffer read_file(const char *path)
{
    struct error error;
    struct buffer text = {0};
    assert_ok(file_read(path, MIB, &text, &error), &error);
    return text;
}

static void every_thread_is_confined(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    run_idle_guest(&vmm);
    DIR *tasks = opendir(harness_path("/proc/%d/task", vmm.pid));
    assert_non_null(tasks);
    size_t threads = 0;
    for (struct dirent *task; (task = readdir(tasks));) {
        if (task->d_name[0] == '.')
            continue;
        AUTO_BUFFER struct buffer status =
            read_file(harness_path("/proc/%d/task/%s/status", vmm.pid, task->d_name));
        assert_contains(buffer_string(&status), "NoNewPrivs:\t1\n");
        assert_contains(buffer_string(&status), "Seccomp:\t2\n");
        assert_contains(buffer_string(&status), "CapPrm:\t0000000000000000\n");
        threads++;
    }
    closedir(tasks);
    assert_true(threads >= 2);
}

static void it_inherits_no_descriptor_environment_or_session(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    AUTO_FD int reading = ends[0];
    AUTO_VMM struct vmm vmm = {0};
    run_idle_guest(&vmm);
    close(ends[1]);
    assert_int_equal(read(reading, ends, 1), 0);

    AUTO_BUFFER struct buffer environment = read_file(harness_path("/proc/%d/environ", vmm.pid));
    assert_int_equal(environment.length, 0);
    assert_int_equal(getsid(vmm.pid), vmm.pid);
}

static void it_survives_being_stopped_and_continued(void **state)
{
    (void)state;
    struct error error;
    AUTO_VMM struct vmm vmm = {0};
    spawn_guest(&vmm, "echo", TEST_MEMORY);
    start_guest(&vmm, NULL, 0);
    for (int i = 0; i < 20; i++) {
        siginfo_t change;
        kill(vmm.pid, SIGSTOP);
        assert_int_equal(waitid(P_PID, vmm.pid, &change, WSTOPPED), 0);
        kill(vmm.pid, SIGCONT);
    }
    expect_event(&vmm, VMM_LOG);
    AUTO_FD int socket = vmm_offer_socket(&vmm, &error);
    assert_ok(socket >= 0, &error);
    expect_event(&vmm, VMM_WANTS_SOCKET);
}

static void its_death_is_reported_with_the_signal(void **state)
{
    (void)state;
    AUTO_VMM struct vmm vmm = {0};
    run_idle_guest(&vmm);
    kill(vmm.pid, SIGTERM);
    struct vmm_event event = expect_event(&vmm, VMM_STOPPED);
    assert_int_equal(event.stop, VMM_STOP_HOST_FAULT);
    assert_contains(event.text, "signal 15");
}

/* A failed assertion ends the child, instead of going on to the next test in it. */
static pid_t fork_test(void)
{
    pid_t child = fork();
    if (child == 0)
        setenv("CMOCKA_TEST_ABORT", "1", true);
    return child;
}

/* The VMM is stopped first, so that it cannot help by noticing its closed socket. */
static void it_dies_with_a_supervisor_that_gets_sigkill(void **state)
{
    (void)state;
    needs_kvm();
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t supervisor = fork_test();
    if (supervisor == 0) {
        struct vmm vmm = {0};
        run_idle_guest(&vmm);
        siginfo_t change;
        kill(vmm.pid, SIGSTOP);
        waitid(P_PID, vmm.pid, &change, WSTOPPED);
        raise(SIGKILL);
    }
    int status;
    assert_int_equal(waitpid(supervisor, &status, 0), supervisor);
    assert_int_equal(status, SIGKILL);
    assert_true(wait(&status) > 0);
    assert_int_equal(status, SIGKILL);
}

/* Returns the wait status of a process that exits with 0 if `holds` does. */
static int in_child(bool (*holds)(const long *), const long *arguments)
{
    pid_t child = fork_test();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        _exit(!holds(arguments));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static bool refuses_another_parent(const long *arguments)
{
    (void)arguments;
    struct error error;
    return !jail_enter(&(struct jail){.waived = JAIL_WAIVABLE}, getpid(), &error);
}

static void a_supervisor_that_died_early_is_noticed(void **state)
{
    (void)state;
    assert_int_equal(in_child(refuses_another_parent, NULL), 0);
}

static bool reaches_no_path_or_process(const long *arguments)
{
    (void)arguments;
    struct error error;
    struct jail jail = {0};
    const char *path = built_file("rvm-vmm");
    return open(path, O_RDONLY) >= 0 && jail_enter(&jail, getppid(), &error) &&
           open(path, O_RDONLY) < 0 && errno == EACCES &&
           (kill(getppid(), 0) < 0) == ((jail.in_force & JAIL_LANDLOCK_SCOPE) != 0);
}

static void needs_landlock(void)
{
    if (!jail_has_landlock()) {
        print_message("this kernel has no Landlock\n");
        skip();
    }
}

static void landlock_alone_hides_files_and_processes(void **state)
{
    (void)state;
    needs_landlock();
    assert_int_equal(in_child(reaches_no_path_or_process, NULL), 0);
}

static bool keeps_only_reading_and_the_network(const long *arguments)
{
    (void)arguments;
    struct error error;
    char path[] = P_tmpdir "/rvm-jail-XXXXXX";
    AUTO_FD int file = mkstemp(path);
    AUTO_FD int server = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in loopback = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct jail_path readable = {harness_path("/proc/self/fd/%d", file),
                                 LANDLOCK_ACCESS_FS_READ_FILE};
    struct jail jail = {.paths = &readable, .path_count = 1, .keeps_network = true};
    return unlink(path) == 0 && jail_enter(&jail, getppid(), &error) &&
           open(readable.path, O_RDONLY) >= 0 && open(readable.path, O_WRONLY) < 0 &&
           (!(jail.in_force & JAIL_LANDLOCK_SCOPE) || truncate(readable.path, 0) < 0) &&
           bind(server, (struct sockaddr *)&loopback, sizeof loopback) == 0;
}

static void the_http_clients_jail_lets_no_file_be_emptied(void **state)
{
    (void)state;
    needs_landlock();
    assert_int_equal(in_child(keeps_only_reading_and_the_network, NULL), 0);
}

static bool survives_call_under(const struct sock_fprog *filter, const long *call)
{
    struct error error;
    struct jail jail = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || !jail_seal_with(&jail, filter, &error))
        return false;
    syscall(call[0], call[1], call[2], call[3], 0, 0, 0);
    return true;
}

static bool survives_call(const long *call)
{
    return survives_call_under(&jail_filter, call);
}

static bool survives_call_beside_qemu(const long *call)
{
    return survives_call_under(&jail_back_end_filter, call);
}

static void a_call_outside_the_list_ends_the_process(void **state)
{
    (void)state;
    const long allowed[][4] = {{SYS_ioctl, -1, KVM_RUN}, {SYS_mmap, 0, 0, PROT_READ}};
    const long forbidden[][4] = {
        {SYS_socket, AF_UNIX, SOCK_STREAM},
        {SYS_openat, -1},
        {SYS_execve},
        {SYS_ioctl, -1, KVM_CREATE_VCPU},
        {SYS_mprotect},
        {SYS_mmap, 0, 0, PROT_EXEC},
        {SYS_prctl, PR_SET_PDEATHSIG},
        {SYS_write, -1},
        {SYS_fcntl, -1, F_DUPFD},
        {SYS_tgkill, -1, -1, SIGKILL},
        {SYS_tgkill, getpid(), getpid(), HOLD_SIGNAL},
        {SYS_kill, getpid(), 0},
        {SYS_execveat, -1},
        {SYS_ioctl, -1, KVM_SET_SREGS},
        {SYS_ioctl, -1, KVM_SET_MSRS},
    };
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        assert_int_equal(in_child(survives_call, allowed[i]), 0);
    assert_int_equal(in_child(survives_call_beside_qemu, allowed[1]), 0);
    for (size_t i = 0; i < COUNT_OF(forbidden); i++) {
        assert_int_equal(in_child(survives_call, forbidden[i]), SIGSYS);
        /* rvm-qemu interrupts its guest by writing. */
        if (forbidden[i][0] != SYS_write)
            assert_int_equal(in_child(survives_call_beside_qemu, forbidden[i]), SIGSYS);
    }
}

/* Makes this process a host that lacks one layer, then spawns a VMM without and with the waiver. */
static bool needs_its_waiver(const long *missing)
{
    enum jail_layer layer = missing[1];
    scmp_filter_ctx host = seccomp_init(SCMP_ACT_ALLOW);
    if (seccomp_rule_add(host, SCMP_ACT_ERRNO(ENOSYS), (int)missing[0], 0) < 0 ||
        seccomp_load(host) < 0)
        return false;
    AUTO_BUFFER struct buffer kernel = guest_kernel("idle");
    struct vmm_event events[2];
    for (int waived = 0; waived < 2; waived++) {
        struct error error;
        AUTO_VMM struct vmm vmm = {0};
        struct vmm_setup setup = setup_for(buffer_span(&kernel), TEST_MEMORY);
        setup.waived = waived ? setup.waived | layer : setup.waived & ~layer;
        if (!vmm_spawn(&vmm, &setup, &error) ||
            !vmm_next_event(&vmm, VMM_WAIT, &events[waived], &error))
            return false;
    }
    return events[0].kind == VMM_FAILED &&
           strstr(events[0].text, harness_path("--waive %s", jail_layer_name(layer))) &&
           events[1].kind == VMM_READY && !(events[1].jail & layer);
}

static void a_missing_layer_refuses_the_launch_unless_waived(void **state)
{
    (void)state;
    needs_kvm();
    assert_int_equal(
        in_child(needs_its_waiver, (long[]){SYS_landlock_create_ruleset, JAIL_LANDLOCK}), 0);
    assert_int_equal(in_child(needs_its_waiver, (long[]){SYS_seccomp, JAIL_SECCOMP}), 0);
}

/* Makes every open fail with an errno, as /dev/kvm's would. */
static bool advises(const long *expected)
{
    scmp_filter_ctx host = seccomp_init(SCMP_ACT_ALLOW);
    struct error error;
    return seccomp_rule_add(host, SCMP_ACT_ERRNO(expected[0]), SYS_openat, 0) == 0 &&
           seccomp_load(host) == 0 &&
           !vmm_spawn(&(struct vmm){0}, &(struct vmm_setup){.memory = TEST_MEMORY}, &error) &&
           strstr(error.text, "cannot open /dev/kvm") &&
           strstr(error.text, (const char *)expected[1]);
}

static void an_unusable_kvm_is_named_with_the_next_step(void **state)
{
    (void)state;
    assert_int_equal(in_child(advises, (long[]){ENOENT, (long)"turn on virtualisation"}), 0);
    assert_int_equal(in_child(advises, (long[]){EACCES, (long)"usermod -aG kvm"}), 0);
    assert_int_equal(in_child(advises, (long[]){EPERM, (long)"--device /dev/kvm"}), 0);
}

static void only_layers_that_a_host_may_lack_can_be_waived(void **state)
{
    (void)state;
    struct error error;
    unsigned waived = 0;
    assert_ok(jail_layer_waive("landlock", &waived, &error), &error);
    assert_ok(jail_layer_waive("seccomp", &waived, &error), &error);
    assert_false(jail_layer_waive("no-capabilities", &waived, &error));
    assert_contains(error.text, "name landlock or seccomp");
    assert_int_equal(waived, JAIL_LANDLOCK | JAIL_SECCOMP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_thread_is_confined),
        cmocka_unit_test(it_inherits_no_descriptor_environment_or_session),
        cmocka_unit_test(it_survives_being_stopped_and_continued),
        cmocka_unit_test(its_death_is_reported_with_the_signal),
        cmocka_unit_test(it_dies_with_a_supervisor_that_gets_sigkill),
        cmocka_unit_test(a_supervisor_that_died_early_is_noticed),
        cmocka_unit_test(landlock_alone_hides_files_and_processes),
        cmocka_unit_test(the_http_clients_jail_lets_no_file_be_emptied),
        cmocka_unit_test(a_call_outside_the_list_ends_the_process),
        cmocka_unit_test(a_missing_layer_refuses_the_launch_unless_waived),
        cmocka_unit_test(an_unusable_kvm_is_named_with_the_next_step),
        cmocka_unit_test(only_layers_that_a_host_may_lack_can_be_waived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
