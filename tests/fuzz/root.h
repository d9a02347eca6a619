/* A root layer as the whole of a container, with no framing to get past. */
#pragma once

#include "rvf/container.h"

/* Borrows `layer`, and describes it in `payload`. The result is never released. */
static inline struct container root_as_container(struct span layer, struct payload *payload)
{
    *payload = (struct payload){PAYLOAD_ROOT, "root.erofs", .length = layer.length};
    return (struct container){
        .path = "the layer",
        .image.bytes = layer,
        .is_agent = true,
        .manifest = {.name = "agent",
                     .version = "1",
                     .publisher = "acme",
                     .payloads = payload,
                     .payload_count = 1,
                     .bound = true},
    };
}
