#include "support/cores.h"

size_t cores_count(void)
{
    cpu_set_t all;
    return sched_getaffinity(0, sizeof all, &all) == 0 ? (size_t)CPU_COUNT(&all) : 1;
}

static bool find(cpu_set_t *all, cpu_set_t *others)
{
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof *all, all) < 0)
        return false;
    *others = *all;
    CPU_CLR((size_t)own, others);
    return CPU_COUNT(others) > 0;
}

bool cores_find_others(cpu_set_t *others)
{
    cpu_set_t all;
    return find(&all, others);
}

static bool confine(pid_t task, const cpu_set_t *cores)
{
    return sched_setaffinity(task, sizeof *cores, cores) == 0;
}

struct cores_hold cores_hold(void)
{
    struct cores_hold hold = {0};
    if (find(&hold.all, &hold.others)) {
        cpu_set_t own;
        CPU_XOR(&own, &hold.all, &hold.others);
        hold.is_held = confine(0, &own);
    }
    return hold;
}

void cores_let_go(const struct cores_hold *hold, pid_t child)
{
    if (!hold->is_held)
        return;
    if (child != 0) {
        confine(child, &hold->others);
        confine(child, &hold->all);
    }
    confine(0, &hold->all);
}
