/* Choosing one image among those that an OCI index, or an older `docker save` archive, lists. */
#pragma once

#include "support/json.h"

#define OCI_OS "linux"
#define OCI_ARCHITECTURE "amd64"

bool choose_is_index(const cJSON *descriptor);

/*
 * Each returns a member of its list. `tag` is a name or a digest; if it is NULL, the list must hold
 * only one image for our platform.
 */
const cJSON *choose_descriptor(const cJSON *manifests, const char *tag, struct error *error);
const cJSON *choose_saved(const cJSON *images, const char *tag, struct error *error);

/* Beneath the top, an index lists one image for several platforms, so the first that suits wins. */
const cJSON *choose_platform(const cJSON *manifests, struct error *error);
