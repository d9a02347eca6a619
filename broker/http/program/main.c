/* rvm-http: the HTTP client for one configured server. Only a supervisor starts it: see wire.h. */
#include <errno.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/http/program/fetch.h"
#include "broker/http/program/wiped.h"
#include "broker/http/wire.h"
#include "support/thread.h"
#include "vmm/jail.h"

#define READ LANDLOCK_ACCESS_FS_READ_FILE

/* What the resolver and TLS read. resolv.conf is often a link to somewhere else. */
static const struct jail_path readable[] = {
    {"/etc", READ},
    {"/usr", READ},
    {"/lib", READ},
    {"/etc/resolv.conf", READ},
    {"/run/systemd/resolve", READ},
    {"/run/resolvconf", READ},
    {"/run/NetworkManager", READ},
};

/*
 * This program parses what servers send, so it is kept from the host's key and the operator's
 * files. A host without Landlock has launched only because the operator waived that layer.
 */
static bool confine(void)
{
    struct jail jail = {
        .waived = jail_has_landlock() ? 0 : JAIL_LANDLOCK,
        .paths = readable,
        .path_count = COUNT_OF(readable),
        .keeps_network = true,
    };
    struct error unheard;
    return jail_enter(&jail, getppid(), &unheard) && prctl(PR_SET_DUMPABLE, 0) == 0;
}

static void order_release(struct order *order)
{
    fd_release(&order->stream);
    fd_release(&order->server);
    wiped_free(order->secret_line);
    free(order);
}

static void *work(void *order)
{
    fetch(order);
    order_release(order);
    return NULL;
}

/* NULL once the supervisor has gone. */
static struct order *receive_order(void)
{
    static char packet[WIRE_MAX_PACKET];
    int descriptors[WIRE_MAX_DESCRIPTORS] = {-1, -1};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptors)];
    struct msghdr message = {
        .msg_iov = &(struct iovec){packet, sizeof packet - 1},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    if (TEMP_FAILURE_RETRY(recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC)) <= 0)
        return NULL;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights)
        memcpy(descriptors, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    struct order *order = memory_new(1, sizeof *order);
    *order = (struct order){descriptors[0], descriptors[1], string_copy(&packet[1])};
    explicit_bzero(packet, sizeof packet);
    return order;
}

int main(void)
{
    int type = 0;
    if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0 ||
        type != SOCK_SEQPACKET) {
        fputs("rvm-http is a part of rvm, which starts it; use `rvm run`\n", stderr);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_NAME, "rvm-http");
    signal(SIGPIPE, SIG_IGN);
    if (!confine() || !fetch_prepare())
        return EXIT_FAILURE;

    for (struct order *order; (order = receive_order());) {
        pthread_t thread;
        if (thread_start(&thread, work, order))
            pthread_detach(thread);
        else
            order_release(order);
    }
    /* Threads may still be in libcurl, so its exit handlers must not run. */
    _exit(EXIT_SUCCESS);
}
