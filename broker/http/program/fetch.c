#include "broker/http/program/fetch.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/http/headers.h"
#include "broker/http/program/pool.h"
#include "broker/http/program/wiped.h"
#include "broker/http/wire.h"
#include "support/descriptor.h"
#include "support/file.h"

#define CONNECT_SECONDS 30L
#define POLL_MILLISECONDS 60000
#define FIRST_FINAL_STATUS 200

#define SET(easy, option, value) INVARIANT(curl_easy_setopt(easy, option, value) == CURLE_OK)

struct fetch {
    const struct order *order;
    struct buffer parts[WIRE_REQUEST_PARTS];
    CURL *easy;
    struct curl_slist *headers;
    struct curl_slist *proxy_headers;
    struct curl_slist *address;
    struct buffer head;
    unsigned attempts;
    bool head_is_sent;
    char failure[CURL_ERROR_SIZE];
};

/* This thread's transfer is given up, so what the kernel still holds of it must not be sent. */
static _Thread_local bool is_abandoning;

static int close_socket(void *unused, curl_socket_t socket)
{
    (void)unused;
    if (is_abandoning)
        setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    return close(socket);
}

bool fetch_prepare(void)
{
    return curl_global_init_mem(CURL_GLOBAL_DEFAULT, malloc, wiped_free, wiped_resize, strdup,
                                calloc) == CURLE_OK;
}

static bool receive(int stream, void *out, size_t length)
{
    return length == 0 || recv(stream, out, length, MSG_WAITALL) == (ssize_t)length;
}

static bool receive_request(struct fetch *self)
{
    struct frame_header frame;
    do {
        if (!receive(self->order->stream, &frame, sizeof frame) || frame.type > WIRE_CONTENT)
            return false;
        struct buffer *part = &self->parts[frame.type];
        if (!receive(self->order->stream, buffer_reserve(part, frame.length + 1UL), frame.length))
            return false;
        buffer_commit(part, frame.length);
    } while (frame.type != WIRE_CONTENT);
    return true;
}

static bool send_frame(const struct fetch *self, enum wire_frame type, struct span body)
{
    struct frame_header frame = {type, (uint32_t)body.length};
    struct error gone;
    return file_write_fd(self->order->stream, "", span_of(&frame, sizeof frame), &gone) &&
           file_write_fd(self->order->stream, "", body, &gone);
}

/*
 * If a kept connection dies before any reply, libcurl starts again on another. But the server may
 * have acted (RFC 9110, section 9.2.2), and a receipt stands for one request.
 */
static int on_connected(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct fetch *self = context;
    bool may_send = ++self->attempts == 1 && send_frame(self, WIRE_CONNECTED, span_of("", 0));
    return may_send ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

/* libcurl gives one line a call: of interim replies, of the final one, and then of trailers. */
static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    struct fetch *self = context;
    struct span line = span_of(data, size * count);
    long status = 0;
    curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &status);
    if (self->head_is_sent || status < FIRST_FINAL_STATUS)
        return line.length;
    if (self->head.length == 0) {
        buffer_put_u32(&self->head, (uint32_t)status);
    } else if (span_is(line, "\r\n") || span_is(line, "\n")) {
        self->head_is_sent = send_frame(self, WIRE_HEAD, buffer_span(&self->head));
        return self->head_is_sent ? line.length : 0;
    } else {
        buffer_put(&self->head, line);
    }
    return self->head.length <= WIRE_MAX_REPLY_FRAME ? line.length : 0;
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
    struct fetch *self = context;
    struct span bytes = span_of(data, size * count);
    return self->head_is_sent && send_frame(self, WIRE_BODY, bytes) ? bytes.length : 0;
}

static void append(struct curl_slist **list, const char *item)
{
    *list = curl_slist_append(*list, item);
    INVARIANT(*list);
}

static void set_headers(struct fetch *self)
{
    struct reader lines = reader_of(buffer_span(&self->parts[WIRE_HEADERS]));
    for (struct header each; header_take(&lines, &each);) {
        /* To libcurl, "Name;" is an empty header, and "Name:" turns one of its own off. */
        AUTO_FREE char *line =
            string_format("%.*s%s%.*s", (int)each.name.length, each.name.data,
                          each.value.length ? ": " : ";", (int)each.value.length, each.value.data);
        append(&self->headers, line);
    }
    append(&self->headers, "Expect:");
    append(&self->headers, "Content-Type:");
    append(&self->headers, "Accept-Encoding: identity");
    if (*self->order->secret_line)
        append(&self->headers, self->order->secret_line);
    SET(self->easy, CURLOPT_HTTPHEADER, self->headers);
}

static void set_message(struct fetch *self)
{
    const char *method = buffer_string(&self->parts[WIRE_METHOD]);
    struct buffer *content = &self->parts[WIRE_CONTENT];
    SET(self->easy, CURLOPT_URL, buffer_string(&self->parts[WIRE_URL]));
    SET(self->easy, CURLOPT_PATH_AS_IS, 1L);
    SET(self->easy, CURLOPT_CUSTOMREQUEST, method);
    if (!strcmp(method, "HEAD")) {
        SET(self->easy, CURLOPT_NOBODY, 1L);
    } else if (content->length > 0 || !strcmp(method, "POST") || !strcmp(method, "PUT") ||
               !strcmp(method, "PATCH")) {
        SET(self->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)content->length);
        SET(self->easy, CURLOPT_POSTFIELDS, buffer_string(content));
    }
    set_headers(self);
}

static void set_proxy(struct fetch *self)
{
    /* An empty one also stops libcurl from looking in the environment. */
    SET(self->easy, CURLOPT_PROXY, buffer_string(&self->parts[WIRE_PROXY]));
    SET(self->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    SET(self->easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    struct buffer *credentials = &self->parts[WIRE_PROXY_CREDENTIALS];
    if (credentials->length == 0)
        return;
    AUTO_FREE char *line =
        string_format("Proxy-Authorization: Basic %s", buffer_string(credentials));
    append(&self->proxy_headers, line);
    SET(self->easy, CURLOPT_PROXYHEADER, self->proxy_headers);
}

static void set_route(struct fetch *self)
{
    SET(self->easy, CURLOPT_PROTOCOLS_STR, "http,https");
    SET(self->easy, CURLOPT_FOLLOWLOCATION, 0L);
    SET(self->easy, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(self->easy, CURLOPT_TCP_KEEPALIVE, 1L);
    if (self->parts[WIRE_ADDRESS].length > 0) {
        append(&self->address, buffer_string(&self->parts[WIRE_ADDRESS]));
        SET(self->easy, CURLOPT_CONNECT_TO, self->address);
    }
    if (self->order->server >= 0)
        SET(self->easy, CURLOPT_UNIX_SOCKET_PATH, descriptor_path(self->order->server).text);
}

static void set_tls(struct fetch *self)
{
    SET(self->easy, CURLOPT_SSL_VERIFYPEER, 1L);
    SET(self->easy, CURLOPT_SSL_VERIFYHOST, 2L);
    SET(self->easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    const struct buffer *pem = &self->parts[WIRE_CERTIFICATES];
    if (pem->length == 0)
        return;
    struct curl_blob blob = {pem->data, pem->length, CURL_BLOB_NOCOPY};
    SET(self->easy, CURLOPT_CAINFO_BLOB, &blob);
    SET(self->easy, CURLOPT_CAINFO, NULL);
    SET(self->easy, CURLOPT_CAPATH, NULL);
}

static void set_callbacks(struct fetch *self)
{
    SET(self->easy, CURLOPT_NOSIGNAL, 1L);
    SET(self->easy, CURLOPT_ERRORBUFFER, self->failure);
    SET(self->easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    SET(self->easy, CURLOPT_PREREQFUNCTION, on_connected);
    SET(self->easy, CURLOPT_PREREQDATA, self);
    SET(self->easy, CURLOPT_HEADERFUNCTION, on_header);
    SET(self->easy, CURLOPT_HEADERDATA, self);
    SET(self->easy, CURLOPT_WRITEFUNCTION, on_body);
    SET(self->easy, CURLOPT_WRITEDATA, self);
}

/* The supervisor says nothing after the request, so a readable stream is one that it has closed. */
static CURLcode perform(struct fetch *self, CURLM *multi)
{
    for (;;) {
        int count;
        if (curl_multi_perform(multi, &count) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
        const CURLMsg *done = curl_multi_info_read(multi, &count);
        if (done)
            return done->data.result;
        struct curl_waitfd cancel = {.fd = self->order->stream, .events = CURL_WAIT_POLLIN};
        if (curl_multi_poll(multi, &cancel, 1, POLL_MILLISECONDS, NULL) != CURLM_OK ||
            cancel.revents)
            return CURLE_ABORTED_BY_CALLBACK;
    }
}

static const char *failure_of(const struct fetch *self, CURLcode code)
{
    if (self->attempts > 1)
        return "the connection closed before any reply, and the request may have arrived";
    return *self->failure ? self->failure : curl_easy_strerror(code);
}

static void transfer(struct fetch *self)
{
    self->easy = curl_easy_init();
    INVARIANT(self->easy);
    set_message(self);
    set_proxy(self);
    set_route(self);
    set_tls(self);
    set_callbacks(self);

    struct pool pool = pool_take();
    INVARIANT(curl_multi_add_handle(pool.multi, self->easy) == CURLM_OK);
    CURLcode code = perform(self, pool.multi);
    is_abandoning = code != CURLE_OK;
    if (is_abandoning ||
        curl_easy_getinfo(self->easy, CURLINFO_ACTIVESOCKET, &pool.kept) != CURLE_OK)
        pool.kept = CURL_SOCKET_BAD;
    curl_multi_remove_handle(pool.multi, self->easy);
    curl_easy_cleanup(self->easy);
    /* Before the end is told, so that the next request finds this connection. */
    pool_return(pool);
    send_frame(self, WIRE_END, span_of_string(code == CURLE_OK ? "" : failure_of(self, code)));
}

void fetch(const struct order *order)
{
    struct fetch self = {.order = order};
    if (receive_request(&self))
        transfer(&self);
    curl_slist_free_all(self.headers);
    curl_slist_free_all(self.proxy_headers);
    curl_slist_free_all(self.address);
    wiped_free(self.head.data);
    for (size_t i = 0; i < COUNT_OF(self.parts); i++)
        wiped_free(self.parts[i].data);
}
