#include "broker/peers/petition.h"

#include <errno.h>

#define MAX_ERRNO 4095

void petition_release(struct petition *petition)
{
    struct loop *loop = TAKE(petition->loop);
    if (!loop)
        return;
    loop_disarm(loop, &petition->timer);
    loop_unwatch(loop, &petition->watch);
    fd_release(&petition->watch.fd);
    packet_release(&petition->answer);
}

static void finish(struct petition *petition)
{
    loop_disarm(petition->loop, &petition->timer);
    loop_unwatch(petition->loop, &petition->watch);
    if (petition->status)
        fd_release(&petition->watch.fd);
    petition->done(petition);
}

static void set_failure(struct petition *petition, int status, const char *message)
{
    petition->status = status;
    error_set(&petition->error, status == ESRCH || status == ENOENT ? ERROR_NOT_FOUND : ERROR_IO,
              "%s", message);
}

static void on_timer(struct timer *timer)
{
    struct petition *petition = CONTAINER_OF(timer, struct petition, timer);
    if (!petition->status)
        set_failure(petition, ETIMEDOUT,
                    "the partition's supervisor does not answer; if it is stopped, continue it");
    finish(petition);
}

static void on_answer(struct watch *watch, uint32_t events)
{
    (void)events;
    struct petition *petition = CONTAINER_OF(watch, struct petition, watch);
    int status = packet_receive(watch->fd, &petition->answer);
    if (status == EAGAIN)
        return;
    const char *message = json_get_string(petition->answer.head, "message");
    uint64_t code;
    if (status == ECONNRESET)
        set_failure(petition, status, "the partition ended before it answered");
    else if (status == EMFILE)
        set_failure(petition, status, "out of descriptors for its answer; raise `ulimit -n`");
    else if (status)
        set_failure(petition, status, "the partition's supervisor is another version of rvm");
    else if (json_get_u64(petition->answer.head, "error", &code))
        set_failure(petition, code > 0 && code <= MAX_ERRNO ? (int)code : EPROTO,
                    message ? message : "");
    finish(petition);
}

static bool send_request(struct petition *petition, const struct packet *request)
{
    errno = packet_send(petition->watch.fd, request);
    if (errno)
        return fail_errno(&petition->error, "cannot write to the partition's supervisor");
    return loop_watch(petition->loop, &petition->watch, EPOLLIN, &petition->error);
}

void petition_start(struct petition *petition, struct loop *loop, enum run_key key,
                    const char *partition, const struct packet *request)
{
    petition_release(petition);
    *petition = (struct petition){
        .done = petition->done,
        .patience = petition->patience,
        .loop = loop,
        .watch.ready = on_answer,
        .timer.expired = on_timer,
    };
    petition->watch.fd = run_folder_connect(key, partition, &petition->error);
    if (petition->watch.fd < 0 || !send_request(petition, request))
        petition->status = petition->error.system_code ? petition->error.system_code : EIO;
    uint64_t now = clock_monotonic();
    uint64_t patience = petition->patience ? petition->patience : PETITION_TIMEOUT;
    loop_arm(loop, &petition->timer,
             now + (petition->status ? 0 : size_min(patience, UINT64_MAX - now)));
}
