#include "rvf/oci/choose.h"

enum fitness {
    UNFIT,
    FIT_ON_NEWER_PROCESSORS,
    FIT,
};

/* What the two kinds of list have in common. */
struct candidate {
    const cJSON *json;
    enum fitness fitness;
    bool is_named; /* by the tag that is sought */
    const char *identity;
};

struct choice {
    const char *tag;
    struct candidate best;
    bool is_ambiguous;
    struct buffer offered; /* for the error */
};

static void choice_release(struct choice *choice)
{
    buffer_release(&choice->offered);
}

bool choose_is_index(const cJSON *descriptor)
{
    return json_string_is(descriptor, "mediaType", "application/vnd.oci.image.index.v1+json") ||
           json_string_is(descriptor, "mediaType",
                          "application/vnd.docker.distribution.manifest.list.v2+json");
}

/* Signatures and bills of materials are listed beside images. */
static bool is_image(const cJSON *descriptor)
{
    if (json_get(descriptor, "artifactType") ||
        json_get(json_get(descriptor, "annotations"), "io.containerd.manifest.subject"))
        return false;
    return choose_is_index(descriptor) ||
           json_string_is(descriptor, "mediaType", "application/vnd.oci.image.manifest.v1+json") ||
           json_string_is(descriptor, "mediaType",
                          "application/vnd.docker.distribution.manifest.v2+json");
}

static enum fitness fitness_of(const cJSON *platform)
{
    if (!cJSON_IsObject(platform))
        return FIT;
    if (!json_string_is(platform, "os", OCI_OS) ||
        !json_string_is(platform, "architecture", OCI_ARCHITECTURE))
        return UNFIT;
    const char *variant = json_get_string(platform, "variant");
    return !variant || !*variant || strcmp(variant, "v1") == 0 ? FIT : FIT_ON_NEWER_PROCESSORS;
}

static void offer(struct choice *choice, const char *name)
{
    buffer_put_format(&choice->offered, "%s%s", choice->offered.length ? ", " : "", name);
}

/* docker.io/library/debian:12 is also library/debian:12, debian:12 and 12. */
static bool is_sought(const struct choice *choice, const char *name)
{
    if (!choice->tag || !name || strlen(name) < strlen(choice->tag))
        return false;
    size_t start = strlen(name) - strlen(choice->tag);
    return strcmp(&name[start], choice->tag) == 0 && (start == 0 || strchr("/:", name[start - 1]));
}

static void consider(struct choice *choice, struct candidate candidate)
{
    if (candidate.fitness == UNFIT || (choice->tag && !candidate.is_named))
        return;
    if (candidate.fitness > choice->best.fitness) {
        choice->best = candidate;
        choice->is_ambiguous = false;
    } else if (candidate.fitness == choice->best.fitness) {
        choice->is_ambiguous |= strcmp(candidate.identity, choice->best.identity) != 0;
    }
}

static const char *or_unknown(const char *text)
{
    return text ? text : "unknown";
}

static void consider_descriptor(struct choice *choice, const cJSON *descriptor)
{
    const cJSON *annotations = json_get(descriptor, "annotations");
    const char *full_name = json_get_string(annotations, "io.containerd.image.name");
    const char *name = json_get_string(annotations, "org.opencontainers.image.ref.name");
    const char *digest = or_unknown(json_get_string(descriptor, "digest"));
    const cJSON *platform = json_get(descriptor, "platform");

    offer(choice, full_name ? full_name : name ? name : digest);
    if (cJSON_IsObject(platform))
        buffer_put_format(&choice->offered, " (%s/%s)", or_unknown(json_get_string(platform, "os")),
                          or_unknown(json_get_string(platform, "architecture")));
    bool is_named =
        is_sought(choice, full_name) || is_sought(choice, name) || is_sought(choice, digest);
    consider(choice, (struct candidate){descriptor, fitness_of(platform), is_named, digest});
}

static void consider_descriptors(struct choice *choice, const cJSON *manifests)
{
    const cJSON *descriptor;
    cJSON_ArrayForEach (descriptor, manifests) {
        if (is_image(descriptor))
            consider_descriptor(choice, descriptor);
    }
}

static void consider_saved(struct choice *choice, const cJSON *image)
{
    const char *config = or_unknown(json_get_string(image, "Config"));
    const cJSON *tags = json_get(image, "RepoTags");
    bool is_named = is_sought(choice, config);
    if (cJSON_GetArraySize(tags) == 0)
        offer(choice, config);
    const cJSON *tag;
    cJSON_ArrayForEach (tag, tags) {
        offer(choice, or_unknown(cJSON_GetStringValue(tag)));
        is_named |= is_sought(choice, cJSON_GetStringValue(tag));
    }
    consider(choice, (struct candidate){image, FIT, is_named, config});
}

static const cJSON *conclude(struct choice *choice, struct error *error)
{
    const char *offered = choice->offered.length ? buffer_string(&choice->offered) : "nothing";
    if (choice->is_ambiguous)
        error_set(error, ERROR_USAGE,
                  "it holds several images; name one as PATH:TAG or PATH:DIGEST, from %s", offered);
    else if (!choice->best.json && choice->tag)
        error_set(error, ERROR_NOT_FOUND,
                  "it has no image '%s' for " OCI_OS "/" OCI_ARCHITECTURE "; it holds %s",
                  choice->tag, offered);
    else if (!choice->best.json)
        error_set(error, ERROR_TARGET,
                  "it has no image for " OCI_OS "/" OCI_ARCHITECTURE "; it holds %s", offered);
    return choice->is_ambiguous ? NULL : choice->best.json;
}

const cJSON *choose_descriptor(const cJSON *manifests, const char *tag, struct error *error)
{
    AUTO(choice_release) struct choice choice = {.tag = tag};
    consider_descriptors(&choice, manifests);
    return conclude(&choice, error);
}

const cJSON *choose_platform(const cJSON *manifests, struct error *error)
{
    AUTO(choice_release) struct choice choice = {0};
    consider_descriptors(&choice, manifests);
    choice.is_ambiguous = false;
    return conclude(&choice, error);
}

const cJSON *choose_saved(const cJSON *images, const char *tag, struct error *error)
{
    AUTO(choice_release) struct choice choice = {.tag = tag};
    const cJSON *image;
    cJSON_ArrayForEach (image, images)
        consider_saved(&choice, image);
    return conclude(&choice, error);
}
