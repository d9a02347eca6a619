/*
 * Sends writes of chosen sizes straight through Linux's vsock driver, to a server that echoes.
 * Usage: vsock_peer HOST:PORT SIZE...
 */
#include <sys/socket.h>

#include <linux/vm_sockets.h>

#include "guest/abi/channel.h"
#include "tests/guest/programs/ipc.h"

static int open_tunnel(const char *endpoint)
{
    struct sockaddr_vm host = {AF_VSOCK, .svm_port = CHANNEL_PORT, .svm_cid = CHANNEL_HOST_CID};
    struct channel_request request = {CHANNEL_MAGIC, CHANNEL_VERSION, CHANNEL_CONNECT,
                                      strlen(endpoint)};
    struct channel_reply reply;
    int fd = socket(AF_VSOCK, SOCK_STREAM, 0);
    setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT,
               &(struct timeval){.tv_sec = PATIENCE_MS / 1000}, sizeof(struct timeval));
    if (connect(fd, (struct sockaddr *)&host, sizeof host) < 0 ||
        write(fd, &request, sizeof request) < 0 || dprintf(fd, "%se", endpoint) < 0 ||
        recv(fd, &reply, sizeof reply, MSG_WAITALL) != sizeof reply || reply.status)
        exit(1);
    return fd;
}

int main(int argc, char **argv)
{
    /* Outside a partition, vsock would lead to some other machine. */
    if (argc < 2 || access(CHANNEL_SOCKET, F_OK) < 0)
        return 2;
    static char sent[sizeof bytes];
    int fd = open_tunnel(argv[1]);
    for (int i = 2; i < argc; i++) {
        long size = atol(argv[i]);
        for (long at = 0; at < size; at++)
            sent[at] = (char)random();
        if (write(fd, sent, size) != size || recv(fd, bytes, size, MSG_WAITALL) != size ||
            memcmp(sent, bytes, size) != 0)
            return 1;
        dprintf(STDOUT_FILENO, "%ld\n", size);
    }
    return 0;
}
