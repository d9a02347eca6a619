/* Ed25519 keys: signing, their names, and the forms in which they are stored and handed over. */
#pragma once

#include "crypto/p256.h"

#include "support/name_index.h"
#include "support/string_list.h"

#define KEY_SIZE 32
#define KEY_SEED_SIZE 32
#define SIGNATURE_SIZE 64

/* In the state folder. */
#define HOST_KEY_FILE "host.key"

/* How an Ed25519 private key in base64 PKCS #8 begins. */
#define KEY_PRIVATE_OPENING "MC4CAQAwBQYDK2VwBCIEI"

struct public_key {
    uint8_t bytes[KEY_SIZE];
};

struct signature {
    uint8_t bytes[SIGNATURE_SIZE];
};

struct signing_key {
    uint8_t secret[KEY_SEED_SIZE + KEY_SIZE]; /* as libsodium keeps it: the seed comes first */
    struct public_key public_key;
};

/* Wipes the key. */
#define AUTO_KEY AUTO(key_release)
void key_release(struct signing_key *key);

void key_generate(struct signing_key *key);
void key_from_seed(struct signing_key *key, const uint8_t seed[KEY_SEED_SIZE]);

/* Plain Ed25519, with no pre-hash. */
struct signature key_sign(const struct signing_key *key, struct span message);
MUST_CHECK bool key_verify(const struct public_key *key, struct span message,
                           const struct signature *signature);

bool key_equal(const struct public_key *a, const struct public_key *b);

struct key_text {
    char text[sizeof "ed25519:" + 2 * DIGEST_SIZE];
};

/* The key itself, as 64 hex digits. */
struct key_text key_hex(const struct public_key *key);
/* A publisher's name: "ed25519:" and the hex SHA-256 of the key. */
struct key_text key_id(const struct public_key *key);
/* A receipt signer's name: "sb:issuer:" and the key's first 12 Base58 characters. */
struct key_text key_issuer_id(const struct public_key *key);

/* rvforge's key file. Reading refuses one that its group or others have any access to. */
MUST_CHECK bool key_file_read(const char *path, struct signing_key *key, struct error *error);
/* Mode 0600. Without `replace`, a file that is already there is an error with the code EEXIST. */
MUST_CHECK bool key_file_write(const char *path, const struct signing_key *key, bool replace,
                               struct error *error);

/*
 * This host's key, which signs evidence. It is kept in the state folder and made on first use;
 * processes that race to make it all get the same one.
 */
MUST_CHECK bool key_load_host(struct signing_key *key, struct error *error);

/* When a key counts, by clock_wall. 0 is no bound. */
struct key_term {
    uint64_t from;
    uint64_t until;   /* nothing new is begun with it after this */
    uint64_t revoked; /* nothing at all that it signs counts from this time on */
};

/* The earlier of `until` and `revoked`, or 0 if it has neither. */
uint64_t key_term_end(struct key_term term);

/* A bound from the member `name`, an RFC 3339 time, which may be absent. */
MUST_CHECK bool key_term_read(const cJSON *object, const char *name, uint64_t *time,
                              struct error *error);

/* Public keys, each once. Starts as {0}. */
struct key_list {
    struct public_key *keys;
    struct key_term *terms; /* one for each key, or NULL if none has a bound */
    size_t count;
    struct p256_key *tpm_keys; /* the attestation keys that a JWKS gives beside them */
    size_t tpm_count;
    struct name_index places; /* of `keys`; empty in a borrowed list */
};

/* A list that borrows one key, and is neither added to nor released. */
#define KEY_LIST_OF(key) (&(const struct key_list){.keys = (struct public_key *)(key), .count = 1})

#define AUTO_KEY_LIST AUTO(key_list_release)
void key_list_release(struct key_list *list);

void key_list_add(struct key_list *list, const struct public_key *key);
/* Of two terms for one key, the stricter bounds hold. */
void key_list_add_with_term(struct key_list *list, const struct public_key *key,
                            struct key_term term);
struct key_term key_list_term(const struct key_list *list, const struct public_key *key);
void key_list_add_tpm(struct key_list *list, const struct p256_key *key);
bool key_list_has_tpm(const struct key_list *list, const struct p256_key *key);
bool key_list_has(const struct key_list *list, const struct public_key *key);

/*
 * Adds the keys in `text`: hex, base64, PEM, a JWK, a JWKS or an rvforge key file. It holds at
 * least one, or the error is of kind ERROR_KEY.
 */
MUST_CHECK bool key_list_parse(struct key_list *list, struct span text, struct error *error);

/* Adds the keys that a --key argument gives: such a text, or the path of a file that holds one. */
MUST_CHECK bool key_list_add_argument(struct key_list *list, const char *argument,
                                      struct error *error);
MUST_CHECK bool key_list_add_arguments(struct key_list *list, const struct string_list *arguments,
                                       struct error *error);

/* A JWKS, with each key's term, and its issuer id as `kid`. The caller releases it. */
cJSON *key_list_to_jwks(const struct key_list *list);
