/*
 * Whether a container is what its publisher signed. In a bound one, every byte is covered:
 *
 *   all before the manifest    by bodySha256, in the manifest
 *   the manifest's segment     by its signature; layout_parse has fixed what that leaves out
 *   the root page              by its signature and checksum; its file id ties it to the manifest
 */
#include "rvf/container.h"

#include <string.h>

#include "rvf/trust.h"

static bool altered(struct error *error, const char *sign)
{
    return fail(error, ERROR_VERIFICATION, "it was altered or damaged: %s; " ADVICE_FRESH_COPY,
                sign);
}

static bool check_binding(const struct container *container, struct error *error)
{
    const struct manifest *manifest = &container->manifest;
    if (!manifest->bound)
        return true;
    if (container->image.body_length != layout_last(&container->layout)->offset ||
        !digest_equal(&container->image.body_digest, &manifest->body_digest))
        return altered(error, "its contents do not match the manifest's bodySha256");
    struct file_id id = page_file_id(manifest->name, manifest->version, manifest->publisher);
    if (memcmp(&id, &container->layout.page.file_id, sizeof id) != 0)
        return altered(error, "its root page and its manifest do not belong together");
    return true;
}

static bool accept_signer(struct container *container, const struct public_key *key,
                          struct error *error)
{
    if (!segment_is_signed_by(layout_last(&container->layout), key))
        return altered(error, "the manifest's signature does not hold");
    if (!page_is_signed_by(&container->layout.page, key))
        return altered(error, "the root page's signature does not hold");
    container->has_publisher = true;
    container->publisher = *key;
    return true;
}

static bool require_signature(const struct container *container, struct error *error)
{
    if (layout_last(&container->layout)->is_signed)
        return true;
    return fail(
        error, ERROR_UNSIGNED,
        "it is not signed; have it signed, or run it with --identity sha256:HEX and no key");
}

static bool accept_given_keys(struct container *container, const struct public_key *keys,
                              size_t count, struct error *error)
{
    const struct manifest *manifest = &container->manifest;
    if (!require_signature(container, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (manifest->names_signer
                ? key_equal(&keys[i], &manifest->signer)
                : segment_is_signed_by(layout_last(&container->layout), &keys[i]))
            return accept_signer(container, &keys[i], error);
    }
    return fail(error, ERROR_VERIFICATION,
                "it was not signed by a key that was given%s%s; get its publisher's public key",
                manifest->names_signer ? ", but names " : "",
                manifest->names_signer ? key_id(&manifest->signer).text : "");
}

static bool accept_named_signer(struct container *container, struct error *error)
{
    return !container->manifest.names_signer ||
           accept_signer(container, &container->manifest.signer, error);
}

static bool accept_trusted(struct container *container, struct error *error)
{
    AUTO_TRUST struct trust_store store = {0};
    if (!require_signature(container, error) || !accept_named_signer(container, error))
        return false;
    if (!container->has_publisher)
        return fail(error, ERROR_VERIFICATION, "it does not name its signer; pass --key PUB");
    return trust_read(&store, error) &&
           trust_check(&store, &container->publisher, &container->manifest, error);
}

static bool require_forge(const struct container *container, struct error *error)
{
    if (container->layout.dialect != DIALECT_FORGE)
        return fail(error, ERROR_INVALID_RVF,
                    "this is a vector database of the %s dialect, not an agent; 'rvm inspect' "
                    "shows what it holds",
                    dialect_name(container->layout.dialect));
    return true;
}

static bool judge(struct container *container, const struct acceptance *acceptance,
                  struct error *error)
{
    const struct digest *identity = &container->image.identity;
    if (acceptance->identity && !digest_equal(acceptance->identity, identity))
        return fail(error, ERROR_VERIFICATION,
                    "its identity is %s, not the pinned %s; get the file that was pinned",
                    digest_name(identity).text, digest_name(acceptance->identity).text);
    if (!require_forge(container, error) || !check_binding(container, error))
        return false;
    if (!container->is_agent)
        return fail(error, ERROR_MANIFEST,
                    "its manifest describes no agent; 'rvm create' makes a container that runs");
    if (!acceptance->identity && !container->manifest.bound)
        return fail(error, ERROR_VERIFICATION,
                    "this is a stock rvforge container, whose signatures do not cover all of it; "
                    "run it with --identity and the sha256:HEX that its publisher gives, or "
                    "with the --registry that has its release");
    if (acceptance->key_count > 0)
        return accept_given_keys(container, acceptance->keys, acceptance->key_count, error);
    return acceptance->identity ? accept_named_signer(container, error)
                                : accept_trusted(container, error);
}

bool container_verify(struct container *container, const struct acceptance *acceptance,
                      struct error *error)
{
    if (!container_parse(container, error))
        return false;
    if (judge(container, acceptance, error))
        return true;
    container->has_publisher = false;
    return fail_within(error, "%s", container->path);
}

static bool shake_piece(void *shaker, struct span piece, struct error *error)
{
    (void)error;
    shaker_add(shaker, piece);
    return true;
}

static void shake_payload(const struct container *container, const struct segment *segment,
                          uint8_t shake[SEGMENT_HASH_SIZE])
{
    struct shaker shaker = {0};
    struct error never;
    INVARIANT(image_pour(&container->image, segment->payload, (struct sink){shake_piece, &shaker},
                         &never));
    shaker_finish(&shaker, shake, SEGMENT_HASH_SIZE);
}

bool container_check_segment(const struct container *container, const struct segment *segment,
                             struct error *error)
{
    if (segment->hash_algorithm != SEGMENT_HASH_SHAKE)
        return segment_check_hash(segment, error);
    uint8_t shake[SEGMENT_HASH_SIZE];
    shake_payload(container, segment, shake);
    return segment_check_shake(segment, shake, error);
}

static bool audit_hashes(const struct container *container, struct error *error)
{
    const struct manifest *manifest = &container->manifest;
    for (size_t i = 0; i < container->layout.segment_count; i++) {
        if (!container_check_segment(container, &container->layout.segments[i], error))
            return fail_advising(error, ADVICE_FRESH_COPY);
    }
    for (size_t i = 0; manifest->bound && i < manifest->payload_count; i++) {
        struct digest digest =
            image_digest(&container->image, container_bytes(container, &manifest->payloads[i]));
        if (!digest_equal(&digest, &manifest->payloads[i].digest))
            return altered(error, "a payload does not match its digest in the manifest");
    }
    return true;
}

static bool audit_signatures(struct container *container, const struct key_list *keys,
                             struct error *error)
{
    if (keys->count > 0 ? !accept_given_keys(container, keys->keys, keys->count, error)
                        : !accept_named_signer(container, error))
        return false;
    for (size_t i = 0; container->has_publisher && i < container->layout.segment_count; i++) {
        const struct segment *segment = &container->layout.segments[i];
        if (!segment->is_signed && !segment_type_is_executable(segment->type))
            continue;
        uint8_t shake[SEGMENT_HASH_SIZE];
        shake_payload(container, segment, shake);
        if (!segment_signs_shake(segment, shake, &container->publisher))
            return altered(error, "a segment's signature does not hold");
    }
    return true;
}

bool container_check_whole(struct container *container, bool deep, struct error *error)
{
    if (!container_parse(container, error))
        return false;
    return (require_forge(container, error) && check_binding(container, error) &&
            (!deep || audit_hashes(container, error))) ||
           fail_within(error, "%s", container->path);
}

bool container_check_signatures(struct container *container, const struct key_list *keys,
                                struct error *error)
{
    if (audit_signatures(container, keys, error))
        return true;
    container->has_publisher = false;
    return fail_within(error, "%s", container->path);
}

bool container_audit(struct container *container, const struct key_list *keys, bool deep,
                     struct error *error)
{
    return container_check_whole(container, deep, error) &&
           container_check_signatures(container, keys, error);
}
