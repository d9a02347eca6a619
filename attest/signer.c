#include "attest/signer.h"

#include <string.h>

#include "attest/finding.h"
#include "support/clock.h"

/* A launch loads its key before it signs, and a clock may be corrected in between. */
#define SIGNER_LEEWAY (60 * SECOND)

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

static bool refuse_term(const struct public_key *signer, uint64_t time, const char *relation,
                        uint64_t bound, struct error *error)
{
    return fail_invalid(error, "it is dated %s, and its signer, %s, %s %s",
                        clock_timestamp(time).text, key_issuer_id(signer).text, relation,
                        clock_timestamp(bound).text);
}

bool signer_check_term(const struct key_list *keys, const struct public_key *signer, uint64_t time,
                       enum signer_act act, struct error *error)
{
    struct key_term term = key_list_term(keys, signer);
    if (term.revoked && time >= term.revoked)
        return refuse_term(signer, time, "is revoked since", term.revoked, error);
    if (act == SIGNER_GOES_ON)
        return true;
    if (time + SIGNER_LEEWAY < term.from)
        return refuse_term(signer, time, "is valid only from", term.from, error);
    if (term.until && time > term.until + SIGNER_LEEWAY)
        return refuse_term(signer, time, "was valid only until", term.until, error);
    return true;
}
