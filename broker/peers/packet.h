/*
 * What passes over a control socket, a datagram each: `version[4] length[4]`, a JSON object of that
 * length, then any bytes, and perhaps one descriptor. Neither sending nor receiving ever waits.
 */
#pragma once

#include "support/json.h"

#define PACKET_VERSION 1
#define PACKET_MAX_SIZE (96 * KIB)

struct packet {
    cJSON *head;
    struct buffer body;
    int fd; /* or -1 */
};

#define PACKET_EMPTY ((struct packet){.fd = -1})
#define AUTO_PACKET AUTO(packet_release)
void packet_release(struct packet *packet);

/* 0 or an errno. */
MUST_CHECK int packet_send(int socket, const struct packet *packet);

/* Sends a head alone, to someone who may have gone, and is then not missed. */
void packet_tell(int socket, const cJSON *head);

/* 0, EAGAIN, ECONNRESET at the end, EPROTONOSUPPORT for another version, or EPROTO. */
MUST_CHECK int packet_receive(int socket, struct packet *packet);

/* A head that names a request or a notice. */
cJSON *packet_new_head(const char *type);
