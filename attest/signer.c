#include "attest/signer.h"

#include <string.h>

#include "attest/finding.h"

bool signer_find(const struct key_list *keys, const char *issuer, struct span message,
                 const struct signature *signature, struct public_key *signer, struct error *error)
{
    /* An issuer id is only a prefix of its key, so two keys may share one. */
    bool known = false;
    for (size_t i = 0; i < keys->count; i++) {
        if (strcmp(key_issuer_id(&keys->keys[i]).text, issuer) != 0)
            continue;
        known = true;
        if (key_verify(&keys->keys[i], message, signature)) {
            *signer = keys->keys[i];
            return true;
        }
    }
    if (known)
        return fail_invalid(error, "its signature does not match: it was changed after signing");
    return fail_invalid(error,
                        "its signer, %.64s, is not a key that was given; 'rvm key show' on the "
                        "host that ran it prints that host's key",
                        issuer);
}
