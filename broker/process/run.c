#include "broker/process/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "broker/frame.h"
#include "broker/process/child.h"
#include "broker/process/result.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/pages.h"

#define READ_SIZE (64 * KIB)
/* Enough for the largest pipe. Only a command whose keeper was killed can still be writing. */
#define LAST_READS 32

struct output_pipe {
    struct watch watch;
    struct run *run;
    struct capture *capture;
    enum process_frame type;
};

struct run {
    struct connection *connection;
    struct exec_request exec;
    struct permit permit;
    struct result result;

    struct child *child; /* while it runs */
    struct output_pipe pipes[2];
    struct timer timeout;
    uint64_t started;

    /* Frames wait here, so that a guest that does not read stalls nothing. The caps bound it. */
    struct buffer outgoing;
    size_t sent;
    bool is_answered;
};

static void answer(struct run *run, const cJSON *refusal)
{
    result_put(&run->outgoing, &run->result, &run->exec, &run->permit, refusal);
    run->is_answered = true;
    connection_wake(run->connection);
}

static void set_status(struct run *run, enum process_status status, const char *reason,
                       const char *message)
{
    run->result.status = status;
    run->result.reason = reason;
    buffer_put_string(&run->result.message, message);
}

static void close_pipe(struct output_pipe *pipe)
{
    loop_unwatch(pipe->run->connection->broker->loop, &pipe->watch);
    fd_release(&pipe->watch.fd);
}

/*
 * What is past the cap is read all the same, so that the command can finish. False if
 * nothing was there.
 */
static bool read_pipe(struct output_pipe *pipe)
{
    struct run *run = pipe->run;
    uint8_t bytes[READ_SIZE];
    ssize_t count = TEMP_FAILURE_RETRY(read(pipe->watch.fd, bytes, sizeof bytes));
    if (count == 0 || (count < 0 && errno != EAGAIN))
        close_pipe(pipe);
    if (count <= 0)
        return false;
    struct capture *capture = pipe->capture;
    size_t room = run->exec.program->settings.max_output_bytes - capture->kept.length;
    struct span kept = span_of(bytes, size_min((size_t)count, room));
    capture->total += (size_t)count;
    buffer_put(&capture->kept, kept);
    if (kept.length > 0 && !run->exec.collects) {
        frame_put_stream(&run->outgoing, pipe->type, kept);
        connection_wake(run->connection);
    }
    return true;
}

static void on_output(struct watch *watch, uint32_t events)
{
    (void)events;
    read_pipe(CONTAINER_OF(watch, struct output_pipe, watch));
}

/* Lets go of the command, and writes its outcome. `ending` is NULL if it is still running. */
static void conclude(struct run *run, const struct child_ending *ending)
{
    struct broker *broker = run->connection->broker;
    child_release(&run->child);
    loop_disarm(broker->loop, &run->timeout);
    for (size_t i = 0; i < COUNT_OF(run->pipes); i++)
        close_pipe(&run->pipes[i]);
    run->result.duration = clock_monotonic() - run->started;

    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "status",
                    ending ? result_status_name(run->result.status) : "abandoned");
    if (ending)
        child_ending_describe(ending, details);
    result_describe_streams(&run->result, details);
    judge_outcome(broker, run->permit.seq, details);
}

static void take_ending(struct run *run, const struct child_ending *ending)
{
    bool has_timed_out = clock_monotonic() >= run->started + exec_request_timeout(&run->exec);
    if (ending->cause == CHILD_EXITED || ending->cause == CHILD_SIGNALLED) {
        run->result.exit_code = ending->cause == CHILD_EXITED ? ending->value : -ending->value;
        run->result.status = run->result.exit_code == 0 ? PROCESS_OK : PROCESS_EXIT_NONZERO;
    } else if (ending->cause == CHILD_REVOKED) {
        set_status(run, PROCESS_DENIED, "revoked",
                   "it was ended, because a capability that it ran on was revoked or has expired");
    } else if (ending->cause == CHILD_FAILED) {
        set_status(run, PROCESS_SPAWN_ERROR, "spawn_error", ending->error.text);
    } else if (has_timed_out) {
        set_status(run, PROCESS_TIMED_OUT, "timeout", "it timed out, and was ended");
    } else {
        set_status(run, PROCESS_SPAWN_ERROR, "spawn_error", "it was ended from the host");
    }
}

static void on_ended(void *owner, const struct child_ending *ending)
{
    struct run *run = owner;
    for (size_t i = 0; i < COUNT_OF(run->pipes); i++) {
        for (int left = LAST_READS; left > 0 && read_pipe(&run->pipes[i]); left--) {
        }
    }
    take_ending(run, ending);
    conclude(run, ending);
    answer(run, NULL);
}

static void on_timeout(struct timer *timer)
{
    child_stop(CONTAINER_OF(timer, struct run, timeout)->child);
}

/* A sealed file, so that the command reads just what was judged, whenever it likes. */
static int make_input(struct span bytes, struct error *error)
{
    const char *name = "the command's input";
    AUTO_FD int input = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (input >= 0 && !file_write_fd(input, name, bytes, error))
        return -1;
    if (input >= 0 && lseek(input, 0, SEEK_SET) == 0 && pages_seal(input))
        return fd_take(&input);
    error_set_errno(error, "cannot keep %s", name);
    return -1;
}

static bool start_child(struct run *run, struct error *error)
{
    AUTO_FD int input = make_input(buffer_span(&run->exec.input), error);
    if (input < 0)
        return false;
    AUTO_STRING_LIST struct string_list arguments = {0};
    exec_request_list_arguments(&run->exec, &arguments);
    struct child_options options = {
        .program = run->exec.program,
        .arguments = arguments,
        .capability = run->permit.capability,
        .ended = on_ended,
        .owner = run,
        .variables = run->permit.variables,
        .working_folder = run->permit.folder >= 0 ? run->permit.folder : 0,
        .input = input,
        .without_folders = run->connection->delegated != NULL,
    };
    struct broker *broker = run->connection->broker;
    struct child_pipes pipes;
    run->child = child_start(broker, &options, &pipes, error);
    if (!run->child)
        return false;
    run->pipes[0].watch.fd = pipes.output;
    run->pipes[1].watch.fd = pipes.errors;
    loop_arm(broker->loop, &run->timeout, run->started + exec_request_timeout(&run->exec));
    return loop_watch(broker->loop, &run->pipes[0].watch, EPOLLIN, error) &&
           loop_watch(broker->loop, &run->pipes[1].watch, EPOLLIN, error);
}

static void refuse(struct run *run)
{
    AUTO_JSON cJSON *refusal = json_new_object();
    judge_add_refusal(run->connection->broker, refusal);
    judge_put_refusal(run->connection->broker, &run->result.message);
    run->result.status = PROCESS_DENIED;
    answer(run, refusal);
}

/* False if it must be tried again. */
static bool try_to_run(struct run *run)
{
    struct program *program = run->exec.program;
    enum executable_state state =
        program ? executable_check(&program->executable) : EXECUTABLE_SAME;
    run->connection->unfinished = state == EXECUTABLE_PENDING;
    if (state == EXECUTABLE_PENDING)
        return false;
    int status = permit_ask(&run->permit, run->connection, &run->exec, state == EXECUTABLE_SAME);
    if (status == JUDGE_HELD)
        return false;
    run->started = clock_monotonic();
    struct child_ending failure = {.cause = CHILD_FAILED};
    if (status != 0)
        refuse(run);
    else if (!start_child(run, &failure.error))
        on_ended(run, &failure);
    return true;
}

static void reject(struct run *run, const char *problem)
{
    set_status(run, PROCESS_REQUEST_ERROR, "request_error", problem);
    answer(run, NULL);
}

/* A faulty request is heard to its end, so that the guest is reading when it is told. */
static size_t serve(struct connection *connection, struct span input)
{
    struct run *run = connection->state;
    if (run->child || run->is_answered)
        return input.length;
    struct frame frame;
    enum frame_state state = frame_read(input, &frame);
    if (state == FRAME_IS_PARTIAL)
        return 0;
    if (state == FRAME_IS_TOO_LONG) {
        reject(run, "a frame is too long");
        return input.length;
    }
    exec_request_take(&run->exec, frame.type, frame.body);
    if (frame.type == PROCESS_RUN && run->exec.problem)
        reject(run, run->exec.problem);
    else if (frame.type == PROCESS_RUN && !try_to_run(run))
        return 0;
    return frame.whole.length;
}

static void send_more(struct connection *connection)
{
    struct run *run = connection->state;
    struct reader waiting = reader_of(buffer_span(&run->outgoing));
    reader_take(&waiting, run->sent);
    struct span part = reader_take(&waiting, size_min(waiting.rest.length, FRAME_MAX_BODY));
    buffer_put(connection_output(connection), part);
    run->sent += part.length;
    if (!reader_done(&waiting)) {
        connection->unfinished = true;
        return;
    }
    buffer_truncate(&run->outgoing, 0);
    run->sent = 0;
    connection->closing = run->is_answered;
}

static void run_close(struct connection *connection)
{
    struct run *run = connection->state;
    if (run->child)
        conclude(run, NULL);
    buffer_release(&run->outgoing);
    result_release(&run->result);
    permit_release(&run->permit);
    exec_request_release(&run->exec);
    free(run);
}

const struct service run_service = {
    .input_limit = CONNECTION_MAX_MESSAGE,
    .serve = serve,
    .drained = send_more,
    .close = run_close,
};

void run_open(struct connection *connection, struct span name, struct program *program)
{
    struct run *run = memory_new(1, sizeof *run);
    struct watch unopened = {.fd = -1, .ready = on_output};
    *run = (struct run){
        .connection = connection,
        .permit.folder = -1,
        .pipes = {{unopened, run, &run->result.output, PROCESS_STDOUT},
                  {unopened, run, &run->result.errors, PROCESS_STDERR}},
        .timeout.expired = on_timeout,
    };
    exec_request_open(&run->exec, name, program);
    connection->service = &run_service;
    connection->state = run;
}
