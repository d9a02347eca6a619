/* rvm-http: the HTTP client for one configured server. Only a supervisor starts it: see wire.h. */
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/http/program/fetch.h"
#include "broker/http/program/wiped.h"
#include "broker/http/wire.h"
#include "support/thread.h"

#define EVERY_ACCESS_OF_LANDLOCK_1 ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

/* What the resolver and TLS read. resolv.conf is often a link to somewhere else. */
static const char *const readable[] = {
    "/etc",
    "/usr",
    "/lib",
    "/etc/resolv.conf",
    "/run/systemd/resolve",
    "/run/resolvconf",
    "/run/NetworkManager",
};

/*
 * This program parses what servers send, so it is kept from the host's key and the operator's
 * files. A host without Landlock has launched only because the operator waived that layer.
 */
static bool confine(void)
{
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return false;
    struct landlock_ruleset_attr handled = {.handled_access_fs = EVERY_ACCESS_OF_LANDLOCK_1};
    AUTO_FD int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (rules < 0)
        return errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM;
    for (size_t i = 0; i < COUNT_OF(readable); i++) {
        AUTO_FD int place = open(readable[i], O_PATH | O_CLOEXEC);
        struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE, place};
        if (place >= 0 &&
            syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
            return false;
    }
    return syscall(SYS_landlock_restrict_self, rules, 0) == 0;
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
