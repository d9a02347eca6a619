#include "guard/host_policy.h"

#include "support/home.h"
#include "support/listing.h"
#include "support/stored.h"
#include "support/string_list.h"

#define SWITCHES_NAME "packs.json"
#define SWITCHES_VERSION 1
#define MAX_SWITCHES_SIZE (64 * KIB)

static const struct stored_format format = {SWITCHES_VERSION, MAX_SWITCHES_SIZE, "{\"packs\": {}}"};

static bool are_switches(const cJSON *stored)
{
    if (!stored_fits(stored, &format))
        return false;
    for (const cJSON *each = json_get(stored, "packs")->child; each; each = each->next) {
        if (!cJSON_IsBool(each))
            return false;
    }
    return true;
}

cJSON *host_packs_read(struct error *error)
{
    AUTO_FREE char *path = home_path(SWITCHES_NAME, error);
    if (!path)
        return NULL;
    AUTO_JSON cJSON *stored = stored_read(path, &format, error);
    if (are_switches(stored))
        return json_copy_object(json_get(stored, "packs"));
    if (stored)
        error_set(error, ERROR_CONFIG, "%s is not a list of packs of version %d", path,
                  SWITCHES_VERSION);
    error_advise(error, "remove it to go back to the default packs");
    return NULL;
}

bool host_pack_is_on(const cJSON *switches, const struct pack *pack)
{
    const cJSON *choice = json_get(switches, pack->name);
    return choice ? cJSON_IsTrue(choice) : pack_traits(pack)->is_for_hosts;
}

bool host_packs_switch(const char *const *names, size_t count, bool on, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!pack_find(names[i], error))
            return false;
    }
    AUTO_FD int lock = home_lock(SWITCHES_NAME ".lock", error);
    AUTO_FREE char *path = lock >= 0 ? home_path(SWITCHES_NAME, error) : NULL;
    cJSON *switches = path ? host_packs_read(error) : NULL;
    if (!switches)
        return false;
    AUTO_JSON cJSON *stored = json_new_object();
    json_add_u64(stored, "version", SWITCHES_VERSION);
    json_add(stored, "packs", switches);
    for (size_t i = 0; i < count; i++)
        json_add_bool(switches, names[i], on);
    return json_write_file(path, stored, error);
}

static bool add_packs(struct policy_set *set, struct error *error)
{
    AUTO_JSON cJSON *switches = host_packs_read(error);
    AUTO_STRING_LIST struct string_list disabled = {0};
    for (const struct pack *pack = pack_list; pack->name; pack++) {
        if (!host_pack_is_on(switches, pack))
            string_list_add(&disabled, pack->name);
    }
    return switches && policy_set_add_packs(set, disabled.items, disabled.count, error);
}

static bool add_users(struct policy_set *set, struct error *error)
{
    AUTO_FREE char *folder = home_path(HOST_POLICY_FOLDER, error);
    AUTO_LISTING struct listing listing = {0};
    if (!folder || !listing_read_if_any(&listing, folder, error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        AUTO_FREE char *path = string_format("%s/%s", folder, name);
        if (name[0] != '.' && span_ends_with(span_of_string(name), ".cedar") &&
            !policy_set_add_file(set, POLICY_OPERATOR, path, error))
            return false;
    }
    return true;
}

/* Whoever writes only forbids and approvals does not mean to refuse all else. */
static bool needs_default(const struct policy_set *set)
{
    bool has_own = false;
    for (const struct policy_file *file = set->files; file < &set->files[set->count]; file++) {
        has_own = has_own || file->author == POLICY_OPERATOR;
        for (size_t i = 0; i < file->rule_count; i++) {
            if (!file->rules[i].cedar->forbids && !file->rules[i].needs_approval)
                return false;
        }
    }
    return has_own;
}

bool host_policy_load(struct policy_set *set, struct error *error)
{
    static const char all[] = "@id(\"default\")\npermit (principal, action, resource);\n";
    return add_packs(set, error) && add_users(set, error) &&
           (!needs_default(set) || policy_set_add_named(set, POLICY_OPERATOR, "default.cedar",
                                                        "built in", span_of_string(all), error));
}
