/* The messages of the vhost-user protocol (QEMU's docs/interop/vhost-user.rst), as far as we go. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

enum vhost_request {
    VHOST_GET_FEATURES = 1,
    VHOST_SET_FEATURES = 2,
    VHOST_SET_OWNER = 3,
    VHOST_RESET_OWNER = 4,
    VHOST_SET_MEM_TABLE = 5,
    VHOST_SET_VRING_NUM = 8,
    VHOST_SET_VRING_ADDR = 9,
    VHOST_SET_VRING_BASE = 10,
    VHOST_GET_VRING_BASE = 11,
    VHOST_SET_VRING_KICK = 12,
    VHOST_SET_VRING_CALL = 13,
    VHOST_SET_VRING_ERR = 14,
    VHOST_GET_PROTOCOL_FEATURES = 15,
    VHOST_SET_PROTOCOL_FEATURES = 16,
    VHOST_SET_VRING_ENABLE = 18,
    VHOST_GET_CONFIG = 24,
    VHOST_REQUEST_LIMIT
};

#define VHOST_VERSION 1
#define VHOST_VERSION_MASK 3
#define VHOST_FLAG_REPLY 4

#define VHOST_FEATURE_PROTOCOL (UINT64_C(1) << 30)
#define VHOST_PROTOCOL_CONFIG (UINT64_C(1) << 9)

/* In the body of the three requests that pass a ring's descriptor. */
#define VHOST_RING_INDEX_MASK 0xff
#define VHOST_RING_NO_FILE 0x100

#define VHOST_MAX_REGIONS 8
#define VHOST_MAX_BODY 512

struct vhost_header {
    uint32_t request;
    uint32_t flags;
    uint32_t size;
};

struct vhost_message {
    uint32_t request;
    struct reader body;
    int file; /* the first descriptor that came with it, or -1. No request of ours needs more. */
    uint8_t bytes[VHOST_MAX_BODY];
};

/* Waits for a whole message. The caller releases `file`, even if this fails. */
MUST_CHECK bool vhost_receive(int socket, struct vhost_message *message, struct error *error);

MUST_CHECK bool vhost_reply(int socket, const struct vhost_message *message, struct span body,
                            struct error *error);
