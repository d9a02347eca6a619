/* Reading one layer of an image, entry by entry. */
#pragma once

#include "rvf/oci/oci.h"

/* It may read the entry's data from `tar`. */
typedef bool layer_visitor(void *owner, struct archive *tar, struct archive_entry *entry,
                           struct error *error);

/*
 * Visits each entry in order. The layer's digest and diff_id are known to hold only at the end, so
 * after a failure all that was visited must be thrown away.
 */
MUST_CHECK bool layer_read(const struct oci_image *image, size_t index, layer_visitor *visit,
                           void *owner, struct error *error);
