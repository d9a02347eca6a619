/* How a guest's names and bodies enter a receipt. */
#include <sodium.h>

#include "attest/witness.h"
#include "support/text.h"

void witness_add_name(cJSON *members, const char *name, struct span value)
{
    json_add_bytes(members, name, span_of(value.data, size_min(value.length, WITNESS_MAX_NAME)));
    if (value.length > WITNESS_MAX_NAME) {
        AUTO_FREE char *digest_member = string_format("%s_sha256", name);
        struct digest whole = digest_of(value);
        json_add_string(members, digest_member, digest_hex(&whole).text);
    }
}

static void hash_salt(struct salted_hasher *salted)
{
    hasher_start(&salted->hasher);
    hasher_add(&salted->hasher, span_of(salted->salt, sizeof salted->salt));
}

void witness_salted_start(struct salted_hasher *salted)
{
    randombytes_buf(salted->salt, sizeof salted->salt);
    hash_salt(salted);
}

void witness_add_salted_stream(cJSON *members, const char *name, const struct salted_hasher *salted)
{
    char salt_hex[2 * WITNESS_SALT_SIZE + 1];
    text_to_hex(salt_hex, span_of(salted->salt, sizeof salted->salt));
    struct digest digest = hasher_digest(&salted->hasher);

    cJSON *member = json_add_object(members, name);
    json_add_string(member, "salt", salt_hex);
    json_add_string(member, "sha256", digest_hex(&digest).text);
}

void witness_add_salted(cJSON *members, const char *name, struct span value)
{
    struct salted_hasher salted;
    witness_salted_start(&salted);
    hasher_add(&salted.hasher, value);
    witness_add_salted_stream(members, name, &salted);
}

void witness_add_salted_with(cJSON *members, const char *name,
                             const uint8_t salt[WITNESS_SALT_SIZE], struct span value)
{
    struct salted_hasher salted;
    memcpy(salted.salt, salt, sizeof salted.salt);
    hash_salt(&salted);
    hasher_add(&salted.hasher, value);
    witness_add_salted_stream(members, name, &salted);
}
