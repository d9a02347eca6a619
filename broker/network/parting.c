#include "broker/network/parting.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "support/clock.h"

#define CHECK_INTERVAL SECOND

struct parting {
    int socket;
    const struct capability *capability;
    const struct capability *address_grant;
};

void socket_reset(int *socket)
{
    setsockopt(*socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    fd_release(socket);
}

/* The count stays up on a connection that has failed, which then has no peer. */
static bool has_unsent(int socket)
{
    int count;
    struct sockaddr_storage peer;
    return ioctl(socket, SIOCOUTQNSD, &count) == 0 && count > 0 &&
           getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0;
}

void partings_sweep(struct partings *partings)
{
    size_t kept = 0;
    for (size_t i = 0; i < partings->count; i++) {
        struct parting each = partings->items[i];
        if (each.socket < 0 || !has_unsent(each.socket))
            fd_release(&each.socket);
        else if (capability_has_ended(each.capability) || capability_has_ended(each.address_grant))
            socket_reset(&each.socket);
        else
            partings->items[kept++] = each;
    }
    partings->count = kept;
}

static void on_timer(struct timer *timer)
{
    struct partings *partings = CONTAINER_OF(timer, struct partings, timer);
    partings_sweep(partings);
    if (partings->count > 0)
        loop_arm(partings->loop, timer, clock_monotonic() + CHECK_INTERVAL);
}

void partings_add(struct partings *partings, struct loop *loop, int socket,
                  const struct route *route)
{
    if (!has_unsent(socket)) {
        fd_release(&socket);
        return;
    }
    shutdown(socket, SHUT_RDWR);
    partings_sweep(partings);
    if (partings->count == PARTINGS_MAX) {
        socket_reset(&partings->items[0].socket);
        partings_sweep(partings);
    }
    partings->items = memory_resize(partings->items, partings->count + 1, sizeof *partings->items);
    partings->items[partings->count++] =
        (struct parting){socket, route->capability, route->address_grant};
    partings->loop = loop;
    partings->timer.expired = on_timer;
    loop_arm(loop, &partings->timer, clock_monotonic() + CHECK_INTERVAL);
}

void partings_release(struct partings *partings)
{
    if (partings->loop)
        loop_disarm(partings->loop, &partings->timer);
    for (size_t i = 0; i < partings->count; i++)
        fd_release(&partings->items[i].socket);
    free(partings->items);
    *partings = (struct partings){0};
}
