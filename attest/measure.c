#include "attest/measure.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define READ_CHUNK (16 * KIB)

static const char *const names[MEASURE_COUNT] = {
    [MEASURE_SUPERVISOR] = "supervisor", [MEASURE_VMM] = "vmm",       [MEASURE_KERNEL] = "kernel",
    [MEASURE_CONTAINER] = "container",   [MEASURE_BASE] = "base",     [MEASURE_ENTRY] = "entry",
    [MEASURE_MACHINE] = "machine",       [MEASURE_POLICY] = "policy", [MEASURE_GRANTS] = "grants",
};

const char *measure_name(enum measured part)
{
    return names[part];
}

bool measure_fd(int fd, const char *name, struct digest *digest, struct error *error)
{
    uint8_t chunk[READ_CHUNK];
    struct hasher hasher;
    hasher_start(&hasher);
    for (off_t offset = 0;;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof chunk, offset));
        if (got < 0 && errno == ESPIPE)
            got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got < 0)
            return fail_errno(error, "cannot read %s", name);
        if (got == 0)
            break;
        hasher_add(&hasher, span_of(chunk, (size_t)got));
        offset += got;
    }
    *digest = hasher_digest(&hasher);
    return true;
}

bool measure_file(const char *path, struct digest *digest, struct error *error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    return measure_fd(fd, path, digest, error);
}

struct digest measure_json(const cJSON *description)
{
    AUTO_BUFFER struct buffer text = {0};
    INVARIANT(json_put_canonical(&text, description));
    return digest_of(buffer_span(&text));
}

cJSON *measure_to_json(const struct measurements *measurements)
{
    cJSON *json = json_new_object();
    for (size_t part = 0; part < MEASURE_COUNT; part++) {
        const struct digest *digest = &measurements->of[part];
        struct digest_text name = digest_name(digest);
        bool absent = span_is_zero(span_of(digest->bytes, DIGEST_SIZE));
        json_add_string(json, names[part], absent ? NULL : name.text);
    }
    return json;
}

struct digest measure_launch(const struct measurements *measurements)
{
    AUTO_JSON cJSON *json = measure_to_json(measurements);
    return measure_json(json);
}

void measure_add_policy_file(cJSON *files, const char *name, const struct digest *digest)
{
    cJSON *file = json_add_object(files, NULL);
    json_add_string(file, "name", name);
    json_add_string(file, "sha256", digest_hex(digest).text);
}

struct digest measure_policy(const cJSON *files)
{
    AUTO_JSON cJSON *manifest = json_new_object();
    json_add_string(manifest, "construction", "acta-policy-digest-v1");
    json_add_string(manifest, "engine", "cedar");
    json_add(manifest, "files", cJSON_Duplicate(files, true));
    return measure_json(manifest);
}
