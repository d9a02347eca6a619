#include "tests/broker/exec_client.h"

#include <errno.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "broker/process/jailer.h"
#include "support/home.h"

struct exec_answer answer;
static struct buffer result_text;
static cJSON *config;

static void forget_answer(void)
{
    buffer_release(&answer.output);
    buffer_release(&answer.errors);
    json_release(&answer.result);
    buffer_release(&result_text);
}

int exec_setup(void **state)
{
    int status = stage_setup(state);
    setenv("RVM_HOME", harness_path("%s/home", stage.scratch), true);
    stage.settings.config = config = json_new_object();
    stage.settings.config_path = "run.json";
    json_add_object(config, "commands");
    return status;
}

int exec_teardown(void **state)
{
    int status = stage_teardown(state);
    forget_answer();
    json_release(&config);
    return status;
}

void grant_command(const char *name, const char *members, ...)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 1) {
        print_message("skipped: this kernel has no Landlock\n");
        skip();
    }
    va_list arguments;
    va_start(arguments, members);
    AUTO_FREE char *inner = string_format_list(members, arguments);
    va_end(arguments);
    AUTO_FREE char *text = string_format("{%s}", inner);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    struct error error;
    cJSON *entry = json_parse(span_of_string(text), &error);
    assert_ok(entry, &error);
    json_add(config->child, name, entry);
    assert_ok(grants_add(&stage.grants, harness_path("process=%s", name), &error), &error);
}

void grant_probe(const char *members)
{
    struct error error;
    AUTO_FREE char *path = home_companion("jail_probe", &error);
    grant_command("probe", "'path': '%s'%s", path, members);
}

void assert_launch_refused(const char *part)
{
    struct error error;
    assert_false(stage_try_start(&error));
    assert_contains(error.text, part);
    exec_teardown(NULL);
    exec_setup(NULL);
}

int exec_open(const char *name)
{
    forget_answer();
    int socket = stage_connect();
    assert_int_equal(stage_request(socket, CHANNEL_PROCESS, name), 0);
    return socket;
}

void exec_send(int socket, uint32_t type, struct span body)
{
    struct frame_header header = {type, (uint32_t)body.length};
    stage_send(socket, span_of(&header, sizeof header));
    stage_send(socket, body);
}

void exec_send_text(int socket, uint32_t type, const char *text)
{
    exec_send(socket, type, span_of_string(text));
}

void exec_send_words(int socket, const char *text)
{
    struct reader words = reader_of(span_of_string(text));
    while (!reader_done(&words))
        exec_send(socket, PROCESS_ARGUMENT, reader_until(&words, ' '));
}

void exec_start(int socket, uint32_t flags)
{
    exec_send(socket, PROCESS_RUN, span_of(&flags, sizeof flags));
}

static void await_turn(void)
{
    struct error error;
    assert_false(stage.ended);
    assert_ok(loop_turn(&stage.loop, &error), &error);
}

/* Unlike stage_receive, this waits for other processes. */
static void receive(int socket, size_t length, struct buffer *out)
{
    while (length > 0) {
        ssize_t count = recv(socket, buffer_reserve(out, length), length, MSG_DONTWAIT);
        if (count > 0) {
            buffer_commit(out, (size_t)count);
            length -= (size_t)count;
        } else {
            assert_true(count < 0 && errno == EAGAIN);
            await_turn();
        }
    }
}

uint32_t exec_receive(int socket)
{
    AUTO_BUFFER struct buffer bytes = {0};
    receive(socket, sizeof(struct frame_header), &bytes);
    struct reader header = reader_of(buffer_span(&bytes));
    uint32_t type = reader_u32(&header);
    uint32_t length = reader_u32(&header);
    assert_in_range(type, PROCESS_STDOUT, PROCESS_END);
    assert_in_range(length, 1, FRAME_MAX_BODY);
    buffer_truncate(&bytes, 0);
    struct buffer *bodies[] = {&answer.output, &answer.errors, &result_text, &bytes};
    receive(socket, length, bodies[type - PROCESS_STDOUT]);
    struct reader end = reader_of(buffer_span(&bytes));
    reader_copy(&end, &answer.end, sizeof answer.end);
    return type;
}

const char *exec_finish(int socket)
{
    while (exec_receive(socket) != PROCESS_END) {
    }
    stage_hang_up(socket);
    struct error error;
    answer.result = json_parse(buffer_span(&result_text), &error);
    assert_ok(answer.result, &error);
    return json_get_string(answer.result, "status");
}

static const char *run_from_work(int socket)
{
    exec_send_text(socket, PROCESS_CURRENT_FOLDER, "/w");
    exec_start(socket, 0);
    return exec_finish(socket);
}

const char *exec_script(const char *script)
{
    int socket = exec_open("sh");
    exec_send_words(socket, "-c");
    exec_send_text(socket, PROCESS_ARGUMENT, script);
    return run_from_work(socket);
}

const char *exec_probe(const char *words, ...)
{
    va_list arguments;
    va_start(arguments, words);
    AUTO_FREE char *text = string_format_list(words, arguments);
    va_end(arguments);
    int socket = exec_open("probe");
    exec_send_words(socket, text);
    assert_string_equal(run_from_work(socket), "ok");
    return buffer_string(&answer.output);
}

void exec_await_children(void)
{
    while (stage.services.jailer->child_count > 0)
        await_turn();
}
