#include "tests/fuzz/forge.h"

#include <stdlib.h>

#include "crypto/key_record.h"
#include "tests/fuzz/fuzz.h"

static struct error error;

const char *forge_host(struct signing_key *host)
{
    const char *home = harness_scratch();
    setenv("RVM_HOME", home, true);
    key_from_seed(host, (const uint8_t[KEY_SEED_SIZE]){1});
    AUTO_JSON cJSON *file = json_new_object();
    json_add_integer(file, "version", 1);
    cJSON *record = json_add_object(json_add_array(file, "keys"), NULL);
    key_record_encode(record, host);
    json_add_string(record, "createdAt", "2000-01-01T00:00:00Z");
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, file);
    forge_file(home, HOST_KEY_FILE, buffer_span(&text));
    return home;
}

void forge_file(const char *folder, const char *name, struct span bytes)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    FUZZ_OK(file_make_folders(path, 0700, &error), &error);
    *slash = '/';
    fuzz_write(path, bytes);
}

void forge_empty(const char *folder)
{
    FUZZ_OK(file_remove_tree(folder, &error) && file_make_folders(folder, 0700, &error), &error);
}

void forge_member(const cJSON *object, const char *name, const char *value)
{
    if (json_string_is(object, name, BLANK))
        json_add_string((cJSON *)object, name, value);
}

void forge_digest(const cJSON *object, const char *name, struct span bytes)
{
    struct digest digest = digest_of(bytes);
    forge_member(object, name, digest_name(&digest).text);
}

cJSON *forge_parse(struct span text)
{
    AUTO_JSON cJSON *json = json_parse(text, &error);
    AUTO_BUFFER struct buffer canonical = {0};
    return cJSON_IsObject(json) && json_put_canonical(&canonical, json) ? TAKE(json) : NULL;
}
