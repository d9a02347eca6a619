#include "supply/bundle/provenance.h"

#include "attest/finding.h"
#include "attest/folder.h"
#include "supply/bundle/target.h"
#include "supply/dsse.h"
#include "support/clock.h"

#define ENVELOPE_TYPE "application/vnd.in-toto+json"
#define STATEMENT_TYPE "https://in-toto.io/Statement/v1"
#define PREDICATE_TYPE "https://slsa.dev/provenance/v1"
#define BUILD_TYPE "urn:rvm:build:1"
#define CHECKSUMS_FILE "checksums.txt"
#define MAX_SIZE MIB

void provenance_release(struct provenance *provenance)
{
    json_release(&provenance->statement);
}

static void add_resource(cJSON *array, const char *name, const char *sha256)
{
    cJSON *resource = json_add_object(array, NULL);
    json_add_string(resource, "name", name);
    json_add_string(json_add_object(resource, "digest"), "sha256", sha256);
}

static void add_definition(cJSON *predicate, const struct provenance *provenance)
{
    cJSON *definition = json_add_object(predicate, "buildDefinition");
    json_add_string(definition, "buildType", BUILD_TYPE);
    cJSON *asked = json_add_object(definition, "externalParameters");
    json_add_string(asked, "container", provenance->container);
    json_add_string(asked, "identity", digest_name(&provenance->identity).text);
    json_add_string(asked, "mode", provenance->is_thin ? "thin" : "embedded");
    cJSON *ours = json_add_object(definition, "internalParameters");
    json_add(ours, "custody", json_copy_object(provenance->head));
    json_add(ours, "archives", cJSON_Duplicate(provenance->archives, true));
    json_add(ours, "contents", json_copy_object(provenance->contents));
    add_resource(json_add_array(definition, "resolvedDependencies"), provenance->container,
                 digest_hex(&provenance->identity).text);
}

static cJSON *new_statement(const struct provenance *provenance, const cJSON *files,
                            const struct public_key *builder)
{
    cJSON *statement = json_new_object();
    json_add_string(statement, "_type", STATEMENT_TYPE);
    cJSON *subjects = json_add_array(statement, "subject");
    const cJSON *file;
    cJSON_ArrayForEach (file, files)
        add_resource(subjects, json_get_string(file, "path"), json_get_string(file, "sha256"));
    json_add_string(statement, "predicateType", PREDICATE_TYPE);
    cJSON *predicate = json_add_object(statement, "predicate");
    add_definition(predicate, provenance);
    cJSON *run = json_add_object(predicate, "runDetails");
    cJSON *who = json_add_object(run, "builder");
    json_add_format(who, "id", "urn:rvm:publisher:%s", key_id(builder).text);
    json_add_string(json_add_object(who, "version"), "rvm", RVM_VERSION);
    json_add_string(json_add_object(run, "metadata"), "finishedOn",
                    clock_timestamp(clock_wall()).text);
    return statement;
}

static bool store(const char *folder, const char *name, struct span bytes, cJSON *files,
                  struct error *error)
{
    struct digest digest = digest_of(bytes);
    cJSON *file = json_add_object(files, NULL);
    json_add_string(file, "path", name);
    json_add_string(file, "sha256", digest_hex(&digest).text);
    json_add_u64(file, "size", bytes.length);
    return target_store(folder, name, bytes, error);
}

bool provenance_write(const struct provenance *provenance, const char *folder, cJSON *files,
                      const struct signing_key *key, struct error *error)
{
    AUTO_BUFFER struct buffer sums = {0};
    const cJSON *file;
    cJSON_ArrayForEach (file, files) {
        const char *path = json_get_string(file, "path");
        if (!json_get(file, "sha256"))
            return fail(error, ERROR_IO, "something else has put %s in %s", path, folder);
        buffer_put_format(&sums, "%s  %s\n", json_get_string(file, "sha256"), path);
    }
    struct signature signature = key_sign(key, buffer_span(&sums));
    if (!store(folder, CHECKSUMS_FILE, buffer_span(&sums), files, error) ||
        !store(folder, CHECKSUMS_FILE ".sig", span_of(signature.bytes, SIGNATURE_SIZE), files,
               error))
        return false;
    AUTO_JSON cJSON *statement = new_statement(provenance, files, &key->public_key);
    AUTO_BUFFER struct buffer envelope = {0};
    dsse_put(&envelope, ENVELOPE_TYPE, statement, key);
    return store(folder, PROVENANCE_FILE, buffer_span(&envelope), files, error);
}

static bool take_apart(struct provenance *provenance, struct error *error)
{
    const cJSON *statement = provenance->statement;
    const cJSON *definition = json_get(json_get(statement, "predicate"), "buildDefinition");
    if (!json_string_is(statement, "_type", STATEMENT_TYPE) ||
        !json_string_is(statement, "predicateType", PREDICATE_TYPE) ||
        !json_string_is(definition, "buildType", BUILD_TYPE))
        return fail_invalid(error, "it is not of the build type " BUILD_TYPE "; try a later rvm");
    const cJSON *asked = json_get(definition, "externalParameters");
    const cJSON *ours = json_get(definition, "internalParameters");
    provenance->subjects = json_get(statement, "subject");
    provenance->container = json_get_string(asked, "container");
    provenance->is_thin = json_string_is(asked, "mode", "thin");
    provenance->head = json_get(ours, "custody");
    provenance->archives = json_get(ours, "archives");
    provenance->contents = json_get(ours, "contents");
    return (cJSON_IsArray(provenance->subjects) && cJSON_IsArray(provenance->archives) &&
            provenance->archives->child && cJSON_IsObject(provenance->contents) &&
            provenance->container && !strchr(provenance->container, '/') &&
            digest_parse_name(json_get_string(asked, "identity"), &provenance->identity)) ||
           fail_invalid(error, "its statement is malformed");
}

bool provenance_read(struct provenance *provenance, const char *folder, const char *name,
                     const struct key_list *keys, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!folder_read(folder, name, MAX_SIZE, &text, error))
        return false;
    provenance->statement =
        dsse_verify(buffer_span(&text), ENVELOPE_TYPE, keys, &provenance->signer, error);
    return (provenance->statement && take_apart(provenance, error)) ||
           fail_within(error, "%s/%s", folder, name);
}
