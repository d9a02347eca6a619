/* The Linux guest's first process: see docs/linux.md. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest/linux/fs/paths.h"
#include "guest/linux/fs/root.h"
#include "guest/linux/run/entry.h"

#define HOST_NAME "localhost"

static const struct rlimit open_files = {.rlim_cur = 65536, .rlim_max = 65536};

static const struct {
    const char *path;
    const char *value;
} settings[] = {
    /* The log port passes errors on, so that is what init's own lines are to be. */
    {"/proc/sys/kernel/printk", "4 3"},
    /* Mounts, namespaces and cgroups wait for grace periods, which otherwise take several ticks. */
    {"/sys/kernel/rcu_expedited", "1"},
    /* As in the micro guest, a reservation is free. Runtimes make far larger ones than RAM. */
    {"/proc/sys/vm/overcommit_memory", "1"},
    /* A table of every task could push the line that names the victim out of the log. */
    {"/proc/sys/vm/oom_dump_tasks", "0"},
};

static void mount_early(const char *type, const char *path)
{
    mkdir(path, 0755);
    MUST(mount(type, path, type, MS_NOSUID, NULL));
}

/* There is no console. What the kernel has opened is an empty file that spares it a complaint. */
static void open_standard_streams(void)
{
    AUTO_FD int nothing = MUST(open("/dev/null", O_RDONLY));
    AUTO_FD int log = MUST(open("/dev/kmsg", O_WRONLY));
    MUST(dup2(nothing, STDIN_FILENO));
    MUST(dup2(log, STDOUT_FILENO));
    MUST(dup2(log, STDERR_FILENO));
}

/*
 * Init runs as soon as the agent has written, which keeps the order of its two streams, and a busy
 * agent cannot hold up a signal. musl's own sched_setscheduler always fails.
 */
static void take_precedence(void)
{
    struct sched_param lowest = {.sched_priority = 1};
    MUST(syscall(SYS_sched_setscheduler, 0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest));
}

int main(void)
{
    /* Anywhere else it would mount over a machine's own folders, and dial that machine's host. */
    if (getpid() != 1 || access(ROOT_CAP_PROGRAM, F_OK) < 0)
        die("this program is only for the Linux guest");
    mount_early("devtmpfs", "/dev");
    open_standard_streams();
    mount_early("proc", "/proc");
    mount_early("sysfs", "/sys");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setting_write(AT_FDCWD, settings[i].path, settings[i].value);
    MUST(sethostname(HOST_NAME, strlen(HOST_NAME)));
    MUST(setrlimit(RLIMIT_NOFILE, &open_files));
    paths_open();
    take_precedence();

    struct error error;
    if (loop_open(&loop, &error)) {
        entry_launch();
        while (loop_turn(&loop, &error)) {
        }
    }
    die("%s", error.text);
}
