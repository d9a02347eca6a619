/* What an agent is made of, as a CycloneDX 1.6 bill of materials. */
#pragma once

#include "rvf/container.h"

/* `base` may be NULL, and then only its identity is listed. The same input gives the same bytes. */
void inventory_put(struct buffer *out, const struct container *agent, const struct container *base);
