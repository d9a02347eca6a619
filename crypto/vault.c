#include "crypto/vault.h"

#include <errno.h>
#include <unistd.h>

#include "crypto/storage_key.h"
#include "support/file.h"

#define MAGIC_SIZE 8
#define MAX_HEADER_SIZE (64 * KIB)
#define CHUNK_SIZE (256 * KIB)
#define CHUNK_OVERHEAD crypto_secretstream_xchacha20poly1305_ABYTES
#define NONCE_SIZE crypto_secretstream_xchacha20poly1305_HEADERBYTES
#define TAG_MESSAGE crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
#define TAG_FINAL crypto_secretstream_xchacha20poly1305_TAG_FINAL
#define NOTHING ((struct span){0})

void vault_release(struct vault *vault)
{
    json_release(&vault->header);
    buffer_release(&vault->chunk);
    sodium_memzero(&vault->stream, sizeof vault->stream);
}

/* No receipt, report or checkpoint begins so, so the signature can stand for nothing else. */
static char *signed_text(const struct digest *digest)
{
    return string_format("rvm vault %s", digest_name(digest).text);
}

static bool put(struct vault *vault, struct span bytes, struct error *error)
{
    hasher_add(&vault->hasher, bytes);
    return file_write_fd(vault->fd, vault->path, bytes, error);
}

static bool put_chunk(struct vault *vault, struct span plain, struct span bound, uint8_t tag,
                      struct error *error)
{
    size_t size = plain.length + CHUNK_OVERHEAD;
    uint8_t *sealed = buffer_reserve(&vault->chunk, size);
    crypto_secretstream_xchacha20poly1305_push(&vault->stream, sealed, NULL, plain.data,
                                               plain.length, bound.data, bound.length, tag);
    return put(vault, span_of(sealed, size), error);
}

/* The first chunk is empty. It vouches for all before it, so a reader can trust the sizes. */
static bool put_opening(struct vault *vault, const struct vault_kind *kind,
                        const struct vault_contents *contents, struct error *error)
{
    AUTO_STORAGE_KEY struct storage_key key = {0};
    if (!storage_key_provide(&key, error))
        return false;
    AUTO_JSON cJSON *header = json_copy_object(contents->header);
    json_add_string(header, "storage_key", digest_name(&key.id).text);
    cJSON *sizes = json_add_array(header, "sections");
    for (size_t i = 0; i < kind->section_count; i++)
        json_add_u64(sizes, NULL, contents->sections[i].length);
    AUTO_BUFFER struct buffer text = {0};
    INVARIANT(json_put_canonical(&text, header) && text.length <= MAX_HEADER_SIZE);

    AUTO_BUFFER struct buffer opening = {0};
    buffer_put(&opening, span_of(kind->magic, MAGIC_SIZE));
    buffer_put_u32(&opening, kind->version);
    buffer_put_counted(&opening, buffer_span(&text));
    crypto_secretstream_xchacha20poly1305_init_push(
        &vault->stream, buffer_reserve(&opening, NONCE_SIZE), key.secret);
    buffer_commit(&opening, NONCE_SIZE);
    struct digest bound = digest_of(buffer_span(&opening));
    return put(vault, buffer_span(&opening), error) &&
           put_chunk(vault, NOTHING, span_of(&bound, sizeof bound), TAG_MESSAGE, error);
}

bool vault_write(int fd, const char *path, const struct vault_kind *kind,
                 const struct vault_contents *contents, struct digest *digest, struct error *error)
{
    AUTO_VAULT struct vault vault = {.fd = fd, .path = path};
    hasher_start(&vault.hasher);
    if (!put_opening(&vault, kind, contents, error))
        return false;
    for (size_t i = 0; i < kind->section_count; i++) {
        for (struct reader left = reader_of(contents->sections[i]); !reader_done(&left);) {
            struct span plain = reader_take(&left, size_min(left.rest.length, CHUNK_SIZE));
            if (!put_chunk(&vault, plain, NOTHING, TAG_MESSAGE, error))
                return false;
        }
    }
    if (!put_chunk(&vault, NOTHING, NOTHING, TAG_FINAL, error))
        return false;
    *digest = hasher_digest(&vault.hasher);
    if (!contents->signer)
        return true;
    AUTO_FREE char *text = signed_text(digest);
    struct signature signature = key_sign(contents->signer, span_of_string(text));
    return put(&vault, span_of(&signature, sizeof signature), error);
}

static bool fail_altered(const struct vault *vault, struct error *error)
{
    return fail(error, ERROR_VERIFICATION, "%s has been altered or damaged", vault->path);
}

/* Makes the next `size` bytes the vault's chunk, or as many of them as the file has. */
static bool take_up_to(struct vault *vault, size_t size, struct error *error)
{
    buffer_truncate(&vault->chunk, 0);
    for (size_t left = size; left > 0; left = size - vault->chunk.length) {
        ssize_t got =
            TEMP_FAILURE_RETRY(read(vault->fd, buffer_reserve(&vault->chunk, left), left));
        if (got < 0)
            return fail_errno(error, "cannot read %s", vault->path);
        if (got == 0)
            break;
        buffer_commit(&vault->chunk, (size_t)got);
    }
    hasher_add(&vault->hasher, buffer_span(&vault->chunk));
    return true;
}

static bool take(struct vault *vault, size_t size, struct error *error)
{
    return take_up_to(vault, size, error) &&
           (vault->chunk.length == size ||
            fail(error, ERROR_VERIFICATION, "%s has been cut short", vault->path));
}

static bool take_chunk(struct vault *vault, uint8_t *out, size_t size, struct span bound,
                       uint8_t expected_tag, struct error *error)
{
    uint8_t tag;
    if (!take(vault, size + CHUNK_OVERHEAD, error))
        return false;
    return (crypto_secretstream_xchacha20poly1305_pull(&vault->stream, out, NULL, &tag,
                                                       vault->chunk.data, vault->chunk.length,
                                                       bound.data, bound.length) == 0 &&
            tag == expected_tag) ||
           fail_altered(vault, error);
}

static bool take_header(struct vault *vault, const struct vault_kind *kind, struct error *error)
{
    if (!take_up_to(vault, MAGIC_SIZE + 2 * sizeof(uint32_t), error))
        return false;
    struct reader reader = reader_of(buffer_span(&vault->chunk));
    bool is_ours = reader_accept(&reader, kind->magic);
    uint32_t version = reader_u32(&reader);
    uint32_t size = reader_u32(&reader);
    if (!is_ours || reader.failed)
        return fail(error, ERROR_VERIFICATION, "%s is not %s", vault->path, kind->noun);
    if (version != kind->version)
        return fail(error, ERROR_CONFIG, "%s is of version %u, and this rvm reads version %u",
                    vault->path, version, kind->version);
    if (size > MAX_HEADER_SIZE)
        return fail_altered(vault, error);
    if (!take(vault, size, error))
        return false;
    vault->header = json_parse(buffer_span(&vault->chunk), error);
    for (size_t i = 0; i < kind->section_count; i++) {
        int64_t length;
        const cJSON *item = cJSON_GetArrayItem(json_get(vault->header, "sections"), (int)i);
        if (!json_as_integer(item, &length) || length < 0)
            return fail_altered(vault, error);
        vault->sizes[i] = (uint64_t)length;
    }
    return true;
}

bool vault_open(struct vault *vault, int fd, const char *path, const struct vault_kind *kind,
                struct error *error)
{
    vault->fd = fd;
    vault->path = path;
    hasher_start(&vault->hasher);
    AUTO_STORAGE_KEY struct storage_key key = {0};
    if (!take_header(vault, kind, error) || !take(vault, NONCE_SIZE, error))
        return false;
    if (!storage_key_load(&key, error))
        return fail_within(error, "cannot decrypt %s", path);
    if (!json_string_is(vault->header, "storage_key", digest_name(&key.id).text))
        return fail(error, ERROR_KEY,
                    "%s is not encrypted with this host's storage key: it is another host's, or "
                    "has been altered",
                    path);
    crypto_secretstream_xchacha20poly1305_init_pull(&vault->stream, vault->chunk.data, key.secret);
    struct digest bound = hasher_digest(&vault->hasher);
    uint8_t none;
    return take_chunk(vault, &none, 0, span_of(&bound, sizeof bound), TAG_MESSAGE, error);
}

bool vault_read(struct vault *vault, size_t section, uint8_t *out, struct error *error)
{
    uint64_t size = vault->sizes[section];
    for (uint64_t at = 0; at < size; at += CHUNK_SIZE) {
        if (!take_chunk(vault, &out[at], size_min(size - at, CHUNK_SIZE), NOTHING, TAG_MESSAGE,
                        error))
            return false;
    }
    return true;
}

bool vault_finish(struct vault *vault, const struct public_key *signer, struct digest *digest,
                  struct error *error)
{
    uint8_t none;
    if (!take_chunk(vault, &none, 0, NOTHING, TAG_FINAL, error))
        return false;
    *digest = hasher_digest(&vault->hasher);
    if (signer) {
        struct signature signature;
        if (!take(vault, sizeof signature, error))
            return false;
        memcpy(&signature, vault->chunk.data, sizeof signature);
        AUTO_FREE char *text = signed_text(digest);
        if (!key_verify(signer, span_of_string(text), &signature))
            return fail(error, ERROR_VERIFICATION, "%s has been altered: its signature is wrong",
                        vault->path);
    }
    return take_up_to(vault, 1, error) && (vault->chunk.length == 0 || fail_altered(vault, error));
}
