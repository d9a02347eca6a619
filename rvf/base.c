#include "rvf/base.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "support/home.h"
#include "support/listing.h"

static bool is_name(const char *choice)
{
    return !strchr(choice, '/') && !span_ends_with(span_of_string(choice), BASE_EXTENSION);
}

char *base_path(const char *choice, struct error *error)
{
    if (!is_name(choice))
        return string_copy(choice);
    AUTO_FREE char *relative = string_format(BASE_FOLDER "/%s" BASE_EXTENSION, choice);
    AUTO_FREE char *at_home = home_path(relative, error);
    if (!at_home || access(at_home, F_OK) == 0 || errno != ENOENT)
        return TAKE(at_home);
    struct error ignored;
    AUTO_FREE char *shipped = home_companion(relative, &ignored);
    return shipped && access(shipped, F_OK) == 0 ? TAKE(shipped) : TAKE(at_home);
}

static bool list_folder(cJSON *bases, bool is_shipped, struct error *error)
{
    AUTO_FREE char *folder = (is_shipped ? home_companion : home_path)(BASE_FOLDER, error);
    AUTO_LISTING struct listing listing = {0};
    if (!folder || !listing_read_if_any(&listing, folder, error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        char *name = listing.entries[i]->d_name;
        if (is_name(name))
            continue;
        AUTO_FREE char *path = string_format("%s/%s", folder, name);
        *strrchr(name, '.') = '\0';
        cJSON *item = json_add_object(bases, NULL);
        json_add_string(item, "name", name);
        json_add_string(item, "path", path);
        json_add_bool(item, "shipped", is_shipped);
    }
    return true;
}

bool base_list(cJSON *bases, struct error *error)
{
    return list_folder(bases, false, error) && list_folder(bases, true, error);
}

static bool load_choice(struct container *base, const char *choice, struct error *error)
{
    AUTO_FREE char *path = base_path(choice, error);
    if (!path)
        return false;
    if (container_load(base, path, error))
        return true;
    if (!is_name(choice))
        return fail_within(error, "the base");
    if (error->system_code == ENOENT)
        error_set(error, ERROR_NOT_FOUND,
                  "no base is installed as %s; run 'rvm base build %s', or give a file, as in ./%s",
                  path, choice, choice);
    return false;
}

static bool verify_base(struct container *base, const struct acceptance *acceptance,
                        struct error *error)
{
    if (!container_verify(base, acceptance, error))
        return fail_within(error, "the base");
    if (!manifest_payload(&base->manifest, PAYLOAD_ROOT) || base->manifest.run.base_name)
        return fail(error, ERROR_MANIFEST,
                    "%s cannot be a base; a base has a root layer, and no base of its own",
                    base->path);
    return true;
}

static bool verify_as_it_is(struct container *base, struct error *error)
{
    return verify_base(base, &(struct acceptance){.identity = &base->image.identity}, error);
}

bool base_open(struct container *base, const char *choice, struct error *error)
{
    return load_choice(base, choice, error) && verify_as_it_is(base, error);
}

bool base_open_signed(struct container *base, const char *choice, const struct public_key *keys,
                      size_t key_count, struct error *error)
{
    if (is_name(choice))
        return base_open(base, choice, error);
    struct acceptance signers = {.keys = keys, .key_count = key_count};
    return load_choice(base, choice, error) && verify_base(base, &signers, error);
}

static bool keep_if_identical(struct container *base, const struct digest *identity)
{
    if (digest_equal(&base->image.identity, identity))
        return true;
    container_release(base);
    return false;
}

/* Each candidate is read whole, so the one with the likely name goes first. */
static bool find_installed(struct container *base, const struct run_spec *run)
{
    struct error ignored;
    if (is_name(run->base_name) && load_choice(base, run->base_name, &ignored) &&
        keep_if_identical(base, &run->base_identity))
        return true;
    AUTO_JSON cJSON *bases = json_new_array();
    if (!base_list(bases, &ignored))
        return false;
    for (const cJSON *item = bases->child; item; item = item->next) {
        if (container_load(base, json_get_string(item, "path"), &ignored) &&
            keep_if_identical(base, &run->base_identity))
            return true;
    }
    return false;
}

static bool load_signed_base(struct container *base, const struct container *agent,
                             const char *choice, struct error *error)
{
    const struct run_spec *run = &agent->manifest.run;
    bool is_verified = base->path != NULL;
    if (!is_verified && !choice && !find_installed(base, run))
        return fail(error, ERROR_NOT_FOUND,
                    "%s needs the base '%.100s' (%s), which is not installed; pass the publisher's "
                    "copy with --base FILE, or try 'rvm base build NAME'",
                    agent->path, run->base_name, digest_name(&run->base_identity).text);
    if (!is_verified && choice && !load_choice(base, choice, error))
        return false;
    if (!digest_equal(&base->image.identity, &run->base_identity))
        return fail(error, ERROR_VERIFICATION,
                    "%s is not the base that %s was signed for; pass the file whose identity is %s",
                    base->path, agent->path, digest_name(&run->base_identity).text);
    return is_verified || verify_as_it_is(base, error);
}

bool base_load(struct container *base, const struct container *agent, const char *choice,
               const struct acceptance *acceptance, struct error *error)
{
    if (agent->manifest.run.base_name)
        return load_signed_base(base, agent, choice, error);
    container_release(base);
    if (manifest_payload(&agent->manifest, PAYLOAD_ROOT))
        return !choice || fail(error, ERROR_VERIFICATION,
                               "%s was signed to run on no base; leave out --base", agent->path);
    if (!choice)
        return fail(error, ERROR_USAGE,
                    "%s has no root filesystem; name a base to run it on with --base FILE|NAME",
                    agent->path);
    /* The pinned identity is the agent's, and says nothing of a base that the agent never named. */
    return base_open_signed(base, choice, acceptance->keys, acceptance->key_count, error);
}
