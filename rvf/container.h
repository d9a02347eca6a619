/*
 * A container in sealed memory. A launch calls container_load, then container_verify, then
 * base_load. Loading judges nothing, so that a launch that is refused can still name its artifact.
 */
#pragma once

#include "rvf/image.h"
#include "rvf/layout.h"
#include "rvf/manifest.h"

/* The line of a META segment that lists the declared classes, with commas between them. */
#define META_CAPABILITIES "rvf.capabilities="

/* Starts as {0}. */
struct container {
    char *path;         /* for messages only */
    struct image image; /* after container_load */

    /* After container_parse or container_verify. */
    struct layout layout;
    bool is_agent;            /* of the Forge dialect, with a manifest */
    struct manifest manifest; /* of another Forge file, only the classes */

    /* After verifying or auditing: the key whose signatures hold, if one was given or is named. */
    bool has_publisher;
    struct public_key publisher;
};

/* What the operator accepts. With neither keys nor an identity, the trust store decides. */
struct acceptance {
    const struct public_key *keys; /* one of these must have signed */
    size_t key_count;
    const struct digest *identity; /* these must be the bytes; or NULL */
};

#define AUTO_CONTAINER AUTO(container_release)
void container_release(struct container *container);

MUST_CHECK bool container_load(struct container *container, const char *path, struct error *error);

/* The same for a container that is not to run, in little memory: see image_map. */
MUST_CHECK bool container_map(struct container *container, const char *path, struct error *error);

/* Reads the framing of any dialect, and an agent's manifest. Checks no hash and no signature. */
MUST_CHECK bool container_parse(struct container *container, struct error *error);

/*
 * Parses a loaded container and decides whether it may run: it is an agent, every byte of it is
 * covered by an accepted signature or by the pinned identity, and all that was given holds.
 */
MUST_CHECK bool container_verify(struct container *container, const struct acceptance *acceptance,
                                 struct error *error);

/*
 * Parses a loaded container and checks that it is whole, asking nothing of the trust store. Checks
 * its signatures against `keys`, or with none against the key that its manifest names. `deep` adds
 * each segment's hash and each payload's digest.
 */
MUST_CHECK bool container_audit(struct container *container, const struct key_list *keys, bool deep,
                                struct error *error);

/* Its two halves, in order. */
MUST_CHECK bool container_check_whole(struct container *container, bool deep, struct error *error);
MUST_CHECK bool container_check_signatures(struct container *container, const struct key_list *keys,
                                           struct error *error);

/* A payload's bytes, such as those of manifest_payload(..., PAYLOAD_POLICY). */
struct span container_bytes(const struct container *container, const struct payload *payload);

/* As segment_check_hash, in little memory. */
MUST_CHECK bool container_check_segment(const struct container *container,
                                        const struct segment *segment, struct error *error);
