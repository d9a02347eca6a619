/* Signing keys at rest: rvforge's key file. */
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

#include "crypto/base64.h"
#include "crypto/key_record.h"
#include "support/clock.h"
#include "support/text.h"

#define MAX_FILE_SIZE (256 * KIB)
#define PRIVATE_MODE 0600

#define KEY_FILE_VERSION 1

/* RFC 8410: the DER that comes before an Ed25519 seed in PKCS #8. */
static const uint8_t pkcs8_prefix[] = {0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06,
                                       0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20};

struct pkcs8 {
    uint8_t prefix[sizeof pkcs8_prefix];
    uint8_t seed[KEY_SEED_SIZE];
};

static void pkcs8_release(struct pkcs8 *der)
{
    sodium_memzero(der, sizeof *der);
}

static void secret_buffer_release(struct buffer *buffer)
{
    if (buffer->data)
        sodium_memzero(buffer->data, buffer->length);
    buffer_release(buffer);
}

/* Room for any file that is accepted, since a buffer that grows leaves copies behind. */
static struct buffer secret_buffer(void)
{
    struct buffer buffer = {0};
    buffer_reserve(&buffer, MAX_FILE_SIZE);
    return buffer;
}

static void wipe_strings(cJSON *json)
{
    for (; json; json = json->next) {
        if (json->valuestring)
            sodium_memzero(json->valuestring, strlen(json->valuestring));
        wipe_strings(json->child);
    }
}

void secret_json_release(cJSON **json)
{
    wipe_strings(*json);
    json_release(json);
}

cJSON *secret_json_read(const char *path, struct error *error)
{
    struct stat status;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set_errno(error, "cannot open the key file %s", path);
        return NULL;
    }
    AUTO(secret_buffer_release) struct buffer saved = secret_buffer();
    AUTO(secret_buffer_release) struct buffer text = secret_buffer();
    if (!file_read_fd(fd, path, MAX_FILE_SIZE, &saved, error))
        return NULL;
    AUTO_SECRET_JSON cJSON *json = text_decode(buffer_span(&saved), &text, error)
                                       ? json_parse(buffer_span(&text), error)
                                       : NULL;
    if (!json) {
        error_set(error, ERROR_KEY,
                  "%s is not a private key file (%s); use one that rvm or rvforge wrote", path,
                  error->text);
        return NULL;
    }
    if (S_ISREG(status.st_mode) && (status.st_mode & (S_IRWXG | S_IRWXO))) {
        error_set(error, ERROR_KEY,
                  "the key file %s is open to other users (mode %04o); run: chmod 600 %s", path,
                  status.st_mode & ALLPERMS, path);
        return NULL;
    }
    return TAKE(json);
}

bool secret_json_write(const char *path, const cJSON *json, enum file_existing existing,
                       struct error *error)
{
    AUTO(secret_buffer_release) struct buffer text = secret_buffer();
    json_put_readable(&text, json);
    return file_publish(path, buffer_span(&text), PRIVATE_MODE, existing, error);
}

bool key_record_decode(const cJSON *record, struct signing_key *key, struct error *error)
{
    uint64_t version;
    if (!json_get_u64(record, "schemaVersion", &version) || version != KEY_FILE_VERSION ||
        !json_string_is(record, "alg", "ed25519"))
        return fail(error, ERROR_KEY, "expected schemaVersion 1 and the alg \"ed25519\"");

    const char *private_text = json_get_string(record, "privateKey");
    AUTO(pkcs8_release) struct pkcs8 der = {0};
    if (!private_text ||
        !base64_decode_exact(span_of_string(private_text), BASE64_PADDED, (uint8_t *)&der,
                             sizeof der) ||
        memcmp(der.prefix, pkcs8_prefix, sizeof pkcs8_prefix) != 0)
        return fail(error, ERROR_KEY, "privateKey is not an Ed25519 key in base64 PKCS #8");
    key_from_seed(key, der.seed);

    AUTO_FREE char *public_text =
        base64_string(span_of(key->public_key.bytes, KEY_SIZE), BASE64_PADDED);
    if (!json_string_is(record, "publicKey", public_text) ||
        !json_string_is(record, "keyId", key_id(&key->public_key).text))
        return fail(error, ERROR_KEY, "publicKey or keyId does not belong to privateKey");
    return true;
}

void key_record_encode(cJSON *record, const struct signing_key *key)
{
    AUTO(pkcs8_release) struct pkcs8 der;
    memcpy(der.prefix, pkcs8_prefix, sizeof der.prefix);
    memcpy(der.seed, key->secret, sizeof der.seed);
    AUTO(secret_buffer_release) struct buffer private_text = secret_buffer();
    base64_put(&private_text, span_of(&der, sizeof der), BASE64_PADDED);
    AUTO_FREE char *public_text =
        base64_string(span_of(key->public_key.bytes, KEY_SIZE), BASE64_PADDED);

    json_add_integer(record, "schemaVersion", KEY_FILE_VERSION);
    json_add_string(record, "alg", "ed25519");
    json_add_string(record, "keyId", key_id(&key->public_key).text);
    json_add_string(record, "publicKey", public_text);
    json_add_string(record, "privateKey", buffer_string(&private_text));
    json_add_string(record, "createdAt", clock_timestamp(clock_wall()).text);
}

bool key_file_read(const char *path, struct signing_key *key, struct error *error)
{
    AUTO_SECRET_JSON cJSON *record = secret_json_read(path, error);
    if (!record)
        return false;
    if (!key_record_decode(record, key, error))
        return fail_within(error, "%s is not a usable key file", path);
    return true;
}

bool key_file_write(const char *path, const struct signing_key *key, bool replace,
                    struct error *error)
{
    AUTO_SECRET_JSON cJSON *record = json_new_object();
    key_record_encode(record, key);
    return secret_json_write(path, record, replace ? FILE_REPLACE_EXISTING : FILE_KEEP_EXISTING,
                             error);
}
