/*
 * Reading one HTTP/1.1 request from a guest. None of its framing goes further: the server gets a
 * request that the host has written anew.
 */
#pragma once

#include <http_parser.h>

#include "support/buffer.h"

#define MESSAGE_MAX_HEAD (32 * KIB)
#define MESSAGE_MAX_HEADERS 128
#define MESSAGE_MAX_BODY (32 * MIB)

/* Starts as {0}. */
struct message {
    http_parser parser;
    const char *method; /* NULL until the head is read */
    struct buffer target;
    struct buffer headers; /* well-formed lines */
    struct buffer body;
    bool takes_chunks; /* it speaks HTTP/1.1 */
    bool keeps_alive;
    bool expects_continue;
    bool is_whole;
    const uint8_t *unchecked; /* in the input that is being parsed */
    uint8_t due;              /* the CR or LF that must come next in the framing, or 0 */

    /* If the request cannot be read, and so nothing after it: the status to answer, and why. */
    enum http_status fault;
    const char *problem;
};

/* Takes bytes, up to the end of the head or of the request, and returns how many. */
size_t message_read(struct message *message, struct span input);

#define AUTO_MESSAGE AUTO(message_release)
void message_release(struct message *message);
