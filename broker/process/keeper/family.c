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

struct kin {
    pid_t parent;
    pid_t group;
};

/* {0} if it has gone. The line is "PID (NAME) STATE PARENT GROUP ...", and NAME may be anything. */
static struct kin kin_of(pid_t pid)
{
    struct error gone;
    AUTO_FREE char *path = string_format("/proc/%d/stat", pid);
    AUTO_BUFFER struct buffer line = {0};
    const char *after_name =
        file_read(path, MAX_STAT_SIZE, &line, &gone) ? strrchr(buffer_string(&line), ')') : NULL;
    if (!after_name)
        return (struct kin){0};
    struct reader fields = reader_of(span_of_string(after_name));
    reader_until(&fields, ' ');
    reader_until(&fields, ' ');
    pid_t parent = parse_pid(reader_until(&fields, ' '));
    return (struct kin){parent, parse_pid(reader_until(&fields, ' '))};
}

static bool is_ours(struct kin kin)
{
    pid_t keeper = getpid();
    while (kin.parent > 0 && kin.parent != keeper)
        kin = kin_of(kin.parent);
    return kin.parent == keeper;
}

bool family_has(pid_t pid)
{
    return is_ours(kin_of(pid));
}

static void visit_processes(void (*visit)(pid_t pid, void *context), void *context)
{
    struct error unlisted;
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, AT_FDCWD, "/proc", "/proc", &unlisted))
        return;
    for (size_t i = 0; i < listing.count; i++) {
        pid_t pid = parse_pid(span_of_string(listing.entries[i]->d_name));
        if (pid > 0)
            visit(pid, context);
    }
}

struct group_search {
    pid_t group;
    bool found;
};

/* The group and the parent come from one reading, so both are of one process. */
static void look_for_member(pid_t pid, void *context)
{
    struct group_search *search = context;
    if (search->found || getpgid(pid) != search->group)
        return;
    struct kin kin = kin_of(pid);
    search->found = kin.group == search->group && is_ours(kin);
}

/*
 * One member speaks for all: a group lies within a session, and the program began in a session of
 * its own, which no stranger can join.
 */
bool family_has_group(pid_t group)
{
    struct group_search search = {.group = group};
    look_for_member(group, &search);
    if (!search.found)
        visit_processes(look_for_member, &search);
    return search.found;
}

/*
 * A child's number and its group's cannot be reused until we reap it, so no stranger is hit. The
 * signal to the group catches, at one stroke, what forks faster than we can look.
 */
static void kill_if_child(pid_t pid, void *count)
{
    siginfo_t unused;
    if (waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return;
    pid_t group = getpgid(pid);
    if (group > 1 && group != getpgrp())
        kill(-group, SIGKILL);
    kill(pid, SIGKILL);
    ++*(uint64_t *)count;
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

static void count_if_ours(pid_t pid, void *count)
{
    AUTO_FREE char *path = string_format("/proc/%d/task", pid);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_uid == getuid() &&
        status.st_nlink > LINKS_OF_AN_EMPTY_FOLDER)
        *(uint64_t *)count += status.st_nlink - LINKS_OF_AN_EMPTY_FOLDER;
}

uint64_t family_count_user_tasks(void)
{
    uint64_t count = 0;
    visit_processes(count_if_ours, &count);
    return count;
}
