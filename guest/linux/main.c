/* The Linux guest's first process: see docs/reference/linux.md. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/linux/fs/paths.h"
#include "guest/linux/fs/root.h"
#include "guest/linux/run/entry.h"
#include "guest/linux/run/precedence.h"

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
    precedence_open();

    struct error error;
    if (loop_open(&loop, &error)) {
        entry_launch();
        while (loop_turn(&loop, &error))
            precedence_yield();
    }
    die("%s", error.text);
}
