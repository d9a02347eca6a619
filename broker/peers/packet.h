/*
 * What passes over a control socket, a datagram each: `version[4] length[4]`, a JSON object of that
 * length, then any bytes, and perhaps descriptors. Neither sending nor receiving ever waits.
 */
#pragma once

#include "support/json.h"

#define PACKET_VERSION 1
#define PACKET_MAX_SIZE (96 * KIB)
#define PACKET_MAX_FDS 16

/* Starts as {0}. */
struct packet {
    cJSON *head;
    struct buffer body;
    int fds[PACKET_MAX_FDS];
    size_t fd_count;
};

#define AUTO_PACKET AUTO(packet_release)
void packet_release(struct packet *packet);

/* The packet owns `fd` from now on. */
void packet_add_fd(struct packet *packet, int fd);
/* Takes one out, or returns -1 if it has none at that place. */
MUST_CHECK int packet_take_fd(struct packet *packet, size_t index);

/* 0 or an errno. */
MUST_CHECK int packet_send(int socket, const struct packet *packet);

/* Sends a head alone, to someone who may have gone, and is then not missed. */
void packet_tell(int socket, const cJSON *head);

/* 0, EAGAIN, ECONNRESET at the end, EPROTONOSUPPORT for another version, EMFILE, or EPROTO. */
MUST_CHECK int packet_receive(int socket, struct packet *packet);

/* A head that names a request or a notice. */
cJSON *packet_new_head(const char *type);
