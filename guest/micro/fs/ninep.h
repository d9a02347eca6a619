/*
 * The client's end of a 9P2000.L session. Requests queue up, and go out together when a reply is
 * first wanted. Between a request and its reply, touch none of the agent's memory and take no
 * frames: a fault on a mapped file would start a request of its own.
 */
#pragma once

#include "guest/abi/ninep.h"
#include "guest/micro/host/channel.h"

#define NINEP_ROOT_FID 1
/* More than the host keeps open, together with the folders on the longest path. */
#define NINEP_MAX_FIDS 8192

/* Zeroed but for `folder`, it connects at its first request. */
struct ninep {
    char *folder;
    struct connection *connection;
    bool started;
    int failure; /* once set, every reply is this error */
    uint32_t last_fid;
    uint8_t fids_in_use[NINEP_MAX_FIDS / 8];
    uint16_t last_tag;
    uint32_t max_payload;
    uint8_t *queue;
    size_t queued;
    size_t unread;    /* bytes of the current reply */
    unsigned awaited; /* replies that a caller will take */
    unsigned ignored; /* replies that none will */
};

struct ninep_qid {
    uint8_t type;
    uint32_t version;
    uint64_t number;
} __attribute__((packed));

struct ninep_time {
    int64_t seconds;
    int64_t nanoseconds;
} __attribute__((packed));

struct ninep_attributes {
    uint64_t valid;
    struct ninep_qid qid;
    uint32_t mode;
    uint32_t owner;
    uint32_t group;
    uint64_t links;
    uint64_t special_device;
    uint64_t size;
    uint64_t block_size;
    uint64_t blocks;
    struct ninep_time accessed;
    struct ninep_time modified;
    struct ninep_time changed;
} __attribute__((packed));

/* Never 0. With none left it is NINEP_NO_FID, to which the host refuses to walk. */
uint32_t ninep_new_fid(struct ninep *session);
/* In place of ninep_forget, where the walk to it has failed. */
void ninep_free_fid(struct ninep *session, uint32_t fid);

/*
 * `layout` has a character for each field: '2' and '4' take an unsigned, '8' a uint64_t, 's' a
 * string, and 'b' a pointer and an unsigned count of at most max_payload bytes.
 */
void ninep_ask(struct ninep *session, enum ninep_type type, const char *layout, ...);
/* Clunks a fid, along with the next request. */
void ninep_forget(struct ninep *session, uint32_t fid);
/* Sends what is queued, and does not wait. */
void ninep_flush(struct ninep *session);

/* Takes the next reply, and stores the first `size` bytes of its body. 0, its errno, or -EIO. */
int ninep_reply(struct ninep *session, void *body, size_t size);
/* Stores the next bytes of that reply. What is not taken is skipped. */
int ninep_reply_more(struct ninep *session, void *bytes, size_t size);
/* Takes the next reply, but gives `error` if that is set: the outcome of an earlier request. */
int ninep_reply_after(struct ninep *session, int error, void *body, size_t size);

/* For good: every later request fails. */
void ninep_close(struct ninep *session);
/* On a new machine: all fids are gone, and the next request connects again. */
void ninep_start_again(struct ninep *session);
