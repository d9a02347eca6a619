#include "partition/lifecycle.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "broker/judge.h"
#include "partition/supervise.h"

/* False if the log has failed, which ends the partition. */
static bool enter(struct partition *partition, enum partition_state state, const char *event,
                  const cJSON *details)
{
    if (!judge_lifecycle(partition->broker, event, details))
        return false;
    partition->state = state;
    return true;
}

static void on_frozen(struct partition *partition)
{
    if (enter(partition, PARTITION_SUSPENDED, "suspended", NULL))
        TAKE(partition->lifecycle.suspended)(partition);
}

void lifecycle_suspend(struct partition *partition, void (*then)(struct partition *partition))
{
    INVARIANT(partition->state == PARTITION_RUNNING);
    partition->lifecycle.suspended = then;
    if (enter(partition, PARTITION_SUSPENDING, "suspending", NULL))
        freeze_begin(partition, on_frozen);
}

void lifecycle_resume(struct partition *partition)
{
    INVARIANT(partition->state == PARTITION_SUSPENDED);
    if (enter(partition, PARTITION_RUNNING, "resumed", NULL))
        freeze_end(partition);
}

void lifecycle_force(struct partition *partition, const char *when)
{
    supervise_end(partition,
                  ending_of("signalled", "forced", EXIT_SIGNAL_BASE + partition->stop_signal,
                            "the agent did not exit on SIG%s, so its partition was ended %s",
                            sigabbrev_np(partition->stop_signal), when));
}

static void on_grace_over(struct timer *timer)
{
    lifecycle_force(CONTAINER_OF(timer, struct partition, grace), "when its grace ran out");
}

void lifecycle_stop(struct partition *partition, int signal_number, uint64_t grace)
{
    enum partition_state before = partition->state;
    if (before & (PARTITION_SUSPENDING | PARTITION_SUSPENDED))
        grace = 0;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_integer(details, "signal", signal_number);
    json_add_u64(details, "grace_ms", grace / MILLISECOND);
    if (!enter(partition, PARTITION_STOPPING, "stopping", details))
        return;

    uint64_t now = clock_monotonic();
    uint64_t deadline = now + size_min(grace, UINT64_MAX - now);
    if (before != PARTITION_STOPPING) {
        partition->stop_signal = signal_number;
        partition->stop_time = now;
    }
    if (grace == 0) {
        supervise_end(partition,
                      (struct ending){"signalled", "forced", EXIT_SIGNAL_BASE + signal_number, ""});
        return;
    }
    if (before != PARTITION_STOPPING)
        broker_signal(partition->broker, signal_number);
    partition->grace.expired = on_grace_over;
    if (before != PARTITION_STOPPING || deadline < partition->grace.deadline)
        loop_arm(&partition->loop, &partition->grace, deadline);
}

void lifecycle_release(struct lifecycle *lifecycle)
{
    if (TAKE(lifecycle->has_caller))
        fd_release(&lifecycle->caller);
}

static void tell_caller(struct partition *partition)
{
    /* Ending it now would cut it off, and a fork reads only what is committed. */
    states_try_commit(&partition->plan.states, "suspend");
    control_agree(partition->lifecycle.caller);
    lifecycle_release(&partition->lifecycle);
}

void answer_suspend(struct partition *partition, struct control_request *request)
{
    partition->lifecycle.has_caller = true;
    partition->lifecycle.caller = fd_take(&request->socket);
    lifecycle_suspend(partition, tell_caller);
}

void answer_resume(struct partition *partition, struct control_request *request)
{
    lifecycle_resume(partition);
    if (partition->state == PARTITION_RUNNING)
        control_agree(request->socket);
}

void answer_terminate(struct partition *partition, struct control_request *request)
{
    uint64_t grace_ms;
    if (!json_get_u64(request->packet.head, "grace_ms", &grace_ms)) {
        control_refuse(request->socket, EINVAL, "the request to terminate gives no grace");
        return;
    }
    uint64_t grace = size_min(grace_ms, UINT64_MAX / MILLISECOND) * MILLISECOND;
    lifecycle_stop(partition, grace ? SIGTERM : SIGKILL, grace);
    control_agree(request->socket);
}
