/* The verbs for messages and capabilities: see guest/abi/peers.h. The host checks every field. */
#include "guest/abi/peers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "guest/cap/cap.h"

#define MAX_OPERANDS 2
/* As grep's for no match. */
#define EXIT_NO_MESSAGE 1

struct words {
    const char *operands[MAX_OPERANDS];
    const char *format;
    const char *time;
};

static struct cap_frame frame;

/* Takes exactly `wanted` operands, --json if `reports`, and the option `timed` with its value. */
static struct words parse(char **arguments, size_t wanted, bool reports, const char *timed)
{
    struct words words = {.format = "", .time = ""};
    size_t count = 0;
    size_t length = timed ? strlen(timed) : 0;
    for (char **next = arguments + 1; *next; next++) {
        if (reports && strcmp(*next, "--json") == 0)
            words.format = PEERS_FORMAT_JSON;
        else if (timed && strcmp(*next, timed) == 0 && next[1] && next[1][0])
            words.time = *++next;
        else if (timed && strncmp(*next, timed, length) == 0 && (*next)[length] == '=' &&
                 (*next)[length + 1])
            words.time = *next + length + 1;
        else if (**next != '-' && count < wanted)
            words.operands[count++] = *next;
        else
            cap_fail_usage();
    }
    if (count != wanted)
        cap_fail_usage();
    return words;
}

static void put(const char *bytes, size_t length)
{
    memcpy(frame.body + frame.length, bytes, length);
    frame.length += (uint32_t)length;
}

static void put_field(const char *text)
{
    if (strlen(text) > PEERS_MAX_FIELD)
        cap_fail("an argument has more than %d bytes; shorten it", PEERS_MAX_FIELD);
    put(text, strlen(text) + 1);
}

/* Sends what has been put, and prints the answer. */
static int ask(enum channel_kind kind, enum peers_frame type, const char *subject)
{
    int channel = cap_open(kind, NULL);
    cap_send_frame(channel, type, frame.body, frame.length);
    while (cap_receive_frame(channel, &frame)) {
        uint32_t status;
        if (frame.type == PEERS_OUTPUT)
            cap_write(STDOUT_FILENO, frame.body, frame.length);
        if (frame.type != PEERS_DONE || frame.length < sizeof status)
            continue;
        memcpy(&status, frame.body, sizeof status);
        if (status != 0 && status != ENOMSG)
            cap_fail_with_status(subject, status, frame.body + sizeof status,
                                 frame.length - sizeof status);
        return status ? EXIT_NO_MESSAGE : 0;
    }
    cap_fail("the host closed the connection before it answered");
}

/* One byte more than a message may have is enough for the host to refuse it. */
static void put_message(const char *text)
{
    size_t end = frame.length + PEERS_MAX_MESSAGE + 1;
    if (text) {
        put(text, strnlen(text, end - frame.length));
        return;
    }
    for (ssize_t count = 1; count != 0 && frame.length < end;) {
        count = read(STDIN_FILENO, frame.body + frame.length, end - frame.length);
        if (count < 0 && errno != EINTR)
            cap_fail("cannot read the message: %s", strerror(errno));
        if (count > 0)
            frame.length += (uint32_t)count;
    }
}

int verb_send(int count, char **arguments)
{
    if (count < 2 || count > 3)
        cap_fail_usage();
    put_field(arguments[1]);
    put_message(arguments[2]);
    return ask(CHANNEL_MESSAGES, PEERS_SEND, arguments[1]);
}

int verb_receive(int count, char **arguments)
{
    (void)count;
    struct words words = parse(arguments, 0, true, "--wait");
    put_field(words.format);
    put_field(words.time);
    return ask(CHANNEL_MESSAGES, PEERS_RECEIVE, NULL);
}

int verb_list(int count, char **arguments)
{
    (void)count;
    put_field(parse(arguments, 0, true, NULL).format);
    return ask(CHANNEL_CAPABILITIES, PEERS_LIST, NULL);
}

int verb_delegate(int count, char **arguments)
{
    (void)count;
    struct words words = parse(arguments, 2, false, "--expires");
    put_field(words.operands[0]);
    put_field(words.operands[1]);
    put_field(words.time);
    return ask(CHANNEL_CAPABILITIES, PEERS_DELEGATE, words.operands[1]);
}

int verb_revoke(int count, char **arguments)
{
    (void)count;
    const char *id = parse(arguments, 1, false, NULL).operands[0];
    put_field(id);
    return ask(CHANNEL_CAPABILITIES, PEERS_REVOKE, id);
}
