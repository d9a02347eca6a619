#include "guest/micro/host/command.h"

#include "guest/micro/fs/fs.h"
#include "guest/micro/host/stdio.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/process/exit.h"
#include "guest/micro/process/invocation.h"

/* Of struct session, from the end of its description until the host closes it. */
static struct list sessions;

/* False if the operator has given up meanwhile. */
static bool receive_description(struct session *session, struct invocation *invocation, int *fault)
{
    AUTO(frame_release) struct frame frame = {0};
    while (session_receive(session, &frame)) {
        if (frame.type == FRAME_START)
            return true;
        *fault = *fault ?: invocation_add(invocation, &frame);
    }
    return false;
}

static void report_failure(struct session *session, enum exit_cause cause, int result)
{
    /* The end of one that was killed on the way is reported as that. */
    if (!current->doomed)
        session_report_exit(session, (struct frame_exit){cause, (uint32_t)-result});
}

static bool execute(struct session *session)
{
    AUTO(invocation_release) struct invocation invocation = {0};
    int result = 0;
    bool is_wanted = receive_description(session, &invocation, &result);
    list_append(&sessions, &session->link);
    if (!is_wanted)
        return false;
    session_change_folders();
    int entered = fs_change_folder(invocation.workdir ?: "/");
    if (entered < 0) {
        report_failure(session, EXIT_CAUSE_BAD_ROOT, entered);
        return false;
    }
    stdio_install(session);
    result = result ?: invocation_execute(&invocation);
    if (result < 0)
        report_failure(session, EXIT_CAUSE_NOT_STARTED, result);
    return result == 0;
}

static void run_command(void)
{
    struct session *session = session_open_command(current->process->command);
    if (!session)
        exit_task();
    session->process = current->process;
    if (!execute(session))
        exit_task();
    cpu_return_to_agent();
}

void command_start(uint32_t number)
{
    struct process *process = process_first(run_command);
    process->command = number;
    /* Others may look at it, or kill it, before it has a program of its own. */
    process->space = space_new();
    process->program = file_hold(entry_process->program);
}

static void hang_up(struct session *session)
{
    list_for_each (process, &all_processes, struct process, link) {
        if (session->process && process->group == session->process->id) {
            signal_from_kernel(process, SIGHUP);
            signal_from_kernel(process, SIGCONT);
        }
    }
    list_remove(&sessions, &session->link);
    session_close(session);
    session_drop(session);
}

void commands_poll(void)
{
    list_for_each (session, &sessions, struct session, link) {
        AUTO(frame_release) struct frame frame = {0};
        while (vsock_unread(session->connection) && session_receive(session, &frame)) {
        }
        if (vsock_has_ended(session->connection))
            hang_up(session);
    }
}

void command_end(const struct process *process, struct frame_exit exit)
{
    list_for_each (session, &sessions, struct session, link) {
        if (session->process == process)
            session_report_exit(session, exit);
    }
}
