/* A first pass over JSON from an agent or a server, before json_parse gives it memory. */
#pragma once

#include "support/buffer.h"

/*
 * Returns a bound on the number of values. Conversations quote binary files and cut text short,
 * which gives \u0000 and lone surrogates, and json_parse refuses both. If `whole` has any, `mended`
 * becomes a copy with U+FFFD in their places; else it stays empty.
 */
size_t json_survey(struct span whole, struct buffer *mended);
