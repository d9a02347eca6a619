/* Requests, frames, and what is said when either fails. */
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "guest/cap/cap.h"

void cap_fail(const char *pattern, ...)
{
    char text[CHANNEL_MAX_BODY];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    fprintf(stderr, "rvm-cap: %s\n", text);
    exit(CAP_EXIT_FAILED);
}

void cap_fail_with_status(const char *subject, uint32_t status, const void *why, size_t length)
{
    const char *text = length ? why : strerror((int)status);
    length = length ? length : strlen(text);
    if (text[length - 1] == '\n')
        length--;
    fprintf(stderr, "rvm-cap: %s%s%.*s\n", subject ? subject : "", subject ? ": " : "", (int)length,
            text);
    exit(status == EACCES || status == EDQUOT ? CAP_EXIT_REFUSED : CAP_EXIT_FAILED);
}

/* After a call has failed. Whoever shares a standard stream may have made it non-blocking. */
static void await_retry(int fd, short events, const char *action)
{
    if (errno == EAGAIN)
        poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1);
    else if (errno != EINTR)
        cap_fail("cannot %s: %s", action, strerror(errno));
}

void cap_write(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)bytes + done, length - done);
        if (count < 0)
            await_retry(fd, POLLOUT, "write");
        else
            done += (size_t)count;
    }
}

static _Noreturn void fail_cut_short(void)
{
    cap_fail("the host closed the connection before its answer was whole");
}

/* All of the bytes. False if the stream ends before the first. */
static bool read_whole(int fd, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = read(fd, (char *)bytes + done, length - done);
        if (count < 0)
            await_retry(fd, POLLIN, "read");
        else if (count > 0)
            done += (size_t)count;
        else if (done == 0)
            return false;
        else
            fail_cut_short();
    }
    return true;
}

static void read_due(int channel, void *bytes, size_t length)
{
    if (!read_whole(channel, bytes, length))
        fail_cut_short();
}

/* In one write, since each is an exit from the guest. */
static void write_message(int channel, const void *header, size_t header_size, const void *body,
                          size_t length)
{
    static char message[sizeof(struct channel_request) + FRAME_MAX_BODY];
    if (length > FRAME_MAX_BODY)
        cap_fail("%zu bytes do not fit in a frame; the limit is %d", length, FRAME_MAX_BODY);
    memcpy(message, header, header_size);
    if (length)
        memcpy(message + header_size, body, length);
    cap_write(channel, message, header_size + length);
}

int cap_open(enum channel_kind kind, const char *body)
{
    size_t length = body ? strlen(body) : 0;
    if (length > CHANNEL_MAX_BODY)
        cap_fail("a name has %zu bytes; the limit is %d", length, CHANNEL_MAX_BODY);
    return cap_open_with(kind, body, length, body);
}

int cap_open_with(enum channel_kind kind, const void *body, size_t length, const char *subject)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = CHANNEL_SOCKET};
    int channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (channel < 0 || connect(channel, (struct sockaddr *)&address, sizeof address) < 0)
        cap_fail("cannot connect to " CHANNEL_SOCKET ": %s", strerror(errno));
    struct channel_request request = {CHANNEL_MAGIC, CHANNEL_VERSION, (uint16_t)kind,
                                      (uint32_t)length};
    write_message(channel, &request, sizeof request, body, length);

    struct channel_reply reply;
    char why[CHANNEL_MAX_BODY];
    read_due(channel, &reply, sizeof reply);
    if (reply.length > sizeof why)
        cap_fail("the host's reply is too long");
    read_due(channel, why, reply.length);
    if (reply.status)
        cap_fail_with_status(subject, reply.status, why, reply.length);
    return channel;
}

void cap_send_frame(int channel, uint32_t type, const void *body, size_t length)
{
    struct frame_header header = {type, (uint32_t)length};
    write_message(channel, &header, sizeof header, body, length);
}

bool cap_receive_frame(int channel, struct cap_frame *frame)
{
    struct frame_header header;
    if (!read_whole(channel, &header, sizeof header))
        return false;
    if (header.length > FRAME_MAX_BODY)
        cap_fail("the host's frame is too long");
    frame->type = header.type;
    frame->length = header.length;
    read_due(channel, frame->body, frame->length);
    frame->body[frame->length] = '\0';
    return true;
}
