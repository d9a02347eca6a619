#include "cli/remote.h"

struct wait {
    struct petition petition;
    bool over;
};

static void on_done(struct petition *petition)
{
    CONTAINER_OF(petition, struct wait, petition)->over = true;
}

void reply_release(struct reply *reply)
{
    packet_release(&reply->packet);
    fd_release(&reply->socket);
}

static bool take_reply(struct petition *petition, struct reply *reply, struct error *error)
{
    if (petition->status) {
        *error = petition->error;
        error->system_code = petition->status;
        return false;
    }
    *reply = (struct reply){TAKE(petition->answer), fd_take(&petition->watch.fd)};
    return true;
}

bool remote_ask(const char *who, const struct packet *request, uint64_t patience,
                struct reply *reply, struct error *error)
{
    struct partition_id id;
    AUTO(loop_close) struct loop loop = {.epoll = -1};
    if (!run_folder_find(who, &id, error) || !loop_open(&loop, error))
        return false;
    struct wait wait = {.petition = {.done = on_done, .patience = patience}};
    petition_start(&wait.petition, &loop, RUN_BY_ID, id.text, request);
    while (!wait.over && loop_turn(&loop, error)) {
    }
    bool answered = wait.over && take_reply(&wait.petition, reply, error);
    petition_release(&wait.petition);
    return answered;
}
