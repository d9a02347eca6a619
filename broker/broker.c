#include "broker/broker.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "broker/exec.h"
#include "broker/files/files.h"
#include "broker/judge.h"
#include "broker/peers/peers.h"
#include "broker/process/jailer.h"
#include "broker/request.h"
#include "broker/state.h"

struct broker *broker_open(const struct broker_options *options, struct error *error)
{
    AUTO_BROKER struct broker *broker = memory_new(1, sizeof *broker);
    broker->loop = options->loop;
    broker->gate = options->gate;
    broker->witness = options->witness;
    broker->services = options->services;
    broker->approvals.options = options->approvals;
    broker->feed = options->feed;
    broker->events = options->events;
    broker->owner = options->owner;
    input_open(&broker->input, options->stdin_fd);
    broker->input.is_endless = options->stdin_is_endless;
    if (!session_open(&broker->session, options, error))
        return NULL;
    if (options->folder_count > 0) {
        broker->files = files_open(broker, options, error);
        if (!broker->files)
            return NULL;
    }
    return jailer_open(options, error) && services_start(broker, error) ? TAKE(broker) : NULL;
}

bool broker_adopt(struct broker *broker, int socket, struct error *error)
{
    return connection_open(broker, socket, &request_service, error);
}

void broker_signal(struct broker *broker, int signal_number)
{
    if (!broker->ended)
        session_send(&broker->session, FRAME_SIGNAL, (uint32_t)signal_number);
}

void broker_resize(struct broker *broker, struct frame_window window)
{
    if (!broker->ended)
        session_send_frame(&broker->session, FRAME_RESIZE, span_of(&window, sizeof window),
                           (struct span){0});
}

void broker_charge(struct broker *broker, enum quota quota, uint64_t amount)
{
    judge_charge(broker, quota, amount);
}

static void stop_listening(struct broker *broker)
{
    broker->ended = true;
    for (struct connection *each = broker->connections; each; each = each->next)
        loop_unwatch(broker->loop, &each->watch);
    loop_unwatch(broker->loop, &broker->input.stream.watch);
    loop_unwatch(broker->loop, &broker->session.output.stream.watch);
    loop_unwatch(broker->loop, &broker->session.errors.stream.watch);
}

void broker_stop(struct broker *broker, const struct broker_end *end)
{
    if (broker->ended)
        return;
    stop_listening(broker);
    if (broker->events.ended)
        broker->events.ended(broker->owner, end);
}

void broker_fail(struct broker *broker, const struct error *error)
{
    if (!broker->failed)
        broker->failure = *error;
    broker->failed = true;
    broker_stop(broker, &(struct broker_end){.cause = BROKER_END_FAILURE, .error = *error});
}

void broker_violation(struct broker *broker, const char *format, ...)
{
    struct broker_end end = {.cause = BROKER_END_VIOLATION, .error.kind = ERROR_INTERNAL};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end.error.text, sizeof end.error.text, format, arguments);
    va_end(arguments);
    error_prefix(&end.error, "the guest broke the channel's protocol");
    if (broker->serving && broker->serving->delegated)
        peers_expel(broker->serving, end.error.text);
    else
        broker_stop(broker, &end);
}

static void close_connections(struct broker *broker)
{
    stop_listening(broker);
    execs_stop(broker);
    while (broker->connections)
        connection_close(broker->connections);
    services_stop(broker);
}

static struct stream_summary summarise(const struct stream *stream)
{
    return (struct stream_summary){.sha256 = hasher_digest(&stream->hasher),
                                   .bytes = stream->bytes};
}

static struct stream_summary summarise_output(const struct output *output)
{
    struct stream_summary summary = summarise(&output->stream);
    summary.captured = buffer_span(&output->captured);
    summary.truncated =
        output->session->capture_limit > 0 && summary.bytes > summary.captured.length;
    return summary;
}

bool broker_finish(struct broker *broker, struct broker_summary *summary, struct error *error)
{
    /* An earlier failure has been reported, through `ended`. */
    broker->failed = false;
    close_connections(broker);
    *summary = (struct broker_summary){
        .input = summarise(&broker->input.stream),
        .output = summarise_output(&broker->session.output),
        .errors = summarise_output(&broker->session.errors),
        .refusals = broker->refusals,
    };
    if (broker->failed)
        *error = broker->failure;
    return !broker->failed;
}

void broker_release(struct broker **broker)
{
    struct broker *self = TAKE(*broker);
    if (!self)
        return;
    close_connections(self);
    files_release(&self->files);
    session_close(&self->session, self->loop);
    stream_close(&self->input.stream, self->loop);
    buffer_release(&self->spare_input);
    buffer_release(&self->spare_output);
    free(self);
}
