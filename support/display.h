/*
 * Someone else's output, on its way to a terminal. Text, tabs and newlines pass. A carriage return
 * ends the line, so that nothing is overwritten. All else that a terminal would act on is spelled
 * out, as by text_put_safe. JSON keeps its value.
 */
#pragma once

#include "support/buffer.h"

/* Starts as {0}. The result does not depend on how the output is cut into pieces. */
struct display {
    uint8_t begun[4]; /* a character whose last bytes are still to come */
    size_t begun_length;
    bool in_line;
    bool has_returned; /* a carriage return has ended the line, so the next newline need not */
};

void display_put(struct display *display, struct buffer *out, struct span piece);

/* Spells out a character that was never finished. */
void display_finish(struct display *display, struct buffer *out);
