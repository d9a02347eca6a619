#include "broker/network/linger.h"

#include "broker/network/network.h"
#include "broker/network/relay.h"
#include "broker/state.h"
#include "support/clock.h"

#define LOOK_INTERVAL MILLISECOND
/* For a server that takes nothing. */
#define PATIENCE (2 * SECOND)

void linger_resume(struct linger_state *linger)
{
    struct broker *broker = TAKE(linger->broker);
    if (!broker)
        return;
    loop_disarm(broker->loop, &linger->timer);
    if (broker->session.connection) {
        broker->session.connection->paused = false;
        connection_wake(broker->session.connection);
    }
}

static void look_again(struct timer *timer)
{
    linger_resume(CONTAINER_OF(timer, struct linger_state, timer));
}

bool linger_holds_exit(struct broker *broker)
{
    bool is_sending = false;
    uint64_t delivered = 0;
    for (struct connection *each = broker->connections; each; each = each->next) {
        const struct relay *relay = network_relay_of(each);
        if (relay && !relay->out.is_over) {
            is_sending = true;
            delivered += relay->out.flow.delivered;
        }
    }
    if (!is_sending)
        return false;

    struct linger_state *linger = &broker->services->network->linger;
    uint64_t now = clock_monotonic();
    if (!linger->give_up_at || delivered != linger->delivered)
        linger->give_up_at = now + PATIENCE;
    linger->delivered = delivered;
    if (now >= linger->give_up_at)
        return false;
    linger->broker = broker;
    linger->timer.expired = look_again;
    loop_arm(broker->loop, &linger->timer, now + LOOK_INTERVAL);
    broker->session.connection->paused = true;
    return true;
}
