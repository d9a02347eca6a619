#include "supply/pointer.h"

#include <fcntl.h>
#include <unistd.h>

#include "attest/finding.h"
#include "rvf/trust.h"
#include "supply/dsse.h"
#include "support/file.h"
#include "support/text.h"

#define POINTER_TYPE "application/vnd.rvm.pointer+json"
#define POINTER_VERSION 1
#define POINTER_MAX_SIZE MIB

void pointer_release(struct pointer *pointer)
{
    json_release(&pointer->json);
}

void pointer_put(struct buffer *out, const struct container *container, const char *registry,
                 const struct signing_key *key)
{
    AUTO_JSON cJSON *document = json_new_object();
    json_add_integer(document, "pointer_version", POINTER_VERSION);
    json_add_string(document, "identity", digest_name(&container->image.identity).text);
    json_add_u64(document, "size", container->image.bytes.length);
    json_add_string(document, "name", container->manifest.name);
    json_add_string(document, "version", container->manifest.version);
    json_add_string(document, "publisher", container->manifest.publisher);
    json_add_string(document, "public_key", key_hex(&key->public_key).text);
    json_add_string(document, "registry", registry);
    dsse_put(out, POINTER_TYPE, document, key);
}

bool pointer_is_at(const char *path)
{
    char first = 0;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && pread(fd, &first, 1, 0) == 1 && first == '{';
}

static bool parse(struct pointer *pointer, struct span text, struct error *error)
{
    AUTO_JSON cJSON *claimed = dsse_peek(text, POINTER_TYPE, error);
    struct public_key key;
    uint64_t version;
    if (!claimed)
        return fail_advising(error, "name a container, or a pointer that 'rvm build' has made");
    if (!json_get_u64(claimed, "pointer_version", &version) || version != POINTER_VERSION)
        return fail(error, ERROR_CONFIG, "it is a pointer of another version; use a later rvm");
    if (!text_from_hex(span_of_string(json_get_text(claimed, "public_key")), key.bytes, KEY_SIZE))
        return fail_invalid(error, "it does not carry its signer's key");
    pointer->json = dsse_verify(text, POINTER_TYPE, KEY_LIST_OF(&key), &pointer->signer, error);
    if (!pointer->json)
        return false;
    pointer->name = json_get_string(pointer->json, "name");
    pointer->publisher = json_get_string(pointer->json, "publisher");
    pointer->registry = json_get_string(pointer->json, "registry");
    return (pointer->name && pointer->publisher &&
            digest_parse_name(json_get_string(pointer->json, "identity"), &pointer->identity)) ||
           fail_invalid(error, "it lacks a name, a publisher or an identity");
}

bool pointer_read(struct pointer *pointer, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    return file_read(path, POINTER_MAX_SIZE, &text, error) &&
           (parse(pointer, buffer_span(&text), error) || fail_within(error, "%s", path));
}

bool pointer_accept(const struct pointer *pointer, const struct acceptance *acceptance,
                    struct error *error)
{
    if (acceptance->identity && !digest_equal(acceptance->identity, &pointer->identity))
        return fail_invalid(error, "it points to %s, not to the pinned %s",
                            digest_name(&pointer->identity).text,
                            digest_name(acceptance->identity).text);
    for (size_t i = 0; i < acceptance->key_count; i++) {
        if (key_equal(&acceptance->keys[i], &pointer->signer))
            return true;
    }
    if (acceptance->key_count > 0)
        return fail_invalid(error, "it was not signed by a key that was given, but by %s",
                            key_id(&pointer->signer).text);
    AUTO_TRUST struct trust_store store = {0};
    const struct manifest claimed = {.name = pointer->name, .publisher = pointer->publisher};
    return acceptance->identity ||
           (trust_read(&store, error) && trust_check(&store, &pointer->signer, &claimed, error));
}

static bool follow(struct pulled *pulled, const char *path, struct wish wish, struct error *error)
{
    const struct acceptance acceptance = {wish.keys->keys, wish.keys->count, wish.identity};
    AUTO_POINTER struct pointer pointer = {0};
    if (!pointer_read(&pointer, path, error))
        return false;
    wish.registry = wish.registry ?: pointer.registry;
    wish.identity = &pointer.identity;
    wish.keys = KEY_LIST_OF(&pointer.signer);
    if (!pointer_accept(&pointer, &acceptance, error) || !pull(pulled, &wish, error))
        return fail_within(error, "%s", path);
    /* The trust store has allowed the key this name, and perhaps no other. */
    AUTO_FREE char *name = trust_full_name(pointer.publisher, pointer.name);
    return acceptance.identity || acceptance.key_count > 0 || strcmp(name, pulled->name) == 0 ||
           fail_invalid(error, "%s calls itself %.200s, but points to %.200s", path, name,
                        pulled->name);
}

bool pull_operand(struct pulled *pulled, const char *operand, struct wish wish, struct error *error)
{
    struct digest identity;
    if (wish_is_file(operand) && pointer_is_at(operand))
        return follow(pulled, operand, wish, error);
    return wish_set_operand(&wish, operand, &identity, error) && pull(pulled, &wish, error);
}
