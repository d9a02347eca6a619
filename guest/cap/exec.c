/* rvm-cap exec: runs a granted host command. See guest/abi/process.h. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest/abi/process.h"
#include "guest/cap/cap.h"

#define EXIT_TIMED_OUT 124
#define EXIT_SIGNAL_BASE 128
#define DECIMAL 10

struct options {
    bool json;
    bool sends_input;
    const char *folder;
    uint64_t timeout; /* in milliseconds, or 0 */
    const char *variables[PROCESS_MAX_VARIABLES];
    size_t variable_count;
};

static uint64_t parse_timeout(const char *text)
{
    static const struct {
        const char *name;
        uint64_t milliseconds;
    } units[] = {{"ms", 1}, {"", 1000}, {"s", 1000}, {"m", 60000}, {"h", 3600000}};
    uint64_t number = 0;
    const char *unit = text;
    for (; *unit >= '0' && *unit <= '9' && number < UINT32_MAX; unit++)
        number = number * DECIMAL + (uint64_t)(*unit - '0');
    for (size_t i = 0; number > 0 && i < sizeof units / sizeof *units; i++) {
        if (strcmp(unit, units[i].name) == 0)
            return number * units[i].milliseconds;
    }
    cap_fail("'%s' is not a timeout; give a whole number, as in 500ms, 30s, 5m or 1h", text);
}

/* If the next argument is this option, as `NAME VALUE` or `NAME=VALUE`, takes it. */
static const char *take_value(char ***next, const char *name)
{
    const char *argument = **next;
    size_t length = strlen(name);
    if (strncmp(argument, name, length) != 0 || (argument[length] && argument[length] != '='))
        return NULL;
    const char *value = argument[length] ? argument + length + 1 : *++*next;
    if (!value)
        cap_fail_usage();
    return value;
}

static void take_option(struct options *options, char ***next)
{
    if (strcmp(**next, "--json") == 0) {
        options->json = true;
        return;
    }
    if (strcmp(**next, "-i") == 0) {
        options->sends_input = true;
        return;
    }
    const char *folder = take_value(next, "--cwd");
    const char *timeout = folder ? NULL : take_value(next, "--timeout");
    const char *variable = folder || timeout ? NULL : take_value(next, "--env");
    if (folder)
        options->folder = folder;
    else if (timeout)
        options->timeout = parse_timeout(timeout);
    else if (!variable)
        cap_fail_usage();
    else if (options->variable_count == PROCESS_MAX_VARIABLES)
        cap_fail("there are more than %d variables", PROCESS_MAX_VARIABLES);
    else
        options->variables[options->variable_count++] = variable;
}

/* Returns the command's name and its arguments. */
static char **take_options(struct options *options, char **next)
{
    for (; *next && **next == '-' && strcmp(*next, "--") != 0; next++)
        take_option(options, &next);
    if (*next && strcmp(*next, "--") == 0)
        next++;
    if (!*next)
        cap_fail_usage();
    return next;
}

static void send_text(int channel, enum process_frame type, const char *text)
{
    cap_send_frame(channel, type, text, strlen(text));
}

/* Links are followed here, as for every other path. What is not there, the host refuses. */
static void send_folder(int channel, const char *folder)
{
    char path[PATH_MAX];
    if (folder)
        send_text(channel, PROCESS_FOLDER, realpath(folder, path) ? path : folder);
    else if (getcwd(path, sizeof path))
        send_text(channel, PROCESS_CURRENT_FOLDER, path);
}

static void send_input(int channel, struct cap_frame *frame)
{
    for (;;) {
        size_t count = fread(frame->body, 1, FRAME_MAX_BODY, stdin);
        if (ferror(stdin))
            cap_fail("cannot read standard input: %s", strerror(errno));
        if (count == 0)
            return;
        cap_send_frame(channel, PROCESS_INPUT, frame->body, count);
    }
}

static int finish(const struct cap_frame *frame, const char *name, bool is_quiet)
{
    struct process_end end;
    if (frame->length < sizeof end)
        cap_fail("the host's last frame is too short");
    memcpy(&end, frame->body, sizeof end);
    if (frame->length > sizeof end && !is_quiet)
        fprintf(stderr, "rvm-cap: %s: %s\n", name, frame->body + sizeof end);
    switch (end.status) {
    case PROCESS_OK:
    case PROCESS_EXIT_NONZERO:
        return end.exit_code < 0 ? EXIT_SIGNAL_BASE - end.exit_code : end.exit_code;
    case PROCESS_DENIED:
        return CAP_EXIT_REFUSED;
    case PROCESS_TIMED_OUT:
        return EXIT_TIMED_OUT;
    default:
        return CAP_EXIT_FAILED;
    }
}

int verb_exec(int count, char **arguments)
{
    (void)count;
    static struct cap_frame frame;
    struct options options = {0};
    char **command = take_options(&options, arguments + 1);
    int channel = cap_open(CHANNEL_PROCESS, command[0]);
    for (char **argument = command + 1; *argument; argument++)
        send_text(channel, PROCESS_ARGUMENT, *argument);
    for (size_t i = 0; i < options.variable_count; i++)
        send_text(channel, PROCESS_VARIABLE, options.variables[i]);
    send_folder(channel, options.folder);
    if (options.timeout)
        cap_send_frame(channel, PROCESS_TIMEOUT, &options.timeout, sizeof options.timeout);
    if (options.sends_input)
        send_input(channel, &frame);
    uint32_t flags = options.json ? PROCESS_RUN_COLLECT : 0;
    cap_send_frame(channel, PROCESS_RUN, &flags, sizeof flags);

    while (cap_receive_frame(channel, &frame)) {
        if (frame.type == PROCESS_END)
            return finish(&frame, command[0], options.json);
        if (frame.type == PROCESS_STDOUT || (frame.type == PROCESS_RESULT && options.json))
            cap_write(STDOUT_FILENO, frame.body, frame.length);
        else if (frame.type == PROCESS_STDERR)
            cap_write(STDERR_FILENO, frame.body, frame.length);
    }
    cap_fail("%s: the host closed the connection before the command ended", command[0]);
}
