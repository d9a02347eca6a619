/*
 * Stands in for rvm-vmm, beside a copy of rvm, as one that has fallen to its guest. It does the
 * deed that the file `deed` names, to its own supervisor alone. If that leaves it alive, it prints
 * "ready" as the agent, and from then on neither reads nor writes.
 */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "broker/broker.h"
#include "guest/abi/freeze.h"
#include "guest/abi/ninep.h"
#include "tests/jail/programs/false_link.h"

#define FLOOD 2000
#define FORGERY "gone\nrvm: forged\x1b[2J\xff"
/* How long a full socket is given to show that the supervisor still reads it. */
#define PATIENCE_MS 200

static const uint8_t zeros[FRAME_MAX_BODY];
static int session = -1;

static void say_ready(void)
{
    put_frame(session, FRAME_STDOUT, span_of_string("ready\n"));
}

static _Noreturn void idle(void)
{
    for (;;)
        pause();
}

/* Before the machine is ready. */

static void log_early(void)
{
    notify(VMM_LOG, 0, span_of_string(FORGERY));
}

static void fail_early(void)
{
    notify(VMM_FAILED, 0, span_of_string(FORGERY));
}

static void claim_no_jail(void)
{
    notice_send(CONTROL, (struct notice){VMM_READY, VMM_KVM_SVM, 0}, NOTHING);
}

static void hang_up(void)
{
    shutdown(CONTROL, SHUT_RDWR);
}

/* On the control socket. */

static void be_ready_again(void)
{
    notify(VMM_READY, VMM_KVM_SVM, span_of_string(FORGERY));
}

static void name_a_process(void)
{
    notify(NOTICE_QEMU, 0, span_of(&(pid_t){getpid()}, sizeof(pid_t)));
}

static void save_unasked(void)
{
    notify(VMM_SAVED, 1, NOTHING);
}

static void send_huge_notice(void)
{
    static struct notice huge[8 * KIB] = {{.kind = VMM_LOG}};
    put(CONTROL, span_of(huge, sizeof huge));
}

static void flood_log(void)
{
    for (;;)
        notify(VMM_LOG, 0, span_of_string(FORGERY));
}

static void take_sockets_unread(void)
{
    for (;;) {
        notify(VMM_WANTS_SOCKET, 0, NOTHING);
        sched_yield();
    }
}

/* On the channel. */

static void open_second_session(void)
{
    request(CHANNEL_SESSION, "");
}

static void quiesce_unasked(void)
{
    struct frame_quiesced answer = {.round = 1};
    put_frame(session, FRAME_QUIESCED, span_of(&answer, sizeof answer));
}

static void send_hosts_frame(void)
{
    put_frame(session, FRAME_START, NOTHING);
}

static void announce_huge_frame(void)
{
    struct frame_header header = {FRAME_STDOUT, UINT32_MAX};
    put(session, span_of(&header, sizeof header));
}

static void announce_huge_request(void)
{
    struct channel_request header = {CHANNEL_MAGIC, CHANNEL_VERSION, CHANNEL_FILES, UINT32_MAX};
    put(take_socket(), span_of(&header, sizeof header));
}

static void flood_refusals(void)
{
    for (;;)
        close(request(CHANNEL_FILES, "/not-granted"));
}

/* What the supervisor lives through. */

static void do_nothing(void)
{
}

static void churn_connections(void)
{
    for (size_t i = 0; i < FLOOD; i++) {
        AUTO_FD int socket = i % 2 ? take_socket() : request(CHANNEL_EXEC, "none");
        if (i % 4 == 0)
            INVARIANT(await_reply(socket) == ENOENT);
    }
}

static void pass_descriptors(void)
{
    struct {
        struct notice notice;
        char text;
    } log = {{.kind = VMM_LOG}, 'x'};
    struct frame_header empty = {FRAME_STDOUT, 0};
    put_with_descriptors(CONTROL, span_of(&log, sizeof log.notice + 1));
    put_with_descriptors(session, span_of(&empty, sizeof empty));
    AUTO_FD int socket = take_socket();
    put_with_descriptors(socket, span_of("r", 1));
}

/* Each holds all but the end of the largest message, if its kind is let in. */
static void stall_every_connection(void)
{
    for (size_t i = 1; i < BROKER_MAX_CONNECTIONS; i++) {
        int socket = request(CHANNEL_CAPABILITIES, "");
        if (await_reply(socket) != 0) {
            close(socket);
            put(take_socket(), span_of("rvmC", 4));
            continue;
        }
        struct frame_header header = {1, FRAME_MAX_BODY};
        put(socket, span_of(&header, sizeof header));
        put(socket, span_of(zeros, sizeof zeros - 1));
    }
}

static void ask_without_reading(void)
{
    AUTO_BUFFER struct buffer version = {0};
    buffer_put_u32(&version, NINEP_HEADER_SIZE + 6 + strlen(NINEP_VERSION_STRING));
    buffer_put_u8(&version, NINEP_TVERSION);
    buffer_put_u16(&version, NINEP_NO_TAG);
    buffer_put_u32(&version, NINEP_MAX_MSIZE);
    buffer_put_u16(&version, strlen(NINEP_VERSION_STRING));
    buffer_put_string(&version, NINEP_VERSION_STRING);
    AUTO_BUFFER struct buffer many = {0};
    while (many.length < 16 * KIB)
        buffer_put(&many, buffer_span(&version));

    request(CHANNEL_STDIN, "");
    struct pollfd folder = {.fd = request(CHANNEL_FILES, "/w"), .events = POLLOUT};
    while (poll(&folder, 1, PATIENCE_MS) == 1)
        put(folder.fd, buffer_span(&many));
}

static void talk_without_end(void)
{
    say_ready();
    for (uint32_t call = 0;; call++)
        put_frame(session, FRAME_MISSING_CALL, span_of(&call, sizeof call));
}

/* When it is to be saved. */

static int await_saving(void)
{
    say_ready();
    struct frame_quiesced answer = {.round = await_frame(session, FRAME_QUIESCE)};
    put_frame(session, FRAME_QUIESCED, span_of(&answer, sizeof answer));
    return await_order(ORDER_SAVE);
}

static void save_too_much(void)
{
    await_saving();
    notify(VMM_SAVED, UINT32_MAX, NOTHING);
}

static void save_and_keep_writing(void)
{
    INVARIANT(mmap(NULL, VMM_SAVED_UNIT, PROT_WRITE, MAP_SHARED, await_saving(), 0) != MAP_FAILED);
    notify(VMM_SAVED, 1, NOTHING);
}

static void never_save(void)
{
    await_saving();
}

/* clang-format off */
#define EARLY(deed) {#deed, deed, true}
#define LATE(deed) {#deed, deed, false}
static const struct deed {
    const char *name;
    void (*perform)(void);
    bool is_early;
} deeds[] = {
    EARLY(log_early), EARLY(fail_early), EARLY(claim_no_jail), {"hang_up_early", hang_up, true},
    {"never_be_ready", do_nothing, true},
    LATE(hang_up), LATE(be_ready_again), LATE(name_a_process), LATE(save_unasked),
    LATE(send_huge_notice), LATE(flood_log), LATE(take_sockets_unread),
    LATE(open_second_session), LATE(quiesce_unasked), LATE(send_hosts_frame),
    LATE(announce_huge_frame), LATE(announce_huge_request), LATE(flood_refusals),
    LATE(do_nothing), LATE(churn_connections), LATE(pass_descriptors),
    LATE(stall_every_connection), LATE(ask_without_reading), LATE(talk_without_end),
    LATE(save_too_much), LATE(save_and_keep_writing), LATE(never_save),
};
/* clang-format on */

static const struct deed *read_deed(void)
{
    char name[64];
    FILE *file = fopen("deed", "r");
    INVARIANT(file && fscanf(file, "%63s", name) == 1 && fclose(file) == 0);
    const struct deed *deed = deeds;
    while (strcmp(deed->name, name) != 0)
        INVARIANT(++deed < deeds + COUNT_OF(deeds));
    return deed;
}

int main(void)
{
    prctl(PR_SET_NAME, "rvm-vmm");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const struct deed *deed = read_deed();
    close(await_order(ORDER_SETUP));
    if (!deed->is_early) {
        boot();
        session = request(CHANNEL_SESSION, "");
        INVARIANT(await_reply(session) == 0);
    }
    deed->perform();
    if (!deed->is_early)
        say_ready();
    idle();
}
