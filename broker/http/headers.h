/*
 * Header lines, "Name: value\r\n" each, and which of them may cross between a guest and a server.
 */
#pragma once

#include "support/buffer.h"

struct header {
    struct span name;
    struct span value; /* without the spaces around it */
};

/* Takes the next line. False at the end, or at a malformed line, which is left in the reader. */
MUST_CHECK bool header_take(struct reader *lines, struct header *header);
void header_put(struct buffer *out, const struct header *header);

/*
 * The first value under this name that is not empty, if there is one. A server joins repeated lines
 * (RFC 9110, section 5.3), so an empty one must not hide the next.
 */
struct span header_find(struct span lines, const char *name);

bool header_is_token(struct span text);

/* In any case. An underscore counts as a hyphen, since servers in CGI's line mix them up. */
bool header_name_is(struct span name, const char *expected);

/* `lines` is the whole head, whose Connection may name further headers that stop here. */
bool header_may_go_out(struct span name, struct span lines);
bool header_may_come_in(struct span name, struct span lines);
