#include "broker/process/exec_request.h"

#include <stdlib.h>

#include "broker/process/variables.h"
#include "support/clock.h"
#include "support/number.h"

void exec_request_open(struct exec_request *exec, struct span name, struct program *program)
{
    *exec = (struct exec_request){.program = program, .variables = json_new_object()};
    buffer_put(&exec->name, name);
}

void exec_request_release(struct exec_request *exec)
{
    buffer_release(&exec->name);
    buffer_release(&exec->arguments);
    json_release(&exec->variables);
    memory_release(&exec->folder);
    buffer_release(&exec->input);
}

/* Each of these returns the problem, or NULL. */

static const char *take_argument(struct exec_request *exec, struct span text)
{
    if (exec->argument_count == PROCESS_MAX_ARGUMENTS)
        return "there are more than " NUMBER_TEXT(
            PROCESS_MAX_ARGUMENTS) " arguments; pass them in a file or on standard input";
    exec->argument_count++;
    buffer_put(&exec->arguments, text);
    buffer_put_u8(&exec->arguments, 0);
    return NULL;
}

static const char *take_variable(struct exec_request *exec, char *assignment)
{
    char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return "a variable must be NAME=VALUE";
    if (exec->variable_count++ == PROCESS_MAX_VARIABLES)
        return "there are more than " NUMBER_TEXT(PROCESS_MAX_VARIABLES) " variables";
    *equals = '\0';
    variables_set(exec->variables, assignment, equals + 1);
    return NULL;
}

static const char *take_text(struct exec_request *exec, uint32_t type, struct span body)
{
    AUTO_FREE char *text = span_to_string(body);
    if (!text)
        return "an argument, a variable or the folder holds a NUL";
    exec->text_bytes += body.length;
    if (exec->text_bytes > PROCESS_MAX_TEXT)
        return "the arguments have more than " NUMBER_TEXT(
            PROCESS_MAX_TEXT) " bytes; pass them in a file or on standard input";
    if (type == PROCESS_ARGUMENT)
        return take_argument(exec, body);
    if (type == PROCESS_VARIABLE)
        return take_variable(exec, text);
    if (exec->folder)
        return "there are two working folders";
    exec->folder = TAKE(text);
    exec->may_pass_over_folder = type == PROCESS_CURRENT_FOLDER;
    return NULL;
}

static const char *take_timeout(struct exec_request *exec, struct reader body)
{
    uint64_t milliseconds = reader_u64(&body);
    if (!reader_done(&body) || milliseconds == 0)
        return "a timeout must be a positive number of milliseconds, in 8 bytes";
    if (__builtin_mul_overflow(milliseconds, MILLISECOND, &exec->timeout))
        exec->timeout = UINT64_MAX;
    return NULL;
}

static const char *take_input(struct exec_request *exec, struct span bytes)
{
    if (!exec->program)
        return NULL;
    if (exec->input.length + bytes.length > exec->program->settings.max_input_bytes)
        return "the input is longer than the command's max_input_bytes; pass it in a file";
    buffer_put(&exec->input, bytes);
    return NULL;
}

static const char *take_flags(struct exec_request *exec, struct reader body)
{
    uint32_t flags = reader_u32(&body);
    exec->collects = flags & PROCESS_RUN_COLLECT;
    return reader_done(&body) && flags <= PROCESS_RUN_COLLECT ? NULL : "a flag is unknown";
}

static const char *take(struct exec_request *exec, uint32_t type, struct span body)
{
    switch (type) {
    case PROCESS_ARGUMENT:
    case PROCESS_VARIABLE:
    case PROCESS_FOLDER:
    case PROCESS_CURRENT_FOLDER:
        return take_text(exec, type, body);
    case PROCESS_TIMEOUT:
        return take_timeout(exec, reader_of(body));
    case PROCESS_INPUT:
        return take_input(exec, body);
    case PROCESS_RUN:
        return take_flags(exec, reader_of(body));
    default:
        return "a frame's type is unknown";
    }
}

void exec_request_take(struct exec_request *exec, uint32_t type, struct span body)
{
    const char *problem = take(exec, type, body);
    if (!exec->problem)
        exec->problem = problem;
}

void exec_request_list_arguments(struct exec_request *exec, struct string_list *list)
{
    string_list_add(list, buffer_string(&exec->name));
    struct reader rest = reader_of(buffer_span(&exec->arguments));
    while (!reader_done(&rest))
        string_list_add(list, (const char *)reader_until(&rest, 0).data);
}

uint64_t exec_request_timeout(const struct exec_request *exec)
{
    uint64_t longest = exec->program->settings.timeout;
    return exec->timeout && exec->timeout < longest ? exec->timeout : longest;
}
