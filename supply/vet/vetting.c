#include "supply/vet/vetting.h"

#include "support/file.h"
#include "support/name_index.h"
#include "vmm/vmm.h"

#define FORGE_RECEIPTS "receipts.jsonl"
#define FORGE_RECEIPTS_MAX_SIZE (16 * MIB)

void vetting_release(struct vetting *vetting)
{
    for (enum probe_id id = 0; id < PROBE_COUNT; id++)
        probe_release(&vetting->checks[id]);
    permissions_release(&vetting->permissions);
    plan_release(&vetting->plan);
}

static void skip_from(struct vetting *vetting, enum probe_id first, const char *why)
{
    for (enum probe_id id = first; id < PROBE_COUNT; id++)
        probe_skip(&vetting->checks[id], "%s", why);
}

static bool vet_structure(struct vetting *vetting, struct contents *own)
{
    struct container *agent = &vetting->plan.agent;
    struct probe *check = &vetting->checks[PROBE_STRUCTURE];
    struct error error;
    if (!container_check_whole(agent, true, &error) || !contents_add(own, agent, &error))
        probe_fail(check, "%s", error.text);
    else if (!agent->is_agent)
        probe_fail(check, "its manifest describes no agent");
    probe_pass(check, "%zu segments match their hashes%s", agent->layout.segment_count,
               agent->manifest.bound ? "" : ", but its manifest does not bind them");
    return check->status == PROBE_PASSED;
}

/* The id of the last receipt for each subject. */
struct heads {
    struct name_index subjects;
    struct digest *ids;
    size_t count;
};

static void heads_release(struct heads *heads)
{
    name_index_release(&heads->subjects);
    memory_release(&heads->ids);
}

static bool follows(cJSON *receipt, struct heads *heads)
{
    const char *subject = json_get_string(receipt, "subject");
    AUTO_JSON cJSON *claimed = cJSON_DetachItemFromObjectCaseSensitive(receipt, "receiptId");
    AUTO_BUFFER struct buffer text = {0};
    cJSON_DeleteItemFromObjectCaseSensitive(receipt, "signatures");
    json_put_normal(&text, receipt);
    struct digest id = digest_of(buffer_span(&text));
    if (!subject || !cJSON_IsString(claimed) ||
        strcmp(claimed->valuestring, digest_name(&id).text) != 0)
        return false;
    size_t place = name_index_add(&heads->subjects, span_of_string(subject), heads->count);
    bool is_first = place == heads->count;
    bool is_linked =
        is_first ? cJSON_IsNull(json_get(receipt, "prevReceipt"))
                 : json_string_is(receipt, "prevReceipt", digest_name(&heads->ids[place]).text);
    if (is_first)
        heads->ids = memory_grow(heads->ids, heads->count++, sizeof id);
    heads->ids[place] = id;
    return is_linked;
}

static void vet_forge_receipts(struct probe *check, const char *folder)
{
    AUTO_FREE char *path = string_format("%s/" FORGE_RECEIPTS, folder);
    AUTO_BUFFER struct buffer text = {0};
    AUTO(heads_release) struct heads heads = {0};
    struct error error;
    if (!file_read(path, FORGE_RECEIPTS_MAX_SIZE, &text, &error)) {
        probe_fail(check, "%s", error.text);
        return;
    }
    struct reader lines = reader_of(buffer_span(&text));
    for (size_t number = 1; !reader_done(&lines); number++) {
        AUTO_JSON cJSON *receipt = json_parse(reader_until(&lines, '\n'), &error);
        if (!cJSON_IsObject(receipt) || !follows(receipt, &heads)) {
            probe_fail(check, "the chain in %s breaks at line %zu", path, number);
            return;
        }
    }
}

/* False if the container is not what it claims to be, and so must not run. */
static bool vet_signatures(struct vetting *vetting)
{
    const struct vet_settings *settings = vetting->settings;
    struct container *agent = &vetting->plan.agent;
    struct probe *check = &vetting->checks[PROBE_SIGNATURES];
    bool is_signed = layout_last(&agent->layout)->is_signed;
    struct error error;
    if (!container_check_signatures(agent, &settings->keys, &error))
        probe_fail(check, "%s", error.text);
    else if (agent->has_publisher)
        probe_pass(check, "by %s%s", key_id(&agent->publisher).text,
                   settings->keys.count ? "" : ", its own claim; --key PUB checks who that is");
    else if (is_signed)
        probe_skip(check, "it does not name its signer; pass --key PUB");
    else if (settings->allows_unsigned)
        probe_skip(check, "it is not signed");
    else
        probe_fail(check, "it is not signed; sign it, or pass --allow-unsigned");
    if (settings->receipts)
        vet_forge_receipts(check, settings->receipts);
    return check->status != PROBE_FAILED;
}

static void vet_permission(struct vetting *vetting, const struct permission *permission,
                           struct grants *together)
{
    struct probe *check = &vetting->checks[PROBE_CAPABILITIES];
    const char *class = class_name(permission->class);
    const char *excess = permission_excess(permission);
    if (excess)
        probe_fail(check, "the %s scope '%s' is too wide: %s", class, permission->scope, excess);
    uint64_t memory = permission_memory(permission);
    if (memory && (memory < VMM_MIN_MEMORY || memory > VMM_MAX_MEMORY))
        probe_fail(check,
                   "the memory scope '%s' cannot be given: a partition has from %zuM to %zuG",
                   permission->scope, VMM_MIN_MEMORY / MIB, VMM_MAX_MEMORY / GIB);
    if (!permission->is_limit && permission_is_granted(permission->class))
        probe_note(check, "no scope limits a grant of %s", class);
    if (!permission->is_limit)
        return;
    AUTO_BUFFER struct buffer grant = {0};
    struct error error;
    permission_put_grant(&grant, permission, "/");
    if (!plan_add_grant(together, &vetting->plan.agent, buffer_string(&grant), &error))
        probe_fail(check, "the %s scope '%s' cannot be granted: %s", class, permission->scope,
                   error.text);
}

/* False if no launch would accept its policy. */
static bool vet_capabilities(struct vetting *vetting)
{
    const struct container *agent = &vetting->plan.agent;
    struct probe *check = &vetting->checks[PROBE_CAPABILITIES];
    AUTO_GRANTS struct grants together = {0};
    permissions_read(&vetting->permissions, &agent->manifest);
    for (size_t i = 0; i < vetting->permissions.count; i++)
        vet_permission(vetting, &vetting->permissions.items[i], &together);

    AUTO_POLICY_SET struct policy_set policies = {0};
    struct error error;
    bool has_sound_policy = plan_add_publishers(&policies, agent, &error);
    if (!has_sound_policy)
        probe_fail(check, "%s", error.text);
    AUTO_BUFFER struct buffer classes = {0};
    class_set_put(&classes, &agent->manifest.classes, ", ");
    probe_pass(check, "it declares %s", classes.length ? buffer_string(&classes) : "nothing");
    return has_sound_policy;
}

bool vetting_run(struct vetting *vetting, struct error *error)
{
    AUTO_CONTENTS struct contents own = {0};
    if (!container_map(&vetting->plan.agent, vetting->settings->run.container, error))
        return false;
    if (!vet_structure(vetting, &own)) {
        skip_from(vetting, PROBE_SIGNATURES, "the container is not whole");
        return true;
    }
    bool is_genuine = vet_signatures(vetting);
    bool has_sound_policy = vet_capabilities(vetting);
    vet_entry(vetting);
    vet_secrets(vetting, &own);

    if (vetting->settings->inspects_only)
        skip_from(vetting, PROBE_START, "--inspect-only was given");
    else if (!is_genuine)
        skip_from(vetting, PROBE_START, "its signatures did not pass");
    else if (!has_sound_policy || vetting->checks[PROBE_ENTRY].status != PROBE_PASSED)
        skip_from(vetting, PROBE_START, "it cannot start");
    else
        return vet_behaviour(vetting, error);
    return true;
}
