#include "guest/micro/fs/ninep.h"

#include "guest/micro/memory/heap.h"

/* A tag is a count, which tells outstanding requests apart, and this bit. */
#define TAG_IGNORED 0x4000
/* The queue goes out once it is this long, so that the largest message always fits after it. */
#define QUEUE_THRESHOLD (8 * KIB)
/* Their replies must fit in the connection's window, or the host would stop reading. */
#define MAX_IGNORED 256
#define SKIP_CHUNK 128
#define MAX_ERRNO 511

struct header {
    uint32_t size;
    uint8_t type;
    uint16_t tag;
} __attribute__((packed));

static int fail(struct ninep *session, int error)
{
    if (!session->failure)
        session->failure = error;
    return session->failure;
}

static void send_queue(struct ninep *session, typeof(channel_send) send)
{
    if (session->queued > 0 && !session->failure)
        fail(session, send(session->connection, session->queue, session->queued));
    session->queued = 0;
}

void ninep_flush(struct ninep *session)
{
    send_queue(session, channel_send);
}

static void put(struct ninep *session, const void *bytes, size_t length)
{
    memcpy(session->queue + session->queued, bytes, length);
    session->queued += length;
}

/* The machine is little-endian, as the protocol is. */
static void put_number(struct ninep *session, uint64_t value, size_t size)
{
    put(session, &value, size);
}

static uint16_t new_tag(struct ninep *session)
{
    return ++session->last_tag % TAG_IGNORED;
}

static bool is_ignored(const struct header *reply)
{
    return reply->tag != NINEP_NO_TAG && (reply->tag & TAG_IGNORED);
}

static size_t begin_message(struct ninep *session)
{
    if (session->queued >= QUEUE_THRESHOLD)
        ninep_flush(session);
    session->queued += sizeof(struct header);
    return session->queued - sizeof(struct header);
}

static void end_message(struct ninep *session, size_t start, enum ninep_type type, uint16_t tag)
{
    struct header header = {(uint32_t)(session->queued - start), (uint8_t)type, tag};
    memcpy(session->queue + start, &header, sizeof header);
}

static int reach_host(struct ninep *session)
{
    size_t length = strlen(session->folder);

    if (session->connection)
        return channel_reopen(CHANNEL_FILES, session->folder, length, session->connection);
    return channel_open(CHANNEL_FILES, session->folder, length, &session->connection);
}

static void start_session(struct ninep *session)
{
    struct {
        uint32_t message_size;
        uint16_t length;
        char version[sizeof NINEP_VERSION_STRING - 1];
    } __attribute__((packed)) agreed = {0};

    session->started = true;
    session->queue = session->queue ?: heap_new(QUEUE_THRESHOLD + NINEP_MAX_MSIZE);
    session->failure = session->failure ?: reach_host(session);
    ninep_ask(session, NINEP_TVERSION, "4s", NINEP_MAX_MSIZE, NINEP_VERSION_STRING);
    ninep_ask(session, NINEP_TATTACH, "44ss4", NINEP_ROOT_FID, NINEP_NO_FID, "", "", 0);
    fail(session, ninep_reply(session, &agreed, sizeof agreed));
    fail(session, ninep_reply(session, NULL, 0));
    if (agreed.message_size < NINEP_MIN_MSIZE || agreed.message_size > NINEP_MAX_MSIZE ||
        agreed.length != sizeof agreed.version ||
        memcmp(agreed.version, NINEP_VERSION_STRING, sizeof agreed.version) != 0)
        fail(session, -EIO);
    session->max_payload =
        session->failure ? PAGE_BYTES : agreed.message_size - NINEP_IO_HEADER_SIZE;
}

void ninep_close(struct ninep *session)
{
    fail(session, -EIO);
    if (session->connection)
        vsock_close(session->connection);
    session->connection = NULL;
    heap_free(session->queue);
    session->queue = NULL;
    session->queued = 0;
    session->started = true;
    session->max_payload = PAGE_BYTES;
}

static bool is_closed(const struct ninep *session)
{
    return session->started && !session->queue;
}

void ninep_start_again(struct ninep *session)
{
    *session = (struct ninep){
        .folder = session->folder,
        .connection = session->connection,
        .queue = session->queue,
    };
}

static uint8_t bit_of(uint32_t fid)
{
    return (uint8_t)(1U << fid % 8);
}

/* The numbers go round, so that a fid which a caller still holds after its clunk is no other's. */
uint32_t ninep_new_fid(struct ninep *session)
{
    for (unsigned tries = 0; tries < NINEP_MAX_FIDS; tries++) {
        uint32_t fid = ++session->last_fid % NINEP_MAX_FIDS;
        if (fid > NINEP_ROOT_FID && !(session->fids_in_use[fid / 8] & bit_of(fid))) {
            session->fids_in_use[fid / 8] |= bit_of(fid);
            return fid;
        }
    }
    return NINEP_NO_FID;
}

void ninep_free_fid(struct ninep *session, uint32_t fid)
{
    if (fid < NINEP_MAX_FIDS)
        session->fids_in_use[fid / 8] &= (uint8_t)~bit_of(fid);
}

void ninep_ask(struct ninep *session, enum ninep_type type, const char *layout, ...)
{
    va_list fields;

    if (!session->started)
        start_session(session);
    session->awaited++;
    if (is_closed(session))
        return;
    size_t start = begin_message(session);
    va_start(fields, layout);
    for (; *layout; layout++) {
        if (*layout == 's' || *layout == 'b') {
            const char *bytes = va_arg(fields, const char *);
            size_t length = *layout == 's' ? strlen(bytes) : va_arg(fields, unsigned);
            put_number(session, length, *layout == 's' ? sizeof(uint16_t) : sizeof(uint32_t));
            put(session, bytes, length);
        } else {
            uint64_t value = *layout == '8' ? va_arg(fields, uint64_t) : va_arg(fields, unsigned);
            put_number(session, value, (size_t)(*layout - '0'));
        }
    }
    va_end(fields);
    end_message(session, start, type, type == NINEP_TVERSION ? NINEP_NO_TAG : new_tag(session));
}

int ninep_reply_more(struct ninep *session, void *bytes, size_t size)
{
    if (session->failure || size > session->unread)
        return fail(session, -EIO);
    session->unread -= size;
    return fail(session, channel_receive(session->connection, bytes, size));
}

static int next_header(struct ninep *session, struct header *header)
{
    uint8_t skipped[SKIP_CHUNK];

    send_queue(session, channel_ask);
    while (session->unread > 0 && !session->failure)
        ninep_reply_more(session, skipped, min_of(session->unread, sizeof skipped));
    session->unread = sizeof *header;
    if (ninep_reply_more(session, header, sizeof *header) || header->size < sizeof *header)
        return fail(session, -EIO);
    session->unread = header->size - sizeof *header;
    if (is_ignored(header))
        session->ignored--;
    return 0;
}

void ninep_forget(struct ninep *session, uint32_t fid)
{
    struct header header;

    ninep_free_fid(session, fid);
    if (is_closed(session))
        return;
    size_t start = begin_message(session);
    put_number(session, fid, sizeof fid);
    end_message(session, start, NINEP_TCLUNK, new_tag(session) | TAG_IGNORED);
    if (++session->ignored < MAX_IGNORED || session->awaited > 0)
        return;
    while (session->ignored > 0 && !session->failure)
        next_header(session, &header);
}

int ninep_reply(struct ninep *session, void *body, size_t size)
{
    struct header header = {.tag = TAG_IGNORED};
    uint32_t code = 0;

    session->awaited--;
    while (is_ignored(&header)) {
        if (next_header(session, &header))
            return session->failure;
    }
    if (header.type != NINEP_RLERROR)
        return ninep_reply_more(session, body, size);
    ninep_reply_more(session, &code, sizeof code);
    return code > 0 && code <= MAX_ERRNO ? -(int)code : -EIO;
}

int ninep_reply_after(struct ninep *session, int error, void *body, size_t size)
{
    int own_error = ninep_reply(session, body, size);
    return error ? error : own_error;
}
