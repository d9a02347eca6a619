#include "rvf/oci/oci.h"

#include <stdlib.h>
#include <unistd.h>

#include "rvf/oci/choose.h"
#include "rvf/user.h"

#define MAX_INDEX_DEPTH 8
#define MAX_LAYERS 1024

void oci_release(struct oci_image *image)
{
    for (size_t i = 0; i < image->layer_count; i++)
        blob_release(&image->layers[i].blob);
    free(image->layers);
    free(image->workdir);
    json_release(&image->config);
    oci_store_release(&image->store);
}

static bool malformed(struct error *error, const char *member)
{
    return fail(error, ERROR_MANIFEST, "the image's '%s' is missing or malformed", member);
}

static bool parse_digest(const char *text, struct digest *digest, struct error *error)
{
    return digest_parse_name(text, digest) ||
           fail(error, ERROR_MANIFEST, "the digest '%.200s' is not sha256: and 64 hex digits",
                text ? text : "");
}

static bool blob_of_descriptor(struct oci_blob *blob, const cJSON *descriptor, struct error *error)
{
    if (!parse_digest(json_get_string(descriptor, "digest"), &blob->digest, error))
        return false;
    blob->name = string_format("blobs/sha256/%s", digest_hex(&blob->digest).text);
    blob->has_digest = true;
    blob->has_size = json_get_u64(descriptor, "size", &blob->size);
    return blob->has_size || malformed(error, "size");
}

/* Such an archive has no descriptors, but a file may be named for its digest. */
static bool blob_of_name(struct oci_blob *blob, const char *name, struct error *error)
{
    if (!name)
        return malformed(error, "manifest.json");
    blob->name = string_copy(name);
    struct reader rest = reader_of(span_of_string(basename(name)));
    reader_accept(&rest, "sha256:");
    AUTO_FREE char *stem = span_to_string(reader_until(&rest, '.'));
    bool is_plain_or_json = reader_done(&rest) || span_is(rest.rest, "json");
    blob->has_digest = is_plain_or_json && digest_parse_hex(stem, &blob->digest);
    return true;
}

/* Makes room for the layers that a manifest lists, and pairs them with the configuration's. */
static bool read_config(struct oci_image *image, const struct oci_blob *blob, const cJSON *layers,
                        struct error *error)
{
    image->config = oci_store_read_json(&image->store, blob, error);
    if (!image->config)
        return false;
    const char *os = json_get_string(image->config, "os");
    const char *architecture = json_get_string(image->config, "architecture");
    const cJSON *rootfs = json_get(image->config, "rootfs");
    if (!json_string_is(rootfs, "type", "layers"))
        return malformed(error, "rootfs.type");
    if (!os || !architecture)
        return malformed(error, os ? "architecture" : "os");
    if (strcmp(os, OCI_OS) != 0 || strcmp(architecture, OCI_ARCHITECTURE) != 0)
        return fail(error, ERROR_TARGET,
                    "the image is for %s/%s; get one for " OCI_OS "/" OCI_ARCHITECTURE, os,
                    architecture);

    const cJSON *diff_ids = json_get(rootfs, "diff_ids");
    int count = cJSON_GetArraySize(layers);
    if (count > MAX_LAYERS)
        return fail(error, ERROR_MANIFEST, "the image has more than %d layers", MAX_LAYERS);
    if (count != cJSON_GetArraySize(diff_ids))
        return fail(error, ERROR_MANIFEST, "the image has %d layers, but %d diff_ids", count,
                    cJSON_GetArraySize(diff_ids));
    image->layers = memory_new((size_t)count + 1, sizeof *image->layers);
    const cJSON *diff_id;
    cJSON_ArrayForEach (diff_id, diff_ids) {
        struct oci_layer *layer = &image->layers[image->layer_count++];
        if (!parse_digest(cJSON_GetStringValue(diff_id), &layer->diff_id, error))
            return false;
    }
    return true;
}

static bool read_manifest(struct oci_image *image, const cJSON *manifest, struct error *error)
{
    AUTO_BLOB struct oci_blob config = {0};
    const cJSON *layers = json_get(manifest, "layers");
    if (!blob_of_descriptor(&config, json_get(manifest, "config"), error) ||
        !read_config(image, &config, layers, error))
        return false;
    size_t at = 0;
    const cJSON *layer;
    cJSON_ArrayForEach (layer, layers) {
        if (!blob_of_descriptor(&image->layers[at++].blob, layer, error))
            return false;
    }
    return true;
}

static bool follow(struct oci_image *image, const cJSON *descriptor, unsigned depth,
                   struct error *error)
{
    if (depth == MAX_INDEX_DEPTH)
        return fail(error, ERROR_MANIFEST, "indexes nest more than %d deep", MAX_INDEX_DEPTH);
    AUTO_BLOB struct oci_blob blob = {0};
    if (!blob_of_descriptor(&blob, descriptor, error))
        return false;
    AUTO_JSON cJSON *document = oci_store_read_json(&image->store, &blob, error);
    if (!document)
        return false;
    if (!choose_is_index(descriptor))
        return read_manifest(image, document, error);
    const cJSON *inner = choose_platform(json_get(document, "manifests"), error);
    return inner && follow(image, inner, depth + 1, error);
}

static bool read_saved(struct oci_image *image, const char *tag, struct error *error)
{
    AUTO_JSON cJSON *images =
        oci_store_read_json(&image->store, &(struct oci_blob){.name = "manifest.json"}, error);
    if (!images && error->kind == ERROR_NOT_FOUND)
        return fail(error, ERROR_NOT_FOUND,
                    "no index.json or manifest.json lists an image in it; give an OCI layout, or "
                    "what 'docker save' writes (not 'docker export')");
    const cJSON *saved = images ? choose_saved(images, tag, error) : NULL;
    const cJSON *layers = json_get(saved, "Layers");
    AUTO_BLOB struct oci_blob config = {0};
    if (!saved || !blob_of_name(&config, json_get_string(saved, "Config"), error) ||
        !read_config(image, &config, layers, error))
        return false;
    size_t at = 0;
    const cJSON *layer;
    cJSON_ArrayForEach (layer, layers) {
        if (!blob_of_name(&image->layers[at++].blob, cJSON_GetStringValue(layer), error))
            return false;
    }
    return true;
}

/* Newer archives of Docker's have both lists, but may leave an untagged image out of the index. */
static bool read_listed(struct oci_image *image, const char *tag, struct error *error)
{
    AUTO_JSON cJSON *index =
        oci_store_read_json(&image->store, &(struct oci_blob){.name = "index.json"}, error);
    if (!index && error->kind != ERROR_NOT_FOUND)
        return false;
    const cJSON *manifests = json_get(index, "manifests");
    if (cJSON_GetArraySize(manifests) == 0)
        return read_saved(image, tag, error);
    const cJSON *descriptor = choose_descriptor(manifests, tag, error);
    return descriptor && follow(image, descriptor, 0, error);
}

/* Both a path and a tag may have colons, so the path is the longest start that exists. */
static char *split_reference(const char *reference, const char **tag)
{
    AUTO_FREE char *path = string_copy(reference);
    for (char *colon; access(path, F_OK) < 0 && (colon = strrchr(path, ':'));)
        *colon = '\0';
    size_t length = strlen(path);
    *tag = reference[length] ? &reference[length + 1] : NULL;
    return TAKE(path);
}

bool oci_open(struct oci_image *image, const char *reference, struct error *error)
{
    const char *tag;
    AUTO_FREE char *path = split_reference(reference, &tag);
    image->reference = reference;
    if (!libarchive_load(error))
        return false;
    if (oci_store_open(&image->store, path, error) && read_listed(image, tag, error))
        return true;
    if (image->store.fd < 0 && error->kind == ERROR_NOT_FOUND)
        error_advise(error, "rvm pulls nothing: give a layout, or a file from 'docker save'");
    return fail_within(error, "%s", reference);
}

/* Go writes an absent value as null, and an absent string as "" too. */
static bool take_list(const cJSON *config, const char *name, struct string_list *list,
                      struct error *error)
{
    const cJSON *value = json_get(config, name);
    return !value || cJSON_IsNull(value) || string_list_from_json(list, value) ||
           malformed(error, name);
}

static bool take_string(const cJSON *config, const char *name, const char **string,
                        struct error *error)
{
    const cJSON *value = json_get(config, name);
    const char *text = cJSON_GetStringValue(value);
    *string = text && *text ? text : NULL;
    return !value || cJSON_IsNull(value) || text || malformed(error, name);
}

static bool take_command(const cJSON *config, struct run_spec *run, struct error *error)
{
    if (!take_list(config, "Entrypoint", &run->entry, error))
        return false;
    /* This is how a Dockerfile clears the entry point that it inherits. */
    if (run->entry.count == 1 && !*run->entry.items[0])
        string_list_release(&run->entry);
    return take_list(config, "Cmd", &run->args, error);
}

static bool take_config(struct oci_image *image, struct run_spec *run, struct error *error)
{
    const cJSON *config = json_get(image->config, "config");
    AUTO_STRING_LIST struct string_list given = TAKE(run->env);
    const char *user;
    const char *workdir;
    if ((run->entry.count == 0 && !take_command(config, run, error)) ||
        !take_list(config, "Env", &run->env, error) || !take_string(config, "User", &user, error) ||
        !take_string(config, "WorkingDir", &workdir, error))
        return false;
    string_list_add_all(&run->env, &given);
    if (!run->user && !user_is_root(user))
        run->user = user;
    if (!run->workdir && workdir) {
        image->workdir = string_format("%s%s", *workdir == '/' ? "" : "/", workdir);
        run->workdir = image->workdir;
    }
    return run_spec_check(run, error);
}

bool oci_describe(struct oci_image *image, struct run_spec *run, struct error *error)
{
    return take_config(image, run, error) || fail_within(error, "%s", image->reference);
}
