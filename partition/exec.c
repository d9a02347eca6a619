#include "partition/exec.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "broker/exec.h"
#include "broker/judge.h"
#include "partition/console.h"
#include "partition/partition.h"
#include "rvf/user.h"

/* The longest frame that a caller may send. */
#define MAX_FRAME_BODY sizeof(struct frame_window)

struct command {
    struct exec exec;
    struct partition *partition;
    struct watch caller;
    bool caller_has_gone;
    char *program;
    char *workdir;
};

/* A request, understood. It borrows from the packet. */
struct order {
    struct string_list arguments;
    struct span argument_bytes;
    struct string_list variables;
    struct environment environment;
    struct frame_window window;
    struct launch_description launch;
};

static void order_release(struct order *order)
{
    string_list_release(&order->arguments);
    string_list_release(&order->variables);
    environment_release(&order->environment);
}

static bool read_strings(struct order *order, const struct packet *packet)
{
    uint64_t count;
    struct span body = buffer_span(&packet->body);
    if (!json_get_u64(packet->head, "arguments", &count) || count == 0 || body.length == 0 ||
        body.data[body.length - 1] != '\0')
        return false;
    for (struct reader strings = reader_of(body); !reader_done(&strings);) {
        const char *string = (const char *)reader_until(&strings, '\0').data;
        if (order->arguments.count < count) {
            string_list_add(&order->arguments, string);
            order->argument_bytes = span_of(body.data, body.length - strings.rest.length);
        } else if (strchr(string, '=')) {
            string_list_add(&order->variables, string);
        }
    }
    return order->arguments.count == count;
}

static bool read_window(struct order *order, const cJSON *window)
{
    uint64_t rows;
    uint64_t columns;
    if (!json_get_u64(window, "rows", &rows) || !json_get_u64(window, "columns", &columns))
        return false;
    order->window = (struct frame_window){.rows = (uint16_t)rows, .columns = (uint16_t)columns};
    order->launch.terminal = &order->window;
    return true;
}

/* The agent's own, over what later grants offer, under the operator's. */
static void compose_environment(struct order *order, const struct plan *plan)
{
    const struct string_list *offered = &plan->services.needs.environment;
    for (size_t i = 0; i < offered->count; i++)
        environment_set(&order->environment, offered->items[i]);
    for (size_t i = 0; i < plan->environment.count; i++)
        environment_set(&order->environment, plan->environment.items[i]);
    for (size_t i = 0; i < order->variables.count; i++)
        environment_set(&order->environment, order->variables.items[i]);
    order->launch.environment = (const char *const *)order->environment.items;
    order->launch.environment_count = order->environment.count;
}

static bool choose_user(struct order *order, const struct plan *plan, const char *guest,
                        const char *wanted, struct error *error)
{
    order->launch.user = !wanted ? plan->user : user_is_root(wanted) ? NULL : wanted;
    return !order->launch.user || strcmp(guest, "linux") == 0 ||
           fail(error, ERROR_USAGE, "--user: the %s guest has only root; run it with --guest linux",
                guest);
}

static bool read_order(struct order *order, const struct partition *partition,
                       const struct packet *packet, struct error *error)
{
    const struct plan *plan = &partition->plan;
    const char *guest = plan_guest(plan, partition->options);
    const cJSON *window = json_get(packet->head, "window");
    if (!read_strings(order, packet) || (window && !read_window(order, window)) ||
        packet->fd_count <= EXEC_OUTLET)
        return fail(error, ERROR_USAGE, OPERATOR_MALFORMED);
    order->launch.arguments = order->arguments.items;
    order->launch.argument_count = order->arguments.count;
    order->launch.workdir = json_get_string(packet->head, "workdir") ?: plan->workdir;
    compose_environment(order, plan);
    return (!window || console_check_guest(guest, error)) &&
           choose_user(order, plan, guest, json_get_string(packet->head, "user"), error);
}

static bool record_start(const struct command *command, const struct order *order)
{
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "exec", command->exec.number);
    witness_add_name(details, "program", span_of_string(command->program));
    witness_add_salted(details, "arguments", order->argument_bytes);
    witness_add_name(details, "workdir", span_of_string(command->workdir));
    json_add_string(details, "user", order->launch.user ?: "root");
    json_add_bool(details, "terminal", order->launch.terminal != NULL);
    AUTO_BUFFER struct buffer variables = {0};
    for (size_t i = 0; i < order->variables.count; i++) {
        buffer_put_string(&variables, order->variables.items[i]);
        buffer_put_u8(&variables, '\0');
    }
    if (variables.length > 0)
        witness_add_salted(details, "environment", buffer_span(&variables));
    return judge_lifecycle(command->partition->broker, "exec_started", details);
}

static struct ending ending_without_exit(const struct command *command)
{
    const struct partition *partition = command->partition;
    if (command->caller_has_gone)
        return ending_of("signalled", "hung_up", EXIT_SIGNAL_BASE + SIGHUP, "its caller has gone");
    if (partition->broker->ended)
        return ending_of("signalled", "partition_ended", EXIT_SIGNAL_BASE + SIGKILL,
                         "%s ended, and the command with it", partition_name(partition));
    return ending_failed("protocol_violation", "the guest did not say how the command ended");
}

static struct ending ending_of_command(const struct command *command, struct frame_exit exit)
{
    struct ending ending =
        ending_from_guest(exit, command->program, command->partition->options->memory);
    const char *cause = strerror((int)exit.value);
    if (exit.cause == EXIT_CAUSE_NOT_STARTED)
        return ending_of(ending.status, ending.reason, ending.exit_code, "cannot execute %s: %s",
                         command->program, cause);
    if (exit.cause == EXIT_CAUSE_OUT_OF_MEMORY)
        return ending_of(ending.status, ending.reason, ending.exit_code,
                         "%s was killed: the partition ran out of memory", command->program);
    if (exit.cause == EXIT_CAUSE_BAD_ROOT)
        return ending_of("failed", "bad_workdir", EXIT_RVM_FAILED,
                         "cannot enter the working folder %s: %s", command->workdir, cause);
    return ending;
}

static void add_stream(cJSON *details, const char *name, const struct stream *stream)
{
    AUTO_FREE char *digest_member = string_format("%s_sha256", name);
    AUTO_FREE char *size_member = string_format("%s_bytes", name);
    struct digest digest = hasher_digest(&stream->hasher);
    json_add_string(details, digest_member, digest_hex(&digest).text);
    json_add_u64(details, size_member, stream->bytes);
}

static void on_ended(struct exec *exec, const struct frame_exit *exit)
{
    AUTO_FREE struct command *command = CONTAINER_OF(exec, struct command, exec);
    struct ending ending = exit ? ending_of_command(command, *exit) : ending_without_exit(command);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "exec", exec->number);
    json_add_string(details, "status", ending.status);
    json_add_string(details, "reason", ending.reason);
    json_add_integer(details, "exit_code", ending.exit_code);
    add_stream(details, "stdin", &exec->input.stream);
    add_stream(details, "stdout", &exec->output);
    add_stream(details, "stderr", &exec->errors);
    if (judge_lifecycle(exec->broker, "exec_ended", details)) {
        json_add_string(details, "message", ending.message);
        control_answer(command->caller.fd, details);
    }
    loop_unwatch(exec->broker->loop, &command->caller);
    fd_release(&command->caller.fd);
    free(command->program);
    free(command->workdir);
}

static void on_caller(struct watch *watch, uint32_t events)
{
    (void)events;
    struct command *command = CONTAINER_OF(watch, struct command, caller);
    AUTO_PACKET struct packet packet = {0};
    int status = packet_receive(watch->fd, &packet);
    uint64_t type;
    if (status == 0 && json_get_u64(packet.head, "frame", &type) &&
        (type == FRAME_SIGNAL || type == FRAME_RESIZE || type == FRAME_OUTPUT_CLOSED) &&
        packet.body.length <= MAX_FRAME_BODY) {
        exec_tell(&command->exec, (enum frame_type)type, buffer_span(&packet.body));
    } else if (status != EAGAIN) {
        command->caller_has_gone = true;
        exec_abandon(&command->exec);
    }
}

void answer_exec(struct partition *partition, struct control_request *request)
{
    struct packet *packet = &request->packet;
    AUTO(order_release) struct order order = {0};
    AUTO_FREE struct command *fresh = memory_new(1, sizeof *fresh);
    struct error error;
    if (!read_order(&order, partition, packet, &error) ||
        !exec_prepare(&fresh->exec, partition->broker, &order.launch, &packet->fds[EXEC_INPUT],
                      &packet->fds[EXEC_OUTLET], &error)) {
        operator_refuse(partition, request, &error);
        return;
    }
    struct command *command = TAKE(fresh);
    command->exec.ended = on_ended;
    command->partition = partition;
    command->caller = (struct watch){.fd = fd_take(&request->socket), .ready = on_caller};
    command->program = string_copy(order.arguments.items[0]);
    command->workdir = string_copy(order.launch.workdir);
    if (!loop_watch(&partition->loop, &command->caller, EPOLLIN, &error)) {
        broker_fail(partition->broker, &error);
    } else if (record_start(command, &order)) {
        exec_begin(&command->exec);
        control_agree(command->caller.fd);
    }
}
