/*
 * A second party's word that it has seen only one history of a host's log. It remembers each log's
 * last head in its own state folder, and signs with its own host key.
 */
#pragma once

#include "attest/host_log/head.h"

/* The name under which `key` cosigns. The caller frees it. */
char *cosigner_name(const struct public_key *key);

/*
 * Appends the head's note with a cosignature, once the head is known to extend the last one and is
 * on the disk. `path` is what `head` was read from, and `host_keys` are that one host's. Errors are
 * as in finding.h.
 */
MUST_CHECK bool cosigner_sign(const struct host_head *head, const char *path,
                              const struct key_list *host_keys, const struct signing_key *key,
                              struct buffer *out, struct error *error);
