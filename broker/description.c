#include "broker/description.h"

#include <signal.h>
#include <sodium.h>
#include <string.h>

#include "broker/frame.h"
#include "policy/endpoint.h"
#include "policy/gate.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames hold structs as they lie");

#define NOTHING ((struct span){0})

static bool put_named(struct buffer *out, enum frame_type type, struct span head, const char *text,
                      struct error *error)
{
    static const char *const nouns[] = {
        [FRAME_ARGUMENT] = "an argument",
        [FRAME_ENVIRONMENT] = "an environment variable",
        [FRAME_WORKDIR] = "the working folder's path",
        [FRAME_PAYLOAD] = "a payload's path",
        [FRAME_FOLDER] = "a granted folder's path",
    };
    struct span tail = span_of_string(text);
    size_t limit = FRAME_MAX_BODY - head.length;
    if (tail.length > limit)
        return fail(error, ERROR_USAGE, "%s has %zu bytes; shorten it to %zu", nouns[type],
                    tail.length, limit);
    frame_put(out, type, head, tail);
    return true;
}

static void put_terminal(struct buffer *out, const struct frame_window *window)
{
    if (window)
        frame_put(out, FRAME_TERMINAL, span_of(window, sizeof *window), NOTHING);
}

bool description_put_command(struct buffer *out, const struct launch_description *launch,
                             struct error *error)
{
    for (size_t i = 0; i < launch->argument_count; i++) {
        if (!put_named(out, FRAME_ARGUMENT, NOTHING, launch->arguments[i], error))
            return false;
    }
    for (size_t i = 0; i < launch->environment_count; i++) {
        if (!put_named(out, FRAME_ENVIRONMENT, NOTHING, launch->environment[i], error))
            return false;
    }
    put_terminal(out, launch->terminal);
    if (launch->user)
        frame_put(out, FRAME_USER, NOTHING, span_of_string(launch->user));
    return !launch->workdir || put_named(out, FRAME_WORKDIR, NOTHING, launch->workdir, error);
}

static bool put_root(struct buffer *out, const struct launch_description *launch,
                     struct error *error)
{
    for (size_t i = 0; i < launch->layer_count; i++)
        frame_put(out, FRAME_LAYER, span_of(&launch->layers[i], sizeof *launch->layers), NOTHING);
    for (size_t i = 0; i < launch->payload_count; i++) {
        const struct launch_payload *payload = &launch->payloads[i];
        struct span extent = span_of(&payload->extent, sizeof payload->extent);
        if (!put_named(out, FRAME_PAYLOAD, extent, payload->path, error))
            return false;
    }
    return true;
}

static bool put_folders(struct buffer *out, const struct broker_options *options,
                        struct error *error)
{
    for (size_t i = 0; i < options->folder_count; i++) {
        const struct granted_folder *folder = &options->folders[i];
        struct frame_folder head = {.flags = folder->writable ? FRAME_FOLDER_WRITABLE : 0};
        if (!put_named(out, FRAME_FOLDER, span_of(&head, sizeof head), folder->guest_path, error))
            return false;
    }
    return true;
}

static bool to_loopback(const struct endpoint *scope, struct frame_loopback *loopback)
{
    const struct ip_address *ip = &scope->literal;
    struct in6_addr host = {.s6_addr = {[10] = 0xff, 0xff}};
    size_t size = ip->family == AF_INET ? sizeof(struct in_addr) : sizeof host;
    memcpy(host.s6_addr + sizeof host - size, ip->bytes, size);
    memcpy(loopback->address, &host, sizeof host);
    loopback->port = scope->port;
    return ip->family == AF_INET ? ip->bytes[0] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&host);
}

bool description_loopback(const char *network_scope, struct frame_loopback *loopback)
{
    struct endpoint scope;
    struct error error;
    return endpoint_parse_scope(span_of_string(network_scope), &scope, &error) &&
           to_loopback(&scope, loopback);
}

static void put_loopbacks(struct buffer *out, const struct grants *grants)
{
    for (size_t i = 0; i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        struct frame_loopback loopback;
        if (grant->class == CLASS_NETWORK && description_loopback(grant->scope, &loopback))
            frame_put(out, FRAME_LOOPBACK, span_of(&loopback, sizeof loopback), NOTHING);
    }
}

bool description_put(struct buffer *out, const struct broker_options *options, struct error *error)
{
    const struct launch_description *launch = &options->launch;
    if (launch->wake) {
        frame_put(out, FRAME_WAKE, span_of(launch->wake, sizeof *launch->wake), NOTHING);
        put_terminal(out, launch->terminal);
    } else if (!description_put_command(out, launch, error) || !put_root(out, launch, error)) {
        return false;
    }
    if (!put_folders(out, options, error))
        return false;
    put_loopbacks(out, options->gate->grants);
    uint8_t seed[FRAME_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    frame_put(out, FRAME_SEED, span_of(seed, sizeof seed), NOTHING);
    frame_put(out, FRAME_START, NOTHING, NOTHING);
    if (launch->wake)
        frame_put(out, FRAME_SIGNAL, span_of(&(uint32_t){SIGCONT}, sizeof(uint32_t)), NOTHING);
    return true;
}
