/*
 * A container's chain of custody: one signed receipt, a link, for each step from authoring to
 * launch.
 *
 * A link carries its signer's public key, so anyone can check that a chain is whole. That says
 * nothing of who the signers are. One who trusts a key knows that each link up to that key's last
 * stood as it does now when the key signed. A chain that was cut short is still whole: only a head
 * that is signed elsewhere (in provenance, a release or a launch receipt) shows the loss.
 */
#pragma once

#include "crypto/key.h"

#define RECEIPT_CUSTODY "rvm:custody"
#define CUSTODY_VERSION 1
#define CUSTODY_MAX_SIZE MIB

/* After a container's path. */
#define CUSTODY_SUFFIX ".receipts.jsonl"

/* A link's `role`: it was signed by the container's own signer, or by anyone else. */
#define CUSTODY_PUBLISHER "publisher"
#define CUSTODY_OPERATOR "operator"

/* Starts as {0}, an empty chain. */
struct custody {
    struct buffer text; /* the lines, each with its newline */
    struct custody_link {
        cJSON *payload;
        struct public_key signer;
        struct digest digest; /* of its line */
    } * links;
    size_t count;
    struct digest artifact;
};

#define AUTO_CUSTODY AUTO(custody_release)
void custody_release(struct custody *chain);

/*
 * Checks each link's signature, place and container, which is `artifact` unless that is NULL, and
 * adds it to `chain`. Errors are as in finding.h, and name the link, counting from 1 as lines do.
 */
MUST_CHECK bool custody_parse(struct custody *chain, struct span text,
                              const struct digest *artifact, struct error *error);

/* The same at the price of one signature, the last, however long the chain is. For a launch. */
MUST_CHECK bool custody_skim(struct custody *chain, struct span text, const struct digest *artifact,
                             struct error *error);

/* That only one of `keys` signed as the publisher. */
MUST_CHECK bool custody_check_publisher(const struct custody *chain, const struct key_list *keys,
                                        struct error *error);

/* How many links, from the first, are fixed by a link that one of `keys` signed. */
size_t custody_vouched(const struct custody *chain, const struct key_list *keys);

/* The head, {links, head}, for a signed document to hold. The chain is not empty. */
cJSON *custody_new_head(const struct custody *chain);

/* That the chain reaches such a head. More links may follow it only if it `may_go_on`. */
MUST_CHECK bool custody_check_head(const struct custody *chain, const cJSON *head, bool may_go_on,
                                   struct error *error);

/* Parses the chain that a run kept, and holds it against the payload of its launch receipt. */
MUST_CHECK bool custody_check_launched(struct custody *chain, struct span text, const cJSON *launch,
                                       struct error *error);

/*
 * Where this host keeps a chain that cannot lie beside its container. The caller frees it.
 */
char *custody_kept_path(const struct digest *artifact, struct error *error);

/*
 * The unchecked chain of the container at `path`: the one beside it, or the one that this host
 * keeps if that goes on from there. It is empty if there is neither. This takes no lock, since a
 * chain is only ever replaced whole.
 */
MUST_CHECK bool custody_find(const char *path, const struct digest *artifact, struct buffer *text,
                             struct error *error);

/* Reads one such file. One that is absent is empty. */
MUST_CHECK bool custody_read(const char *file, struct buffer *text, struct error *error);

static inline bool custody_goes_on_from(struct span text, struct span earlier)
{
    struct span start;
    return span_slice(text, 0, earlier.length, &start) && span_equal(start, earlier);
}
