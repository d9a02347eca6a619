/* The kernel's 9P client, against a channel on which the test checks the protocol's rules. */
#include "guest/micro/fs/ninep.h"
#include "tests/micro/host.h"

#define MAX_OUTSTANDING 1024

struct header {
    uint32_t size;
    uint8_t type;
    uint16_t tag;
} __attribute__((packed));

/* The requests that have no reply yet, and the bytes of the reply that is being read. */
static struct far_end {
    const char *version;
    struct header outstanding[MAX_OUTSTANDING];
    size_t count;
    struct {
        struct header header;
        uint32_t msize;
        uint16_t version_length;
        char version[sizeof NINEP_VERSION_STRING];
    } __attribute__((packed)) reply;
    size_t read;
} host;

int channel_open(enum channel_kind kind, const void *body, size_t length,
                 struct connection **connection)
{
    return channel_reopen(kind, body, length, *connection);
}

int channel_reopen(enum channel_kind kind, const void *body, size_t length,
                   struct connection *connection)
{
    (void)connection;
    assert_int_equal(kind, CHANNEL_FILES);
    assert_memory_equal(body, "/w", length);
    return 0;
}

void vsock_close(struct connection *connection)
{
    (void)connection;
}

int channel_send(struct connection *connection, const void *bytes, size_t length)
{
    (void)connection;
    for (size_t at = 0; at < length; at += host.outstanding[host.count++].size) {
        assert_true(host.count < MAX_OUTSTANDING);
        memcpy(&host.outstanding[host.count], (const char *)bytes + at, sizeof(struct header));
        for (size_t i = 0; i < host.count; i++)
            assert_int_not_equal(host.outstanding[i].tag, host.outstanding[host.count].tag);
    }
    return 0;
}

int channel_ask(struct connection *connection, const void *bytes, size_t length)
{
    return channel_send(connection, bytes, length);
}

/* Only a version's reply has a body. */
static void answer_the_oldest(void)
{
    assert_true(host.count > 0);
    struct header request = host.outstanding[0];
    memmove(host.outstanding, &host.outstanding[1], --host.count * sizeof request);
    host.reply.header = (struct header){sizeof request, request.type + 1, request.tag};
    host.reply.msize = NINEP_MAX_MSIZE;
    host.reply.version_length = (uint16_t)strlen(host.version);
    memcpy(host.reply.version, host.version, strlen(host.version));
    if (request.type == NINEP_TVERSION)
        host.reply.header.size += sizeof(uint32_t) + sizeof(uint16_t) + strlen(host.version);
    host.read = 0;
}

int channel_receive(struct connection *connection, void *bytes, size_t length)
{
    (void)connection;
    if (length == 0)
        return 0;
    if (host.read == host.reply.header.size)
        answer_the_oldest();
    memcpy(bytes, (char *)&host.reply + host.read, length);
    host.read += length;
    return 0;
}

static struct ninep meet(const char *version)
{
    host = (struct far_end){.version = version};
    return (struct ninep){.folder = "/w"};
}

static int walk(struct ninep *session, uint32_t fid)
{
    ninep_ask(session, NINEP_TWALK, "442", NINEP_ROOT_FID, fid, 0);
    ninep_ask(session, NINEP_TGETATTR, "48", fid, (uint64_t)NINEP_GETATTR_BASIC);
    return ninep_reply_after(session, ninep_reply(session, NULL, 0), NULL, 0);
}

/* Both counters go round several times. */
static void no_tag_or_fid_is_used_while_it_is_in_use(void **state)
{
    (void)state;
    struct ninep session = meet(NINEP_VERSION_STRING);
    uint32_t kept = ninep_new_fid(&session);
    assert_int_equal(walk(&session, kept), 0);
    for (unsigned i = 0; i < 4 * NINEP_MAX_FIDS; i++) {
        uint32_t fid = ninep_new_fid(&session);
        assert_true(fid != kept && fid > NINEP_ROOT_FID && fid < NINEP_MAX_FIDS);
        assert_int_equal(walk(&session, fid), 0);
        if (i % 2)
            ninep_forget(&session, fid);
        else
            ninep_free_fid(&session, fid);
    }
    ninep_close(&session);
}

static void with_every_fid_in_use_the_next_is_one_that_the_host_refuses(void **state)
{
    (void)state;
    struct ninep session = meet(NINEP_VERSION_STRING);
    for (uint32_t fid = NINEP_ROOT_FID + 1; fid < NINEP_MAX_FIDS; fid++)
        assert_int_equal(ninep_new_fid(&session), fid);
    assert_int_equal(ninep_new_fid(&session), NINEP_NO_FID);
    ninep_free_fid(&session, NINEP_NO_FID);
    ninep_free_fid(&session, 7);
    assert_int_equal(ninep_new_fid(&session), 7);
}

static void another_version_ends_the_session(void **state)
{
    (void)state;
    static const char *const versions[] = {"unknown", "9P2000", "9P2000.u"};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        struct ninep session = meet(versions[i]);
        assert_int_equal(walk(&session, ninep_new_fid(&session)), -EIO);
        ninep_close(&session);
    }
}

int main(void)
{
    host_boot();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_tag_or_fid_is_used_while_it_is_in_use),
        cmocka_unit_test(with_every_fid_in_use_the_next_is_one_that_the_host_refuses),
        cmocka_unit_test(another_version_ends_the_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
