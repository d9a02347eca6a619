#include "guest/linux/run/cgroup.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/linux/fs/paths.h"

#define AGENT_GROUP "agent"
#define LONGEST_STATE 256

/* Held open, since the agent may unmount it. */
static int hierarchy;
static int *frozen;
static size_t frozen_count;

void cgroup_open(void)
{
    hierarchy = MUST(open(CGROUP_MOUNT, O_PATH | O_CLOEXEC));
    MUST(mkdirat(hierarchy, AGENT_GROUP, 0755));
}

int cgroup_join(void)
{
    int error = setting_write(hierarchy, AGENT_GROUP "/cgroup.procs", "0");
    /* The agent has removed the group, or split it into groups of its own. */
    return error == ENOENT || error == EBUSY ? 0 : error;
}

static bool says(int file, const char *part)
{
    char text[LONGEST_STATE] = "";
    return pread(file, text, sizeof text - 1, 0) > 0 && strstr(text, part);
}

/* A nested container's runtime makes groups beside the agent's. */
static void freeze_each(void)
{
    AUTO_LISTING DIR *groups = listing_open(hierarchy, ".");
    for (const struct dirent *entry; (entry = listing_next(groups));) {
        if (entry->d_type != DT_DIR)
            continue;
        AUTO_FD int group = openat(hierarchy, entry->d_name, O_PATH | O_CLOEXEC);
        AUTO_FD int wish = openat(group, "cgroup.freeze", O_RDONLY | O_CLOEXEC);
        if (says(wish, "1") || setting_write(group, "cgroup.freeze", "1"))
            continue;
        frozen = memory_resize(frozen, frozen_count + 1, sizeof *frozen);
        frozen[frozen_count++] = fd_take(&group);
    }
}

static bool await_frozen(int group, uint64_t deadline)
{
    AUTO_FD int events = openat(group, "cgroup.events", O_RDONLY | O_CLOEXEC);
    while (says(events, "frozen 0")) {
        if (!await_ready(events, POLLPRI, deadline))
            return false;
    }
    return true;
}

int cgroup_freeze(uint64_t deadline)
{
    freeze_each();
    for (size_t i = 0; i < frozen_count; i++) {
        if (!await_frozen(frozen[i], deadline))
            return EBUSY;
    }
    return 0;
}

void cgroup_thaw(void)
{
    for (; frozen_count > 0; frozen_count--) {
        AUTO_FD int group = frozen[frozen_count - 1];
        setting_write(group, "cgroup.freeze", "0");
    }
}
