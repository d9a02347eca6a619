/*
 * Merges an image's layers into a tree, in memory. The layers are read twice: first for their
 * names, then for the data of the files that remain. So what a later layer deletes is never held,
 * and an image that is too large is refused before any of it is.
 */
#pragma once

#include "rvf/gather.h"
#include "rvf/oci/oci.h"

/* The gatherer's tree is still empty. Its exclusions and its limit of size apply. */
MUST_CHECK bool merge_layers(struct gatherer *gatherer, const struct oci_image *image,
                             struct error *error);
