/*
 * What the supervisor and rvm-http say to each other.
 *
 * The program's standard input is a sequenced-packet socket, at whose end it exits. Each packet
 * begins one transfer. It holds a zero byte and then the secret's header line, if there is one. It
 * carries a stream socket and, for a server on a Unix socket, an O_PATH descriptor of that.
 *
 * On the stream go frames (struct frame_header): the request's, then the reply's. Closing it
 * cancels the transfer. So does a half-close, which rvm-http answers by closing once it has reset
 * the server's connection.
 */
#pragma once

#include "guest/abi/channel.h"
#include "support/base.h"

#define WIRE_MAX_PACKET (16 * KIB)
#define WIRE_MAX_DESCRIPTORS 2
#define WIRE_MAX_REPLY_FRAME (64 * KIB)

enum wire_frame {
    /* The request: each at most once. */
    WIRE_URL,
    WIRE_METHOD,
    WIRE_HEADERS,
    WIRE_ADDRESS,           /* ::ADDRESS:, as curl's --connect-to takes it */
    WIRE_PROXY,             /* HOST:PORT */
    WIRE_PROXY_CREDENTIALS, /* for the scheme Basic */
    WIRE_CERTIFICATES,      /* PEM, in place of the system's */
    WIRE_CONTENT,           /* the body, and the request's end */

    /* The reply, in this order. */
    WIRE_CONNECTED, /* empty: from now on the server may have seen the request */
    WIRE_HEAD,      /* uint32_t status, then header lines */
    WIRE_BODY,
    WIRE_END, /* empty, or what went wrong */
};

#define WIRE_REQUEST_PARTS (WIRE_CONTENT + 1)
