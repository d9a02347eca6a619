/* What an agent is made of, as a CycloneDX 1.6 bill of materials. */
#pragma once

#include "rvf/container.h"

/*
 * Lists each payload, each file of a root layer, and the Debian packages that a root says it has.
 * `base` may be NULL, and then only its identity is listed. The same input gives the same bytes.
 */
MUST_CHECK bool inventory_put(struct buffer *out, const struct container *agent,
                              const struct container *base, struct error *error);
