#include "broker/files/files.h"
#include "broker/process/jailer.h"
#include "partition/amend/amend.h"
#include "partition/partition.h"
#include "partition/roots.h"

/*
 * Folders that have ended count too: what the agent could once replace, it may have. The
 * partition's own programs come last, since passing shows them the new folder.
 */
bool amend_guard(struct partition *partition, struct plan *addition, size_t folder_count,
                 struct error *error)
{
    struct services *services = &partition->plan.services;
    if (folder_count == 0 && !services->jailer && !addition->services.jailer)
        return true;
    AUTO_ROOTS struct roots roots = {0};
    if (!roots_gather(&roots, partition->options, &partition->plan, error) ||
        !roots_gather(&roots, partition->options, addition, error))
        return false;
    struct broker_options reach = {
        .witness = partition->witness,
        .services = &addition->services,
        .folders = partition->folders,
        .folder_count = folder_count,
        .roots = roots.items,
        .root_count = roots.count,
    };
    if (!files_guard(partition->broker, &reach, error) || !jailer_open(&reach, error))
        return false;
    reach.services = services;
    return jailer_open(&reach, error);
}
