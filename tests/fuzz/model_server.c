#include "tests/fuzz/model_server.h"

#include <sys/socket.h>

#include "broker/http/headers.h"
#include "broker/http/server.h"
#include "broker/http/wire.h"
#include "tests/fuzz/closed_stage.h"

#define ORIGIN "http://mock.test:80"

static cJSON *config;
static const char secret[] = "0f9e8d7c6b5a49382716f5e4d3c2b1a0";
static int stream = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
bool __wrap_client_program_open(void)
{
    return true;
}

int __wrap_client_program_order(void)
{
    int ends[2];
    INVARIANT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    fd_release(&stream);
    stream = ends[0];
    return ends[1];
}

/* It would wait for the script, which runs on the same thread. */
void __wrap_transfer_halt(struct transfer **transfer)
{
    transfer_cancel(transfer);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void model_server_prepare(void)
{
    const char *path = harness_path("%s/secret", stage.scratch);
    harness_write(path, secret);
    config = json_new_object();
    cJSON *model = json_add_object(json_add_object(config, "models"), "m");
    json_add_string(model, "url", ORIGIN);
    json_add_string(model, "secret_file", path);
}

void model_server_grant(void)
{
    struct error error;
    stage.settings.config = config;
    stage.settings.config_path = "config.json";
    FUZZ_OK(grants_add(&stage.grants, "model=m", &error), &error);
}

void model_server_close(void)
{
    fd_release(&stream);
}

static void check_request(void)
{
    static uint8_t bytes[64 * KIB];
    ssize_t count = recv(stream, bytes, sizeof bytes, 0);
    for (struct reader frames = reader_of(span_of(bytes, count < 0 ? 0 : count));;) {
        uint32_t type = reader_u32(&frames);
        struct reader body = reader_of(reader_take(&frames, reader_u32(&frames)));
        if (frames.failed)
            return;
        INVARIANT(type != WIRE_URL || span_starts_with(body.rest, ORIGIN "/v1/"));
        for (struct header header; type == WIRE_HEADERS && header_take(&body, &header);)
            INVARIANT(!span_is(header.name, "authorization") && !span_is(header.name, "host"));
        INVARIANT(type != WIRE_HEADERS || reader_done(&body));
    }
}

void model_server_speak(struct reader *script)
{
    AUTO_BUFFER struct buffer frame = {0};
    uint32_t type = reader_u8(script);
    struct span body = script_bytes(script);
    buffer_put_u32(&frame, type);
    buffer_put_u32(&frame, 0);
    for (size_t i = 0; i < body.length; i++) {
        bool is_echo = body.data[i] == MODEL_SERVER_ECHO[0];
        buffer_put(&frame, is_echo ? span_of_string(secret) : span_of(&body.data[i], 1));
    }
    buffer_patch_u32(&frame, sizeof type, frame.length - sizeof(struct frame_header));
    if (stream < 0)
        return;
    check_request();
    if (type > WIRE_END)
        model_server_close();
    else
        send(stream, frame.data, frame.length, 0);
}

/* libFuzzer learns what memmem seeks, and a guest that sends it may have it quoted back. */
bool model_server_has_leaked(struct span heard, struct span input)
{
    const size_t size = strlen(secret);
    return memmem(heard.data, heard.length, secret, size) &&
           !memmem(input.data, input.length, secret, size / 4);
}
