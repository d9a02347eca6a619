/* rvm grant: the grant is planned on its own, as if for a launch, and then joins the others. */
#include "broker/files/files.h"
#include "broker/judge.h"
#include "broker/peers/peers.h"
#include "broker/peers/terms.h"
#include "partition/amend/amend.h"
#include "partition/channel.h"
#include "policy/path.h"
#include "support/clock.h"

#define ENDED_FOLDERS_KEPT 8

struct trial {
    struct grants standing; /* those that still hold, and last the new one */
    struct plan addition;   /* only its `grants`, which are borrowed, and its `services` */
    struct granted_folder folder;
};

static void trial_release(struct trial *trial)
{
    services_release(&trial->addition.services);
    grants_release(&trial->standing);
    fd_release(&trial->folder.fd);
}

static bool read_grant(struct trial *trial, const struct partition *partition, const char *text,
                       struct error *error)
{
    const struct gate *gate = &partition->gate;
    if (gate->capability_count == GRANT_MAX_TOTAL)
        return fail(error, ERROR_POLICY, "it has had %d grants, which is all that one run may have",
                    GRANT_MAX_TOTAL);
    for (size_t i = 0; i < gate->capability_count; i++) {
        const struct capability *each = &gate->capabilities[i];
        /* A state keeps its place in the guest to the end of the run. */
        if (each->class == CLASS_STATE || !capability_has_ended(each))
            grants_add_copy(&trial->standing, each->grant);
    }
    if (!plan_add_grant(&trial->standing, &partition->plan.agent, text, error))
        return false;
    struct grant *grant = &trial->standing.items[trial->standing.count - 1];
    trial->addition.grants = (struct grants){grant, 1};
    return grant->class != CLASS_STATE ||
           fail(error, ERROR_USAGE,
                "a persistent state is measured at the launch; give 'rvm run' this grant");
}

static bool open_folder(struct trial *trial, struct partition *partition, struct error *error)
{
    const struct grant *grant = trial->addition.grants.items;
    if (peers_hold_place(partition->broker, grant->scope))
        return fail(error, ERROR_POLICY,
                    "%s overlaps a folder that another partition has handed over; grant it at "
                    "another path",
                    grant->scope);
    if (!channel_open_folder(grant, &trial->folder, error))
        return false;
    partition->folders[partition->folder_count] = trial->folder;
    return true;
}

/* `news` gets what was measured of the services that the grant brings. */
static bool prepare(struct trial *trial, struct partition *partition, cJSON *news,
                    struct error *error)
{
    struct services *services = &partition->plan.services;
    struct service_settings settings = services->settings;
    settings.grants = &trial->addition.grants;
    bool is_folder = trial->addition.grants.items->class == CLASS_FILESYSTEM;
    if (is_folder)
        return open_folder(trial, partition, error) &&
               amend_guard(partition, &trial->addition, partition->folder_count + 1, error);
    return services_plan(&trial->addition.services, &settings, error) &&
           amend_guard(partition, &trial->addition, partition->folder_count, error) &&
           services_annex(services, &trial->addition.services, news, error);
}

/*
 * A folder that has ended stays in the guest, and refuses, until another needs its place or too
 * many have followed it: each holds a descriptor, a connection and some of the guest's memory.
 */
static void displace_ended(struct partition *partition, const char *place)
{
    struct span wanted = span_of_string(place);
    size_t kept = 0;
    for (size_t i = partition->folder_count; i > 0; i--) {
        struct granted_folder *old = &partition->folders[i - 1];
        struct span taken = span_of_string(old->guest_path);
        if (old->is_displaced)
            continue;
        bool is_in_the_way = path_is_within(wanted, taken) || path_is_within(taken, wanted);
        bool has_ended = capability_has_ended(gate_find(&partition->gate, CLASS_FILESYSTEM, taken));
        if (!is_in_the_way && (!has_ended || kept++ < ENDED_FOLDERS_KEPT))
            continue;
        files_displace(partition->broker->files, i - 1, old);
        session_send_frame(&partition->broker->session, FRAME_FOLDER_GONE, (struct span){0}, taken);
    }
}

static bool add_folder(struct trial *trial, struct partition *partition, const struct grant *grant)
{
    displace_ended(partition, grant->scope);
    struct granted_folder *folder = &partition->folders[partition->folder_count++];
    folder->guest_path = grant->scope;
    folder->fd = fd_take(&trial->folder.fd);
    struct error error;
    if (files_add_folder(partition->broker->files, folder, &error))
        return true;
    broker_fail(partition->broker, &error);
    return false;
}

/* Nothing is served between here and the receipt. False if the partition has failed. */
static bool commit(struct trial *trial, struct partition *partition, uint64_t expires,
                   cJSON *details)
{
    const struct grant *grant =
        grants_add_copy(&partition->plan.grants, trial->addition.grants.items);
    const struct capability *capability = gate_extend(&partition->gate, expires);
    AUTO_BUFFER struct buffer text = {0};
    grant_put(&text, grant);
    witness_add_name(details, "grant", buffer_span(&text));
    return (grant->class != CLASS_FILESYSTEM || add_folder(trial, partition, grant)) &&
           peers_announce_grant(partition->broker, capability, details);
}

static uint64_t expiry_of(const cJSON *head)
{
    uint64_t lifetime;
    if (!json_get_u64(head, "lifetime_ms", &lifetime) || lifetime > UINT64_MAX / MILLISECOND)
        return CAPABILITY_NEVER_EXPIRES;
    return terms_deadline(lifetime * MILLISECOND);
}

void answer_grant(struct partition *partition, struct control_request *request)
{
    AUTO(trial_release) struct trial trial = {.folder.fd = -1};
    AUTO_JSON cJSON *details = json_new_object();
    struct error error;
    if (!read_grant(&trial, partition, buffer_string(&request->packet.body), &error) ||
        !prepare(&trial, partition, json_add_object(details, "services"), &error))
        operator_refuse(partition, request, &error);
    else if (commit(&trial, partition, expiry_of(request->packet.head), details))
        control_answer(request->socket, details);
}
