#include "guest/linux/run/commands.h"

#include <signal.h>
#include <stdlib.h>

#include "guest/linux/run/session.h"

struct command {
    struct session session;
    struct command *next;
};

static struct command *commands;

static void on_over(struct session *session)
{
    struct command **place = &commands;
    while (&(*place)->session != session)
        place = &(*place)->next;
    AUTO_FREE struct command *command = *place;
    *place = command->next;
    /* Until the process has made its session, it has no group. */
    pid_t id = session->process.id;
    if (id && kill(-id, SIGHUP) < 0)
        kill(id, SIGHUP);
    session_close(session);
}

static bool receive_description(int connection, struct description *description)
{
    AUTO_FRAME struct frame frame = {0};
    while (frame_receive(connection, &frame)) {
        if (frame.type == FRAME_START)
            return true;
        description_take(description, &frame);
    }
    return false;
}

void commands_start(struct span number)
{
    AUTO_DESCRIPTION struct description description = {0};
    AUTO_FD int connection = host_open(CHANNEL_EXEC, number);
    if (connection < 0 || !receive_description(connection, &description))
        return;

    struct command *command = memory_new(1, sizeof *command);
    command->next = commands;
    commands = command;
    struct session *session = &command->session;
    session->on_over = on_over;
    session_open(session, fd_take(&connection));
    int error = session_start(session, &description);
    if (error)
        session_end(session, (struct frame_exit){EXIT_CAUSE_NOT_STARTED, (uint32_t)error});
    else
        input_connect(&session->input, host_open(CHANNEL_EXEC_INPUT, number));
}

struct session *commands_find(pid_t id)
{
    for (struct command *command = commands; command; command = command->next) {
        if (command->session.process.id == id)
            return &command->session;
    }
    return NULL;
}
