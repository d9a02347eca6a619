#include "supply/registry/pull.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "attest/finding.h"
#include "rvf/base.h"
#include "rvf/trust.h"
#include "supply/handover.h"
#include "supply/registry/choose.h"
#include "support/home.h"

#define CACHE_FOLDER "cache"
#define IDENTITY_PREFIX "sha256:"
#define SHORT_IDENTITY 24

/* One pull under way. */
struct pulling {
    const struct wish *wish;
    struct pulled *pulled;
    struct source source;
    struct release release; /* with the strings of `pulled` */
    struct buffer chain;    /* as it was submitted */
    struct container container;
};

static void pulling_release(struct pulling *pulling)
{
    source_release(&pulling->source);
    buffer_release(&pulling->chain);
    container_release(&pulling->container);
}

void pulled_release(struct pulled *pulled)
{
    free(pulled->path);
    free(pulled->base_path);
    free(pulled->registry);
    free(pulled->name);
    free(pulled->version);
    *pulled = (struct pulled){0};
}

bool wish_is_file(const char *operand)
{
    struct digest identity;
    if (digest_parse_name(operand, &identity))
        return false;
    struct stat status;
    if ((stat(operand, &status) == 0 && !S_ISDIR(status.st_mode)) || strchr("./", operand[0]) ||
        span_ends_with(span_of_string(operand), BASE_EXTENSION))
        return true;
    return !strchr(operand, '/') && !span_starts_with(span_of_string(operand), IDENTITY_PREFIX);
}

bool wish_set_operand(struct wish *wish, const char *operand, struct digest *storage,
                      struct error *error)
{
    if (wish_is_file(operand)) {
        wish->file = operand;
        return true;
    }
    if (!span_starts_with(span_of_string(operand), IDENTITY_PREFIX)) {
        wish->name = operand;
        return true;
    }
    if (!digest_parse_name(operand, storage))
        return fail(error, ERROR_USAGE, "an identity is sha256: and 64 lower-case hex digits");
    if (wish->identity && !digest_equal(wish->identity, storage))
        return fail(error, ERROR_USAGE, "two different identities were given");
    wish->identity = storage;
    return true;
}

static bool open_source(struct pulling *pulling, const struct choice *choice, struct error *error)
{
    AUTO_NOTE struct note note = {0};
    if (!note_peek(&note, NOTE_SOURCE,
                   choice->reference ? choice->reference->name : digest_name(choice->identity).text,
                   error))
        return false;
    AUTO_FREE char *place =
        source_choose(pulling->wish->registry, json_get_string(note.json, "registry"), error);
    return place && source_open(&pulling->source, place, error);
}

static bool remember_source(const struct pulling *pulling, const char *subject, struct error *error)
{
    AUTO_NOTE struct note note = {0};
    if (!note_open(&note, NOTE_SOURCE, subject, error))
        return false;
    json_add_string(note.json, "registry", pulling->source.place);
    return note_save(&note, error);
}

/* The catalog is closed again before the download, so that other pulls need not wait for that. */
static bool look_up(struct pulling *pulling, const struct choice *choice, struct error *error)
{
    AUTO_CATALOG struct catalog catalog = {0};
    if (!open_source(pulling, choice, error) || !catalog_read(&catalog, &pulling->source, error))
        return false;
    const struct release *release = choose_release(&catalog, choice, error);
    if (!release)
        return false;
    struct pulled *pulled = pulling->pulled;
    *pulled = (struct pulled){
        .registry = string_copy(pulling->source.place),
        .name = string_copy(release->name),
        .version = string_copy(release->version),
        .identity = release->container.digest,
        .release_id = release->id,
        .publisher = release->key,
        .index = release->index,
        .head = checkpoint_of(release->is_stock ? &catalog.stock.tree : &catalog.own.tree),
        .is_stock = release->is_stock,
    };
    pulling->release = *release;
    pulling->release.name = pulled->name;
    pulling->release.version = pulled->version;
    return true;
}

static bool find_release(struct pulling *pulling, struct error *error)
{
    const struct wish *wish = pulling->wish;
    AUTO_REFERENCE struct reference reference = {0};
    AUTO_CONTAINER struct container given = {0};
    if ((wish->name && !reference_parse(&reference, wish->name, error)) ||
        (wish->file && !container_map(&given, wish->file, error)))
        return false;
    if (wish->file && wish->identity && !digest_equal(&given.image.identity, wish->identity))
        return fail_invalid(error, "%s is %s, not the pinned %s", wish->file,
                            digest_name(&given.image.identity).text,
                            digest_name(wish->identity).text);
    struct choice choice = {
        .reference = wish->name ? &reference : NULL,
        .identity = wish->file ? &given.image.identity : wish->identity,
        .keys = wish->keys,
        .is_pinned = wish->identity != NULL,
    };
    return look_up(pulling, &choice, error);
}

static bool copy_container(const struct pulling *pulling, struct error *error)
{
    const struct blob *blob = &pulling->release.container;
    const char *path = pulling->pulled->path;
    if (pulling->wish->file)
        return blob_copy(pulling->wish->file, blob, path, error);
    AUTO_FREE char *name = blob_name(&blob->digest);
    if (source_copy(&pulling->source, name, blob, path, error))
        return true;
    if (error->kind == ERROR_NOT_FOUND && pulling->release.is_stock)
        error_set(error, ERROR_NOT_FOUND,
                  "rvforge publishes a release without its container; get that from the publisher, "
                  "and give it once as 'rvm pull FILE.rvf --registry ...'");
    return false;
}

/* A cached file that was damaged is fetched again. */
static bool obtain(struct pulling *pulling, struct error *error)
{
    struct pulled *pulled = pulling->pulled;
    AUTO_FREE char *relative =
        string_format(CACHE_FOLDER "/%s" BASE_EXTENSION, digest_hex(&pulled->identity).text);
    pulled->path = home_prepare(relative, error);
    if (!pulled->path)
        return false;
    struct error absent;
    pulled->was_cached = container_map(&pulling->container, pulled->path, &absent) &&
                         digest_equal(&pulling->container.image.identity, &pulled->identity);
    if (pulled->was_cached)
        return true;
    container_release(&pulling->container);
    return copy_container(pulling, error) &&
           container_map(&pulling->container, pulled->path, error);
}

/*
 * Policies see the container's own name, so the key must be trusted for that too. It may be only a
 * part of the release's, or another altogether: rvforge names a release after the project.
 */
static bool check_own_name(const struct pulling *pulling, struct error *error)
{
    AUTO_TRUST struct trust_store store = {0};
    return pulling->wish->identity || pulling->wish->keys->count > 0 ||
           (trust_read(&store, error) &&
            trust_check(&store, &pulling->release.key, &pulling->container.manifest, error));
}

/* A release binds the whole file, but may not pass another's container off as its own. */
static bool check_container(struct pulling *pulling, struct error *error)
{
    const struct release *release = &pulling->release;
    const struct manifest *manifest = &pulling->container.manifest;
    struct acceptance acceptance = {&release->key, 1, &release->container.digest};
    if (!container_verify(&pulling->container, &acceptance, error))
        return false;
    pulling->pulled->names_signer = manifest->names_signer;
    if (!check_own_name(pulling, error))
        return false;
    AUTO_FREE char *name = trust_full_name(manifest->publisher, manifest->name);
    return release->is_stock ||
           (strcmp(name, release->name) == 0 && strcmp(manifest->version, release->version) == 0) ||
           fail_invalid(error, "its container calls itself %.200s@%.100s", name, manifest->version);
}

static bool install_base(struct pulling *pulling, struct error *error)
{
    const struct run_spec *run = &pulling->container.manifest.run;
    const struct blob *blob = &pulling->release.base;
    if (!run->base_name || blob->size == 0 || pulling->wish->has_own_base)
        return true;
    if (!digest_equal(&blob->digest, &run->base_identity))
        return fail_invalid(error, "its release and its container name different bases");
    AUTO_CONTAINER struct container base = {0};
    struct error absent;
    if (base_load(&base, &pulling->container, NULL, &(struct acceptance){0}, &absent))
        return true;
    /* Never under the publisher's name for it, which would stand for the operator's own choice. */
    AUTO_FREE char *label =
        string_format("pulled-%.*s", SHORT_IDENTITY, digest_hex(&blob->digest).text);
    AUTO_FREE char *name = blob_name(&blob->digest);
    char *path = pulling->pulled->base_path = base_path(label, error);
    return (path && source_copy(&pulling->source, name, blob, path, error)) ||
           fail_within(error, "its base");
}

static bool fetch_chain(struct pulling *pulling, struct error *error)
{
    return pulling->release.is_stock ||
           source_read_blob(&pulling->source, &pulling->release.custody, &pulling->chain, error) ||
           fail_within(error, "its chain of custody");
}

static bool was_pulled(const struct custody *chain, const struct pulled *pulled)
{
    for (size_t i = 0; i < chain->count; i++) {
        const cJSON *payload = chain->links[i].payload;
        const cJSON *details = json_get(payload, "details");
        if (json_string_is(payload, "step", "pull") &&
            json_string_is(details, "release", digest_name(&pulled->release_id).text) &&
            json_string_is(details, "registry", pulled->registry))
            return true;
    }
    return false;
}

/* One link for each release and registry, or a chain would grow with every run. */
static bool carry_chain(const struct pulling *pulling, struct error *error)
{
    const struct pulled *pulled = pulling->pulled;
    AUTO_HANDOVER struct handover handover = {0};
    if (!handover_adopt(&handover, pulled->path, &pulled->identity, buffer_span(&pulling->chain),
                        error))
        return fail_within(error, "its chain of custody");
    if (was_pulled(&handover.chain, pulled))
        return true;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "registry", pulled->registry);
    json_add_format(details, "name", "%s@%s", pulled->name, pulled->version);
    json_add_string(details, "release", digest_name(&pulled->release_id).text);
    json_add_u64(details, "log_size", pulled->head.size);
    json_add_string(details, "log_root", digest_name(&pulled->head.root).text);
    AUTO_KEY struct signing_key host = {0};
    struct handover_step step = {"pull", .details = details, .publisher = &pulled->publisher,
                                 .key = &host};
    return key_load_host(&host, error) && handover_add(&handover, &step, error) &&
           handover_commit(&handover, error);
}

bool pull(struct pulled *pulled, const struct wish *wish, struct error *error)
{
    AUTO(pulling_release) struct pulling pulling = {.wish = wish, .pulled = pulled};
    if (!find_release(&pulling, error))
        return false;
    if (!fetch_chain(&pulling, error) || !obtain(&pulling, error) ||
        !check_container(&pulling, error) || !install_base(&pulling, error) ||
        !carry_chain(&pulling, error))
        return fail_within(error, "%s@%s", pulled->name, pulled->version);
    /* Any key can claim a name, so an identity or a pointer does not say where that name lives. */
    bool is_by_name = wish->name || (wish->file && pulled->is_stock);
    return (!is_by_name || remember_source(&pulling, pulled->name, error)) &&
           remember_source(&pulling, digest_name(&pulled->identity).text, error);
}
