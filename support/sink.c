#include "support/sink.h"

static bool append(void *owner, struct span piece, struct error *error)
{
    (void)error;
    buffer_put(owner, piece);
    return true;
}

struct sink sink_of_buffer(struct buffer *buffer)
{
    return (struct sink){append, buffer};
}
