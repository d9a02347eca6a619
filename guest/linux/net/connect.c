#include "guest/linux/net/connect.h"

#include <netinet/tcp.h>
#include <sys/syscall.h>

#include "guest/abi/channel.h"
#include "guest/linux/fs/folders.h"
#include "guest/linux/net/attempt.h"
#include "guest/linux/net/outside.h"
#include "guest/linux/net/relay.h"

/* Of the partition's 256. The rest are the sessions, their input, and those being closed. */
#define MAX_CONNECTIONS 240

static struct frame_loopback *loopbacks;
static size_t loopback_count;

void connect_add_loopback(struct reader *fields)
{
    loopbacks = memory_resize(loopbacks, loopback_count + 1, sizeof *loopbacks);
    reader_copy(fields, &loopbacks[loopback_count++], sizeof *loopbacks);
}

void connect_forget_loopbacks(void)
{
    loopback_count = 0;
}

bool connect_has_room(void)
{
    return attempts_waiting() + relays_connection_count() + folders_connection_count() <
           MAX_CONNECTIONS;
}

static bool is_granted_loopback(const struct sockaddr_in6 *to)
{
    for (size_t i = 0; i < loopback_count; i++) {
        if (memcmp(loopbacks[i].address, &to->sin6_addr, sizeof to->sin6_addr) == 0 &&
            (!loopbacks[i].port || loopbacks[i].port == ntohs(to->sin6_port)))
            return true;
    }
    return false;
}

/* -1 if the connect is the guest's own affair. Binding fails where the agent listens. */
static int open_peer(const struct sockaddr_in6 *to)
{
    if (!to->sin6_port)
        return -1;
    if (is_granted_loopback(to))
        return inside_socket(SOCK_STREAM, to);
    return outside_has(to) ? outside_socket(SOCK_STREAM, to) : -1;
}

/* False if the kernel is to make the call, which is also how it gets the error for a bad one. */
static bool serve_connect(const struct trapped_call *call)
{
    struct sockaddr_storage name = {0};
    size_t length = (socklen_t)call->arguments[2];
    struct sockaddr_in6 to;
    if (length > sizeof name || !call_read(call, call->arguments[1], &name, length) ||
        !address_from(&name, length, &to))
        return false;
    AUTO_FD int socket = call_open_socket(call);
    struct attempt *attempt = attempt_find(socket);
    if (attempt) {
        attempt_join(attempt, call, socket);
        return true;
    }
    if (!socket_is_in_state(socket, TCP_CLOSE) || !outside_is_next_to(socket))
        return false;
    int peer = open_peer(&to);
    if (peer >= 0)
        attempt_start(call, socket, span_of(&name, length), peer);
    return peer >= 0;
}

static bool serve_error(const struct trapped_call *call)
{
    socklen_t size;
    if (!attempts_failed() || !call_read(call, call->arguments[4], &size, sizeof size) ||
        size < sizeof(int))
        return false;
    AUTO_FD int socket = call_open_socket(call);
    struct attempt *attempt = attempt_find(socket);
    int error = attempt ? attempt_take_error(attempt, socket) : 0;
    if (!error)
        return false;
    size = sizeof error;
    bool is_stored = call_write(call, call->arguments[3], span_of(&error, sizeof error)) &&
                     call_write(call, call->arguments[4], span_of(&size, sizeof size));
    call_return(call, is_stored ? 0 : EFAULT);
    return true;
}

static void on_call(const struct trapped_call *call)
{
    if (!(call->number == SYS_connect ? serve_connect(call) : serve_error(call)))
        call_continue(call);
}

void connect_open(void)
{
    trap_install(on_call);
}
