/*
 * An OCI image layout: one image, whose one layer holds the bundle's files. It has no entry point,
 * since an agent runs only under rvm. It is for a registry to carry and a cluster to mount.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "attest/measure.h"
#include "supply/bundle/tar.h"
#include "supply/bundle/target.h"
#include "support/file.h"

#define BLOBS "blobs/sha256"
#define LAYER_DRAFT "layer"
#define MEDIA_TYPE(kind) "application/vnd.oci.image." kind
#define ANNOTATION(name) "org.opencontainers.image." name

struct blob {
    struct digest digest;
    uint64_t size;
};

static char *blob_path(const struct blob *blob)
{
    return string_format(BLOBS "/%s", digest_hex(&blob->digest).text);
}

static cJSON *new_descriptor(const char *type, const struct blob *blob)
{
    cJSON *descriptor = json_new_object();
    json_add_string(descriptor, "mediaType", type);
    json_add_string(descriptor, "digest", digest_name(&blob->digest).text);
    json_add_u64(descriptor, "size", blob->size);
    return descriptor;
}

/* Uncompressed, so that its digest is its diff id too. Tools compress it when they push it. */
static bool write_layer(const struct bundle *bundle, const char *folder, struct blob *layer,
                        struct error *error)
{
    struct stat status;
    AUTO_FD int fd = target_create(folder, LAYER_DRAFT, error);
    AUTO_TAR struct tar tar = {0};
    if (fd < 0 || !tar_open(&tar, fd, TAR_PLAIN, bundle_size(bundle), error) ||
        !tar_add_files(&tar, "", bundle->files, bundle->file_count, error) ||
        !tar_finish(&tar, error) || !measure_fd(fd, "the layer", &layer->digest, error))
        return false;
    AUTO_FREE char *name = blob_path(layer);
    AUTO_FREE char *from = string_format("%s/" LAYER_DRAFT, folder);
    AUTO_FREE char *to = string_format("%s/%s", folder, name);
    if (fstat(fd, &status) < 0 || rename(from, to) < 0)
        return fail_errno(error, "cannot create %s", to);
    layer->size = (uint64_t)status.st_size;
    return true;
}

static bool write_blob(const char *folder, const cJSON *document, struct blob *blob,
                       struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, document);
    *blob = (struct blob){digest_of(buffer_span(&text)), text.length};
    AUTO_FREE char *name = blob_path(blob);
    return target_store(folder, name, buffer_span(&text), error);
}

static bool write_config(const char *folder, const struct blob *layer, struct blob *config,
                         struct error *error)
{
    AUTO_JSON cJSON *document = json_new_object();
    json_add_string(document, "architecture", "amd64");
    json_add_string(document, "os", "linux");
    json_add_object(document, "config");
    cJSON *root = json_add_object(document, "rootfs");
    json_add_string(root, "type", "layers");
    json_add_string(json_add_array(root, "diff_ids"), NULL, digest_name(&layer->digest).text);
    return write_blob(folder, document, config, error);
}

static bool write_manifest(const struct bundle *bundle, const char *folder,
                           const struct blob *layer, const struct blob *config,
                           struct blob *manifest, struct error *error)
{
    const struct container *agent = bundle->agent;
    AUTO_JSON cJSON *document = json_new_object();
    json_add_integer(document, "schemaVersion", 2);
    json_add_string(document, "mediaType", MEDIA_TYPE("manifest.v1+json"));
    json_add(document, "config", new_descriptor(MEDIA_TYPE("config.v1+json"), config));
    json_add(json_add_array(document, "layers"), NULL,
             new_descriptor(MEDIA_TYPE("layer.v1.tar"), layer));
    cJSON *notes = json_add_object(document, "annotations");
    json_add_string(notes, ANNOTATION("title"), agent->manifest.name);
    json_add_string(notes, ANNOTATION("version"), agent->manifest.version);
    json_add_string(notes, ANNOTATION("vendor"), agent->manifest.publisher);
    json_add_string(notes, "rvm.identity", digest_name(&agent->image.identity).text);
    return write_blob(folder, document, manifest, error);
}

static bool write_index(const char *folder, const struct blob *manifest, struct error *error)
{
    AUTO_JSON cJSON *document = json_new_object();
    json_add_integer(document, "schemaVersion", 2);
    json_add_string(document, "mediaType", MEDIA_TYPE("index.v1+json"));
    cJSON *entry = json_add(json_add_array(document, "manifests"), NULL,
                            new_descriptor(MEDIA_TYPE("manifest.v1+json"), manifest));
    json_add_string(json_add_object(entry, "annotations"), ANNOTATION("ref.name"), "latest");
    AUTO_BUFFER struct buffer text = {0};
    json_put_readable(&text, document);
    return target_store(folder, "index.json", buffer_span(&text), error) &&
           target_store(folder, "oci-layout",
                        span_of_string("{\"imageLayoutVersion\":\"1.0.0\"}\n"), error);
}

char *oci_layout_write(const struct bundle *bundle, const char *folder, struct error *error)
{
    struct blob layer = {0};
    struct blob config;
    struct blob manifest;
    AUTO_FREE char *blobs = string_format("%s/" BLOBS, folder);
    bool written = file_make_folders(blobs, 0755, error) &&
                   write_layer(bundle, folder, &layer, error) &&
                   write_config(folder, &layer, &config, error) &&
                   write_manifest(bundle, folder, &layer, &config, &manifest, error) &&
                   write_index(folder, &manifest, error);
    return written ? blob_path(&layer) : NULL;
}
