/* Someone else's names, written so that Cedar or a shell reads back exactly those bytes. */
#pragma once

#include "support/buffer.h"

/* Both give one line that is inert on a terminal. */

/* A string literal. `text` is UTF-8, since Cedar can spell nothing else. */
void quote_for_cedar(struct buffer *out, struct span text);

/* One word, which holds no NUL. Unusual bytes need a shell that has $'...'. */
void quote_for_shell(struct buffer *out, struct span word);
