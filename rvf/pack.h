/* Packs the host's files as a bound container: all that `rvm create` does between its I/O. */
#pragma once

#include "rvf/gather.h"
#include "rvf/manifest.h"
#include "rvf/writer.h"

struct oci_image;

/* Each part is optional. The root layer is made of the first four, in this order. */
struct recipe {
    const struct oci_image *image;
    const char *root;
    struct string_list additions; /* HOST_PATH:GUEST_PATH */
    struct string_list programs;
    const char *from;          /* a folder whose files become payloads */
    const struct span *policy; /* the publisher's, as it was saved */
    const char *kernel;        /* a file to boot in place of the Linux guest's kernel */
    const char *state;         /* a folder that each persistent state starts as */
    const cJSON *about;        /* see manifest_put */
    struct exclusions exclusions;
};

/*
 * Fills a fresh `writer`. `manifest` comes with its names, classes and run spec, and its payloads
 * are left empty.
 */
MUST_CHECK bool pack(struct writer *writer, struct manifest *manifest, const struct recipe *recipe,
                     struct error *error);
