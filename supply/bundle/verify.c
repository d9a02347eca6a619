#include "supply/bundle/verify.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "attest/finding.h"
#include "attest/folder.h"
#include "policy/path.h"
#include "supply/bundle/census.h"
#include "supply/bundle/provenance.h"
#include "supply/bundle/target.h"
#include "supply/handover.h"
#include "supply/pointer.h"
#include "support/file.h"

/* How far above a file its provenance can be: an OCI layout's blobs are two folders down. */
#define MAX_CLIMB 2

struct inquest {
    char *root;
    char *provenance_name;
    char *target; /* the one file that was asked about, from the root; or NULL */
    struct provenance provenance;
    struct custody chain;
    cJSON *found; /* the census */
    cJSON *files; /* {path, expectedSha256, actualSha256, ok} for each subject */
    struct buffer faults;
};

static void inquest_release(struct inquest *inquest)
{
    memory_release(&inquest->root);
    memory_release(&inquest->provenance_name);
    memory_release(&inquest->target);
    provenance_release(&inquest->provenance);
    custody_release(&inquest->chain);
    json_release(&inquest->found);
    json_release(&inquest->files);
    buffer_release(&inquest->faults);
}

static char *find_root(const char *file)
{
    AUTO_FREE char *folder = file_folder_of(file);
    for (int i = 0; i < MAX_CLIMB && !folder_has(folder, PROVENANCE_FILE); i++) {
        AUTO_FREE char *below = TAKE(folder);
        folder = file_folder_of(below);
    }
    return TAKE(folder);
}

static bool locate(struct inquest *inquest, const char *path, const char *provenance,
                   struct error *error)
{
    struct stat status;
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || stat(real, &status) < 0)
        return fail_errno(error, "cannot open %s", path);
    AUTO_FREE char *given = provenance ? realpath(provenance, NULL) : NULL;
    if (provenance && !given)
        return fail_errno(error, "cannot open %s", provenance);
    bool is_folder = S_ISDIR(status.st_mode);
    inquest->root = given ? file_folder_of(given) : is_folder ? string_copy(real) : find_root(real);
    inquest->provenance_name = string_copy(given ? basename(given) : PROVENANCE_FILE);
    if (!folder_has(inquest->root, inquest->provenance_name))
        return fail(error, ERROR_NOT_FOUND,
                    "%s has no " PROVENANCE_FILE "; name a folder that 'rvm build' has made", path);
    if (!path_is_within(span_of_string(real), span_of_string(inquest->root)))
        return fail_invalid(error, "%s is no part of the build in %s", path, inquest->root);
    if (!is_folder)
        inquest->target = string_copy(&real[strlen(inquest->root) + (inquest->root[1] != '\0')]);
    return true;
}

static void add_fault(struct inquest *inquest, const char *path, const char *fault)
{
    buffer_put_format(&inquest->faults, "%s%s%s", inquest->faults.length ? "; " : "", path, fault);
}

static bool read_chain(const struct inquest *inquest, const char *path, struct custody *chain,
                       struct error *error)
{
    const struct provenance *provenance = &inquest->provenance;
    AUTO_BUFFER struct buffer text = {0};
    return folder_read(inquest->root, path, CUSTODY_MAX_SIZE, &text, error) &&
           custody_parse(chain, buffer_span(&text), &provenance->identity, error) &&
           custody_check_head(chain, provenance->head, false, error) &&
           custody_check_publisher(chain, KEY_LIST_OF(&provenance->signer), error);
}

/* A digest can only say that a chain differs. Its links say where. */
static void add_change(struct inquest *inquest, const char *path)
{
    struct error cause;
    AUTO_CUSTODY struct custody chain = {0};
    const char *name = strrchr(path, '/');
    bool is_broken_chain = strcmp(name ? name + 1 : path, PROVENANCE_CHAIN_FILE) == 0 &&
                           !read_chain(inquest, path, &chain, &cause);
    AUTO_FREE char *fault = is_broken_chain ? string_format(": %s", cause.text) : NULL;
    add_fault(inquest, path, fault ?: " was changed");
}

static void check_subject(struct inquest *inquest, const cJSON *subject)
{
    const char *path = json_get_text(subject, "name");
    const char *expected = json_get_text(json_get(subject, "digest"), "sha256");
    const cJSON *found = census_find(inquest->found, path);
    cJSON *check = json_add_object(inquest->files, NULL);
    json_add_string(check, "path", path);
    json_add_string(check, "expectedSha256", expected);
    json_add_string(check, "actualSha256", json_get_string(found, "sha256"));
    json_add_bool(check, "ok", json_string_is(found, "sha256", expected));
    if (!found)
        add_fault(inquest, path, " is missing");
    else if (!json_get(found, "sha256"))
        add_fault(inquest, path, " is no longer a regular file");
    else if (!json_string_is(found, "sha256", expected))
        add_change(inquest, path);
}

static bool check_files(struct inquest *inquest, struct error *error)
{
    if (!census_take(inquest->root, NULL, inquest->found, error))
        return false;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, inquest->provenance.subjects)
        check_subject(inquest, entry);
    cJSON_ArrayForEach (entry, inquest->found) {
        const char *path = json_get_string(entry, "path");
        bool is_provenance =
            strcmp(path, inquest->provenance_name) == 0 && json_get(entry, "sha256");
        if (!is_provenance && !census_find(inquest->files, path))
            add_fault(inquest, path, " was added");
    }
    return inquest->faults.length == 0 ||
           fail_invalid(error, "%s", buffer_string(&inquest->faults));
}

static bool check_pointer(const struct inquest *inquest, struct error *error)
{
    const struct provenance *provenance = &inquest->provenance;
    const char *sha256 = json_get_string(census_find(inquest->found, BUNDLE_POINTER), "sha256");
    AUTO_FREE char *digest = string_format("sha256:%s", sha256 ?: "");
    if (!sha256 || !json_string_is(provenance->contents, BUNDLE_POINTER, digest))
        return fail_invalid(error, "its bundles do not carry " BUNDLE_POINTER);
    AUTO_FREE char *path = string_format("%s/" BUNDLE_POINTER, inquest->root);
    AUTO_POINTER struct pointer pointer = {0};
    const struct acceptance acceptance = {&provenance->signer, 1, &provenance->identity};
    return pointer_read(&pointer, path, error) &&
           (pointer_accept(&pointer, &acceptance, error) || fail_within(error, BUNDLE_POINTER));
}

/* The files are as they were signed. This asks whether the signer's account of them is true. */
static bool check_archives(const struct inquest *inquest, struct error *error)
{
    const struct provenance *provenance = &inquest->provenance;
    const cJSON *archive;
    cJSON_ArrayForEach (archive, provenance->archives) {
        const char *path = json_get_text(archive, "path");
        if (!census_find(inquest->files, path))
            return fail_invalid(error, "the archive %s is no subject of the provenance", path);
        if (!target_check(json_get_text(archive, "target"), inquest->root, path,
                          provenance->contents, error))
            return false;
    }
    if (provenance->is_thin)
        return check_pointer(inquest, error);
    return json_string_is(provenance->contents, BUNDLE_CONTAINER,
                          digest_name(&provenance->identity).text) ||
           fail_invalid(error, "its bundles do not carry the container that it names");
}

/* The container that was built, here or beside the build, if its chain holds the build's. */
static char *find_original(const struct inquest *inquest)
{
    const char *name = inquest->provenance.container;
    AUTO_FREE char *beside = string_format("%s/../%s", inquest->root, name);
    const char *const places[] = {name, beside};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct error none;
        AUTO_FREE char *file = string_format("%s" CUSTODY_SUFFIX, places[i]);
        AUTO_BUFFER struct buffer text = {0};
        if (custody_read(file, &text, &none) &&
            custody_goes_on_from(buffer_span(&text), buffer_span(&inquest->chain.text)))
            return string_copy(places[i]);
    }
    return NULL;
}

/* Never in the build, where nothing could tell a later link's loss. NULL, or the new head. */
static cJSON *record(const struct inquest *inquest, bool passed, struct error *error)
{
    const struct provenance *provenance = &inquest->provenance;
    const struct custody_link *built = &inquest->chain.links[inquest->chain.count - 1];
    bool has_publisher = json_string_is(built->payload, "role", CUSTODY_PUBLISHER);
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "build_seq", inquest->chain.count - 1);
    json_add_integer(details, "files", cJSON_GetArraySize(inquest->files));
    struct handover_step step = {"verify", !passed, details,
                                 .publisher = has_publisher ? &provenance->signer : NULL};
    AUTO_FREE char *original = find_original(inquest);
    AUTO_HANDOVER struct handover handover = {0};
    bool recorded = (original ? handover_open(&handover, original, &provenance->identity, error)
                              : handover_adopt(&handover, NULL, &provenance->identity,
                                               buffer_span(&inquest->chain.text), error)) &&
                    handover_add(&handover, &step, error) && handover_commit(&handover, error);
    return recorded ? custody_new_head(&handover.chain) : NULL;
}

static void describe(struct inquest *inquest, cJSON *result)
{
    const struct provenance *provenance = &inquest->provenance;
    json_add_string(result, "root", inquest->root);
    json_add_format(result, "provenancePath", "%s/%s", inquest->root, inquest->provenance_name);
    json_add_bool(result, "verified", true);
    json_add_string(result, "rvfIdentity", digest_hex(&provenance->identity).text);
    json_add_string(result, "identity", digest_name(&provenance->identity).text);
    json_add_string(result, "keyId", key_id(&provenance->signer).text);
    const cJSON *checked = census_find(inquest->files, PROVENANCE_MANIFEST_FILE);
    cJSON *manifest = json_add_object(result, "manifestSha256");
    json_add_string(manifest, "expected", json_get_string(checked, "expectedSha256"));
    json_add_string(manifest, "actual", json_get_string(checked, "actualSha256"));
    json_add_bool(manifest, "ok", checked != NULL);
    if (inquest->target && census_find(inquest->files, inquest->target))
        json_add(result, "target", json_copy_object(census_find(inquest->files, inquest->target)));
    json_add(result, "files", TAKE(inquest->files));
    json_add_array(result, "failures");
    cJSON *chain = json_add_object(result, "witnessChain");
    json_add_bool(chain, "ok", true);
    json_add_u64(chain, "count", inquest->chain.count);
    json_add_array(chain, "problems");
    cJSON *links = json_add_array(chain, "links");
    for (size_t i = 0; i < inquest->chain.count; i++)
        json_add(links, NULL, json_copy_object(inquest->chain.links[i].payload));
}

bool verify_build(const char *path, const char *provenance, const struct key_list *keys,
                  cJSON *result, cJSON *warnings, struct error *error)
{
    AUTO(inquest_release)
    struct inquest inquest = {.found = json_new_array(), .files = json_new_array()};
    if (!locate(&inquest, path, provenance, error) ||
        !provenance_read(&inquest.provenance, inquest.root, inquest.provenance_name, keys, error))
        return false;
    struct error other;
    bool has_chain = read_chain(&inquest, PROVENANCE_CHAIN_FILE, &inquest.chain, &other);
    bool passed = check_files(&inquest, error) && check_archives(&inquest, error) &&
                  (has_chain || fail_invalid(error, PROVENANCE_CHAIN_FILE ": %s", other.text));
    bool is_decided = has_chain && (passed || error->kind == ERROR_VERIFICATION);
    AUTO_JSON cJSON *head = is_decided ? record(&inquest, passed, &other) : NULL;
    if (!passed)
        return fail_within(error, "%s", inquest.root);
    describe(&inquest, result);
    if (head)
        json_add_string(json_add_object(result, "receipt"), "receiptId",
                        json_get_string(head, "head"));
    else
        json_add_format(warnings, NULL, "this step was not recorded: %s", other.text);
    return true;
}
