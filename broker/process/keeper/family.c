#include "broker/process/keeper/family.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/file.h"
#include "support/listing.h"
#include "support/text.h"

#define MAX_STAT_SIZE (4 * KIB)
#define MAX_LIST_SIZE (64 * MIB)
#define LINKS_OF_AN_EMPTY_FOLDER 2

static pid_t parse_pid(struct span text)
{
    uint64_t number = 0;
    return text_parse_u64(text, &number) && number <= INT_MAX ? (pid_t)number : 0;
}

/* 0 if it has gone. The line is "PID (NAME) STATE PARENT ...", and the name may hold anything. */
static pid_t parent_of(pid_t pid)
{
    struct error gone;
    AUTO_FREE char *path = string_format("/proc/%d/stat", pid);
    AUTO_BUFFER struct buffer line = {0};
    const char *after_name =
        file_read(path, MAX_STAT_SIZE, &line, &gone) ? strrchr(buffer_string(&line), ')') : NULL;
    if (!after_name)
        return 0;
    struct reader fields = reader_of(span_of_string(after_name));
    reader_until(&fields, ' ');
    reader_until(&fields, ' ');
    return parse_pid(reader_until(&fields, ' '));
}

bool family_has(pid_t pid)
{
    pid_t keeper = getpid();
    for (pid_t ancestor = parent_of(pid); ancestor > 0; ancestor = parent_of(ancestor)) {
        if (ancestor == keeper)
            return true;
    }
    return false;
}

static void visit_processes(void (*visit)(pid_t pid, uint64_t *count), uint64_t *count)
{
    struct error unlisted;
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, AT_FDCWD, "/proc", "/proc", &unlisted))
        return;
    for (size_t i = 0; i < listing.count; i++) {
        pid_t pid = parse_pid(span_of_string(listing.entries[i]->d_name));
        if (pid > 0)
            visit(pid, count);
    }
}

/*
 * A child's number and its group's cannot be reused until we reap it, so no stranger is hit. The
 * signal to the group catches, at one stroke, what forks faster than we can look.
 */
static void kill_if_child(pid_t pid, uint64_t *count)
{
    siginfo_t unused;
    if (waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return;
    pid_t group = getpgid(pid);
    if (group > 1 && group != getpgrp())
        kill(-group, SIGKILL);
    kill(pid, SIGKILL);
    ++*count;
}

/* The kernel's own list has even those that `hidepid` keeps out of /proc, but not every kernel has
 * it. */
static uint64_t kill_children(void)
{
    uint64_t killed = 0;
    struct error absent;
    AUTO_BUFFER struct buffer list = {0};
    if (!file_read("/proc/thread-self/children", MAX_LIST_SIZE, &list, &absent)) {
        visit_processes(kill_if_child, &killed);
        return killed;
    }
    struct reader pids = reader_of(buffer_span(&list));
    while (!reader_done(&pids))
        kill_if_child(parse_pid(reader_until(&pids, ' ')), &killed);
    return killed;
}

/* Each round makes the next generation our children. */
void family_end(void)
{
    siginfo_t unused;
    while (waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) {
        for (uint64_t killed = kill_children(); killed > 0; killed--)
            waitpid(-1, NULL, __WALL);
    }
}

static void count_if_ours(pid_t pid, uint64_t *count)
{
    AUTO_FREE char *path = string_format("/proc/%d/task", pid);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_uid == getuid() &&
        status.st_nlink > LINKS_OF_AN_EMPTY_FOLDER)
        *count += status.st_nlink - LINKS_OF_AN_EMPTY_FOLDER;
}

uint64_t family_count_user_tasks(void)
{
    uint64_t count = 0;
    visit_processes(count_if_ours, &count);
    return count;
}
