#include "supply/bundle/build.h"

#include <sys/stat.h>

#include "rvf/base.h"
#include "supply/bundle/census.h"
#include "supply/bundle/provenance.h"
#include "supply/bundle/staging.h"
#include "supply/handover.h"
#include "support/file.h"
#include "support/text.h"

#define MANIFEST_VERSION 1
#define BUNDLES_FOLDER "bundles"

struct build {
    const struct build_order *order;
    struct container agent;
    struct container base;
    struct handover handover;
    struct staging staging;
    struct bundle bundle;
    struct buffer manifest;
    cJSON *targets; /* their names */
    cJSON *head;
    cJSON *contents;
    cJSON *archives;
    cJSON *files; /* from the top of the build */
};

static void build_release(struct build *build)
{
    json_release(&build->files);
    json_release(&build->archives);
    json_release(&build->contents);
    json_release(&build->head);
    json_release(&build->targets);
    buffer_release(&build->manifest);
    bundle_release(&build->bundle);
    staging_release(&build->staging);
    handover_release(&build->handover);
    container_release(&build->base);
    container_release(&build->agent);
}

static const char *mode_of(const struct build_order *order)
{
    return order->is_thin ? "thin" : "embedded";
}

/* A bundle's signature speaks for what is in it, so only the container's own signer makes one. */
static bool open_agent(struct build *build, struct error *error)
{
    const struct build_order *order = build->order;
    struct container *agent = &build->agent;
    struct acceptance acceptance = {&order->key->public_key, 1, &agent->image.identity};
    if (!container_map(agent, order->container, error))
        return false;
    if (container_verify(agent, &acceptance, error))
        return true;
    if (error->kind != ERROR_UNSIGNED)
        return false;
    /* No registry takes one, so a pointer to it could lead nowhere. */
    if (!order->allow_unsigned || order->is_thin)
        return fail(error, ERROR_UNSIGNED,
                    "%s is not signed; sign it, or pass --allow-unsigned for an embedded build",
                    order->container);
    container_release(agent);
    acceptance.key_count = 0;
    return container_map(agent, order->container, error) &&
           container_verify(agent, &acceptance, error);
}

static bool open_base(struct build *build, cJSON *warnings, struct error *error)
{
    const struct build_order *order = build->order;
    const struct manifest *manifest = &build->agent.manifest;
    if (manifest->run.base_name && !order->is_thin) {
        build->bundle.base = &build->base;
        return base_load(&build->base, &build->agent, order->base, &(struct acceptance){0}, error);
    }
    if (!manifest->run.base_name && !manifest_payload(manifest, PAYLOAD_ROOT))
        json_add_string(warnings, NULL,
                        "it has no root and names no base, so whoever runs it must pass --base");
    return !order->base || fail(error, ERROR_USAGE,
                                "--base: only an embedded bundle carries a base, and only the one "
                                "that its container names");
}

/* The link comes first, so that the bundles carry it. It is stored only if they all are made. */
static bool add_link(struct build *build, struct error *error)
{
    const struct build_order *order = build->order;
    const struct container *agent = &build->agent;
    AUTO_JSON cJSON *details = json_new_object();
    json_add_string(details, "mode", mode_of(order));
    json_add(details, "targets", cJSON_Duplicate(build->targets, true));
    struct handover_step step = {"build", .details = details, .key = order->key,
                                 .publisher = agent->has_publisher ? &agent->publisher : NULL};
    if (!handover_open(&build->handover, order->container, &agent->image.identity, error) ||
        !handover_add(&build->handover, &step, error))
        return false;
    build->head = custody_new_head(&build->handover.chain);
    return true;
}

/* rvforge's: the same for the same input, with no time and no path in it. */
static void put_manifest(struct build *build)
{
    const struct container *agent = &build->agent;
    char file_id[2 * sizeof(struct file_id) + 1];
    text_to_hex(file_id, span_of(agent->layout.page.file_id.bytes, sizeof(struct file_id)));
    AUTO_JSON cJSON *document = json_new_object();
    json_add_integer(document, "schemaVersion", MANIFEST_VERSION);
    cJSON *generator = json_add_object(document, "generator");
    json_add_string(generator, "name", "rvm");
    json_add_string(generator, "version", RVM_VERSION);
    cJSON *app = json_add_object(document, "app");
    json_add_string(app, "name", agent->manifest.name);
    json_add_string(app, "version", agent->manifest.version);
    json_add_string(app, "publisher", agent->manifest.publisher);
    json_add_string(app, "identifier", build->bundle.package);
    cJSON *rvf = json_add_object(document, "rvf");
    json_add_string(rvf, "sha256", digest_hex(&agent->image.identity).text);
    json_add_u64(rvf, "size", agent->image.bytes.length);
    json_add_string(rvf, "fileId", file_id);
    json_add_bool(rvf, "signaturePresent", agent->has_publisher);
    json_add(document, "targets", cJSON_Duplicate(build->targets, true));
    cJSON *packaging = json_add_object(document, "packaging");
    json_add_string(packaging, "mode", mode_of(build->order));
    if (build->order->registry)
        json_add_string(packaging, "distributionUrl", build->order->registry);
    INVARIANT(json_put_canonical(&build->manifest, document));
    buffer_put_u8(&build->manifest, '\n');
}

/* Adds the documents to a folder that has its archives, and signs for all of it, as `files`. */
static bool seal(const struct build *build, const char *folder, const cJSON *archives,
                 const cJSON *known, cJSON *files, struct error *error)
{
    const struct bundle *bundle = &build->bundle;
    const struct provenance provenance = {
        .identity = build->agent.image.identity,
        .container = basename(build->order->container),
        .is_thin = build->order->is_thin,
        .head = build->head,
        .archives = archives,
        .contents = build->contents,
    };
    return target_store(folder, PROVENANCE_MANIFEST_FILE, buffer_span(&build->manifest), error) &&
           target_store(folder, BUNDLE_INVENTORY, buffer_span(&bundle->inventory), error) &&
           target_store(folder, PROVENANCE_CHAIN_FILE, buffer_span(&bundle->chain->text), error) &&
           (!provenance.is_thin ||
            target_store(folder, BUNDLE_POINTER, buffer_span(&bundle->pointer), error)) &&
           census_take(folder, known, files, error) &&
           provenance_write(&provenance, folder, files, bundle->key, error);
}

static void add_beneath(cJSON *all, const struct bundle_target *target, const cJSON *entries)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        json_add_format(json_add(all, NULL, json_copy_object(entry)), "path",
                        BUNDLES_FOLDER "/%s/%s", target->name, json_get_string(entry, "path"));
    }
}

static bool stage(struct build *build, const struct bundle_target *target, cJSON *staged,
                  struct error *error)
{
    AUTO_FREE char *folder =
        string_format("%s/" BUNDLES_FOLDER "/%s", build->staging.folder, target->name);
    if (!file_make_folders(folder, ACCESSPERMS, error))
        return false;
    AUTO_FREE char *path = target->write(&build->bundle, folder, error);
    if (!path || !target_check(target->name, folder, path, build->contents, error))
        return false;
    AUTO_JSON cJSON *archives = json_new_array();
    cJSON *archive = json_add_object(archives, NULL);
    json_add_string(archive, "target", target->name);
    json_add_string(archive, "path", path);
    AUTO_JSON cJSON *files = json_new_array();
    if (!seal(build, folder, archives, NULL, files, error))
        return false;
    add_beneath(build->archives, target, archives);
    add_beneath(staged, target, files);
    return true;
}

static bool stage_all(struct build *build, struct error *error)
{
    AUTO_JSON cJSON *staged = json_new_array();
    for (size_t i = 0; i < TARGET_COUNT; i++) {
        if (build->order->targets[i] && !stage(build, &targets[i], staged, error))
            return fail_within(error, "the %s bundle", targets[i].name);
    }
    return seal(build, build->staging.folder, build->archives, staged, build->files, error);
}

static void describe(struct build *build, cJSON *result)
{
    struct digest manifest = digest_of(buffer_span(&build->manifest));
    json_add_string(result, "outDir", build->order->out);
    json_add_string(result, "manifestSha256", digest_hex(&manifest).text);
    json_add_string(result, "rvfIdentity", digest_hex(&build->agent.image.identity).text);
    json_add_string(result, "identity", digest_name(&build->agent.image.identity).text);
    json_add_string(result, "keyId", key_id(&build->order->key->public_key).text);
    json_add_string(result, "package", build->bundle.package);
    json_add(result, "targets", TAKE(build->targets));
    json_add_string(result, "packaging", mode_of(build->order));
    json_add(result, "bundles", TAKE(build->archives));
    json_add_string(result, "receiptId", json_get_string(build->head, "head"));
    json_add_bool(result, "packaged", true);
    json_add_string(result, "status", "built");
    json_add(result, "files", TAKE(build->files));
}

bool build_bundles(const struct build_order *order, cJSON *result, cJSON *warnings,
                   struct error *error)
{
    AUTO(build_release)
    struct build build = {.order = order,
                          .targets = json_new_array(),
                          .archives = json_new_array(),
                          .files = json_new_array()};
    build.bundle =
        (struct bundle){.agent = &build.agent, .key = order->key, .chain = &build.handover.chain};
    for (size_t i = 0; i < TARGET_COUNT; i++) {
        if (order->targets[i])
            json_add_string(build.targets, NULL, targets[i].name);
    }
    const char *const inputs[] = {".", order->container, order->key_file, order->base, NULL};
    if (!staging_open(&build.staging, order->out, order->force, inputs, error) ||
        !open_agent(&build, error) || !open_base(&build, warnings, error) ||
        !bundle_name(&build.bundle, order->package, error) || !add_link(&build, error) ||
        !bundle_fill(&build.bundle, order->is_thin, order->registry, error))
        return false;

    build.contents = bundle_new_contents(&build.bundle);
    put_manifest(&build);
    if (!stage_all(&build, error) || !staging_finish(&build.staging, error))
        return false;
    struct error unrecorded;
    if (!handover_commit(&build.handover, &unrecorded))
        json_add_format(warnings, NULL, "only the build has this step's receipt: %s",
                        unrecorded.text);
    describe(&build, result);
    return true;
}
