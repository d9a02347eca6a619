/* An image in an OCI layout or a `docker save` archive: its configuration and its layers. */
#pragma once

#include "rvf/manifest.h"
#include "rvf/oci/store.h"

struct oci_layer {
    struct oci_blob blob;
    struct digest diff_id; /* of the layer once it is decompressed */
};

/* Starts as OCI_IMAGE_EMPTY. */
struct oci_image {
    const char *reference;
    struct oci_store store;
    cJSON *config;
    struct oci_layer *layers; /* lowest first */
    size_t layer_count;
    char *workdir;
};

#define OCI_IMAGE_EMPTY \
    {                   \
        .store.fd = -1  \
    }
#define AUTO_OCI_IMAGE AUTO(oci_release)
void oci_release(struct oci_image *image);

/* `reference` is PATH or PATH:TAG, and is borrowed. Reads and verifies all but the layers. */
MUST_CHECK bool oci_open(struct oci_image *image, const char *reference, struct error *error);

/* Gives `run` what the image says and `run` does not. The strings stay the image's. */
MUST_CHECK bool oci_describe(struct oci_image *image, struct run_spec *run, struct error *error);
