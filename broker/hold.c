#include "broker/hold.h"

#include <poll.h>

#include "broker/judge.h"
#include "support/clock.h"

#define LOOK_INTERVAL (100 * MILLISECOND)

static bool has_hung_up(const struct connection *connection)
{
    struct pollfd guest = {.fd = connection->watch.fd};
    return poll(&guest, 1, 0) == 1;
}

static void look_for_approval(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, hold.timer);
    struct broker *broker = connection->broker;
    uint64_t now = clock_monotonic();
    if (broker->ended)
        return;
    /* What an agent has given up on is not done later. */
    if (has_hung_up(connection)) {
        connection_drop(connection);
    } else if (now < connection->hold.deadline &&
               !approvals_have_news(&broker->approvals, &connection->hold.code)) {
        loop_arm(broker->loop, timer, now + LOOK_INTERVAL);
    } else {
        connection->paused = connection->hold.asleep = false;
        connection_wake(connection);
        if (connection->service->resume)
            connection->service->resume(connection);
    }
}

enum hold_step hold_operation(const struct operation *operation, const struct approval_code *code)
{
    struct connection *asker = operation->asker;
    if (!asker || !asker->broker->approvals.options.wait)
        return HOLD_NOT_WANTED;
    struct hold *hold = &asker->hold;
    uint64_t now = clock_monotonic();
    bool begins = !hold->deadline || strcmp(hold->code.text, code->text) != 0;
    if (begins) {
        hold->code = *code;
        hold->deadline = now + asker->broker->approvals.options.wait;
    } else if (now >= hold->deadline) {
        return HOLD_RAN_OUT;
    }
    asker->paused = hold->asleep = true;
    hold->timer.expired = look_for_approval;
    loop_arm(asker->broker->loop, &hold->timer, now + LOOK_INTERVAL);
    return begins ? HOLD_BEGINS : HOLD_GOES_ON;
}

void hold_end(struct connection *connection)
{
    if (TAKE(connection->hold.deadline))
        loop_disarm(connection->broker->loop, &connection->hold.timer);
}
