#include "broker/http/weights.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/entry.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_MANIFEST_SIZE (64 * KIB)

static bool read_members(struct weights *weights, const cJSON *manifest, struct error *error)
{
    static const char *const keys[] = {"weights", "size", "sha256", NULL};
    if (!entry_check_keys(manifest, keys, error))
        return false;
    const char *file = json_get_string(manifest, "weights");
    const char *digest = json_get_string(manifest, "sha256");
    struct reader hex = reader_of(span_of_string(digest ? digest : ""));
    reader_accept(&hex, "sha256:");
    if (!file || !json_get_u64(manifest, "size", &weights->size) || weights->size == 0 ||
        !text_from_hex(hex.rest, weights->sha256.bytes, DIGEST_SIZE))
        return fail(error, ERROR_CONFIG,
                    "expected {\"weights\": \"FILE.gguf\", \"size\": BYTES, \"sha256\": \"HEX\"}");
    AUTO_FREE char *folder = file_folder_of(weights->manifest_path);
    weights->path = *file == '/' ? string_copy(file) : string_format("%s/%s", folder, file);
    return true;
}

bool weights_read_manifest(struct weights *weights, cJSON *measured, struct error *error)
{
    AUTO_JSON cJSON *manifest = json_read_file(weights->manifest_path, MAX_MANIFEST_SIZE, error);
    if (!manifest)
        return false;
    if (!read_members(weights, manifest, error))
        return fail_within(error, "%s", weights->manifest_path);
    json_add_string(measured, "weights", digest_name(&weights->sha256).text);
    json_add_u64(measured, "size", weights->size);
    return true;
}

static bool compare(struct weights *weights, struct error *error)
{
    struct stat status;
    if (stat(weights->path, &status) < 0 || access(weights->path, R_OK) < 0)
        return fail_errno(error, "cannot read %s", weights->path);
    if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size != weights->size)
        return fail(error, ERROR_VERIFICATION, "%s is not a file of %" PRIu64 " bytes",
                    weights->path, weights->size);
    if (!image_load(&weights->image, weights->path, error))
        return false;
    return digest_equal(&weights->image.identity, &weights->sha256) ||
           fail(error, ERROR_VERIFICATION, "the SHA-256 of %s is %s, not %s", weights->path,
                digest_hex(&weights->image.identity).text, digest_hex(&weights->sha256).text);
}

bool weights_load(struct weights *weights, struct error *error)
{
    return compare(weights, error) ||
           fail_advising(error, "fetch the weights again, or correct %s", weights->manifest_path);
}

void weights_release(struct weights *weights)
{
    image_release(&weights->image);
    memory_release(&weights->manifest_path);
    memory_release(&weights->path);
}
