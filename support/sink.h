/* Where bytes go, a piece at a time, when there may be too many to hold. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

struct sink {
    bool (*take)(void *owner, struct span piece, struct error *error);
    void *owner;
};

MUST_CHECK static inline bool sink_put(struct sink sink, struct span piece, struct error *error)
{
    return piece.length == 0 || sink.take(sink.owner, piece, error);
}
