/* The micro kernel's headers and those of support/ use the same names, so here are only its own. */
#include "guest/linux/net/names.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "guest/micro/ipc/names.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/process/time.h"

void names_serve(int socket)
{
    uint8_t packet[DNS_MAX_PACKET];
    struct sockaddr_in6 asker;
    struct iovec bytes = {packet, sizeof packet};
    /* It says which address was asked. Sent back, it makes that the answer's source. */
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    struct msghdr message = {
        .msg_name = &asker,
        .msg_namelen = sizeof asker,
        .msg_iov = &bytes,
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    ssize_t length = recvmsg(socket, &message, 0);
    bytes.iov_len = length > 0 ? names_answer(packet, (size_t)length) : 0;
    if (bytes.iov_len)
        sendmsg(socket, &message, 0);
}

const char *names_find(const struct in6_addr *host)
{
    return names_behind(host);
}

/* What the name server needs of its kernel. */

void *heap_new(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

void heap_free(void *memory)
{
    free(memory);
}

uint64_t time_monotonic(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

bool host_is_ipv4(const struct in6_addr *host)
{
    return IN6_IS_ADDR_V4MAPPED(host);
}
