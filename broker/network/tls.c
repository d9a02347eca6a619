/* Section numbers are those of RFC 8446. */
#include "broker/network/tls.h"

#include <strings.h>

enum record_type {
    RECORD_CHANGE_CIPHER_SPEC = 20,
    RECORD_ALERT = 21,
    RECORD_HANDSHAKE = 22,
    RECORD_APPLICATION_DATA = 23,
};

#define MAJOR_VERSION 3
#define CLIENT_HELLO 1
#define SERVER_HELLO 2
#define VERSION_SIZE 2
#define RANDOM_SIZE 32
#define EXTENSION_SERVER_NAME 0
#define EXTENSION_ENCRYPTED_HELLO 0xfe0d
#define NAME_TYPE_HOST 0
/* A server may ask for one retry, and no more (4.1.4). */
#define MAX_HELLOS 2
/* Bounds the work of reading a hello afresh each time that more of it comes. */
#define MAX_HELLO_RECORDS 1024

#define FAULT_MALFORMED "malformed_hello"

static size_t take_number(struct reader *reader, size_t size)
{
    size_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | reader_u8(reader);
    return value;
}

/* What follows a length of `size` bytes (3.4). */
static struct span take_vector(struct reader *reader, size_t size)
{
    return reader_take(reader, take_number(reader, size));
}

static struct span take_record(struct reader *reader, uint8_t *type)
{
    *type = reader_u8(reader);
    reader_take(reader, VERSION_SIZE);
    return take_vector(reader, 2);
}

/*
 * Sets `is_tls` or `is_done`, as soon as the first bytes tell. Some servers skip other records
 * before a hello, and all should ignore the version on its record (5.1), so both count as TLS.
 */
static void recognise(struct tls_watch *watch, struct span start)
{
    struct reader reader = reader_of(start);
    uint8_t type = reader_u8(&reader);
    bool is_record = type >= RECORD_CHANGE_CIPHER_SPEC && type <= RECORD_APPLICATION_DATA;
    uint8_t major = is_record ? reader_u8(&reader) : 0;
    bool is_tls = major == MAJOR_VERSION;
    if (!is_tls && type == RECORD_HANDSHAKE) {
        reader_u8(&reader);
        is_tls = take_number(&reader, 2) > 0 && reader_u8(&reader) == CLIENT_HELLO;
    }
    watch->is_tls = !reader.failed && is_tls;
    watch->is_done = !reader.failed && !is_tls;
}

/* Servers differ in which of several names they heed, so there may be only one (RFC 6066, 3). */
static const char *check_server_name(struct tls_watch *watch, struct span extension)
{
    struct reader outer = reader_of(extension);
    struct reader list = reader_of(take_vector(&outer, 2));
    uint8_t type = reader_u8(&list);
    struct span name = take_vector(&list, 2);
    if (!reader_done(&outer) || list.failed || type != NAME_TYPE_HOST || name.length == 0)
        return FAULT_MALFORMED;
    if (!reader_done(&list) || watch->name_length > 0)
        return "several_names";
    watch->name_length = size_min(name.length, sizeof watch->name);
    memcpy(watch->name, name.data, watch->name_length);

    const char *host = watch->endpoint->host;
    if (name.data[name.length - 1] == '.')
        name.length--;
    bool is_host =
        name.length == strlen(host) && strncasecmp(host, (const char *)name.data, name.length) == 0;
    return is_host ? NULL : "other_name";
}

/* 4.1.2. Returns the fault, or NULL. */
static const char *check_hello(struct tls_watch *watch, struct span body)
{
    struct reader hello = reader_of(body);
    reader_take(&hello, VERSION_SIZE + RANDOM_SIZE);
    take_vector(&hello, 1); /* the session */
    take_vector(&hello, 2); /* cipher suites */
    take_vector(&hello, 1); /* compression methods */
    struct reader extensions = reader_of(reader_done(&hello) ? hello.rest : take_vector(&hello, 2));
    if (!reader_done(&hello))
        return FAULT_MALFORMED;

    watch->name_length = 0;
    while (!reader_done(&extensions)) {
        size_t type = take_number(&extensions, 2);
        struct span data = take_vector(&extensions, 2);
        if (extensions.failed)
            return FAULT_MALFORMED;
        const char *fault = type == EXTENSION_SERVER_NAME ? check_server_name(watch, data) : NULL;
        if (fault)
            return fault;
        watch->has_encrypted_hello |= type == EXTENSION_ENCRYPTED_HELLO;
    }
    /* A client has no name to give for an address. */
    return watch->name_length > 0 || watch->endpoint->literal.family ? NULL : "no_name";
}

/* Takes the records of one ClientHello, which shares them with nothing (5.1), if it is sound. */
static bool take_hello(struct tls_watch *watch, struct reader *records)
{
    AUTO_BUFFER struct buffer message = {0};
    size_t available = records->rest.length;
    for (size_t count = 0; count < MAX_HELLO_RECORDS; count++) {
        uint8_t type;
        struct span fragment = take_record(records, &type);
        if (records->failed && available < TLS_MAX_HELLO)
            return false;
        if (type != RECORD_HANDSHAKE || fragment.length == 0)
            break;
        buffer_put(&message, fragment);

        struct reader reader = reader_of(buffer_span(&message));
        if (reader_u8(&reader) != CLIENT_HELLO)
            break;
        struct span body = take_vector(&reader, 3);
        if (reader.failed)
            continue;
        watch->fault = reader_done(&reader) ? check_hello(watch, body) : FAULT_MALFORMED;
        return !watch->fault;
    }
    watch->fault = FAULT_MALFORMED;
    return false;
}

/* Between a hello and its retry there may be early data, which is passed on (4.2.10). */
static bool take_message(struct tls_watch *watch, struct reader *records)
{
    if (watch->hello_count > 0 && reader_peek(records) != RECORD_HANDSHAKE) {
        uint8_t type;
        take_record(records, &type);
        return !records->failed;
    }
    if (!take_hello(watch, records))
        return false;
    watch->is_done = ++watch->hello_count == MAX_HELLOS;
    return true;
}

size_t tls_watch_client(struct tls_watch *watch, struct span held)
{
    if (!watch->is_tls && !watch->is_done)
        recognise(watch, held);
    struct reader records = reader_of(held);
    size_t cleared = 0;
    while (watch->is_tls && !watch->is_done && take_message(watch, &records))
        cleared = held.length - records.rest.length;
    return watch->is_done ? held.length : cleared;
}

bool tls_watch_wants_server(const struct tls_watch *watch)
{
    return watch->hello_count > 0 && !watch->is_done && watch->server_length < TLS_SERVER_START;
}

/* A request for a retry is a ServerHello with this in place of its random bytes (4.1.3). */
static const uint8_t retry_mark[RANDOM_SIZE] = {
    0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91,
    0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb, 0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c,
};

static bool accepts_hello(struct span start)
{
    struct reader reader = reader_of(start);
    uint8_t type;
    /* Before TLS 1.3, a server may begin with a warning. */
    if (reader_peek(&reader) == RECORD_ALERT)
        take_record(&reader, &type);
    type = reader_u8(&reader);
    reader_take(&reader, VERSION_SIZE);
    size_t length = take_number(&reader, 2);

    struct reader hello = reader_of(reader_take(&reader, size_min(length, reader.rest.length)));
    bool is_hello = type == RECORD_HANDSHAKE && reader_u8(&hello) == SERVER_HELLO;
    take_number(&hello, 3);
    reader_take(&hello, VERSION_SIZE);
    struct span random = reader_take(&hello, RANDOM_SIZE);
    return is_hello && !hello.failed && !span_equal(random, span_of(retry_mark, RANDOM_SIZE));
}

void tls_watch_server(struct tls_watch *watch, struct span bytes)
{
    size_t count = size_min(bytes.length, TLS_SERVER_START - watch->server_length);
    memcpy(&watch->server_start[watch->server_length], bytes.data, count);
    watch->server_length += count;
    watch->is_done = accepts_hello(span_of(watch->server_start, watch->server_length));
}
