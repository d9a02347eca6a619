#include "attest/attachments.h"

#include <fcntl.h>

#include "attest/finding.h"
#include "attest/folder.h"
#include "crypto/digest.h"
#include "support/listing.h"

static bool check_one(const char *folder, const char *name, cJSON *unseen, struct error *error)
{
    AUTO_JSON cJSON *expected = cJSON_DetachItemFromObjectCaseSensitive(unseen, name);
    if (!cJSON_IsString(expected))
        return fail_invalid(error, "%s was added later: no receipt names it", name);
    AUTO_BUFFER struct buffer bytes = {0};
    if (!folder_read(folder, name, ATTACHMENT_MAX_SIZE, &bytes, error))
        return false;
    struct digest digest = digest_of(buffer_span(&bytes));
    if (span_is(span_of_string(expected->valuestring), digest_name(&digest).text))
        return true;
    if (bytes.length == 0)
        return fail_undecidable(
            error, "%s is empty, as a power cut may leave it; remove it to check the rest", name);
    return fail_invalid(error, "%s was changed: it is not what its receipt names", name);
}

static bool check_policies(const char *folder, const char *part, cJSON *unseen, struct error *error)
{
    if (!folder_has(folder, part))
        return true;
    AUTO_FREE char *path = string_format("%s/%s", folder, part);
    AUTO_LISTING struct listing listing = {0};
    if (!listing_read(&listing, AT_FDCWD, path, path, error))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        const char *file = listing.entries[i]->d_name;
        AUTO_FREE char *name = string_format("%s/%s", part, file);
        /* Editors and file managers leave hidden files wherever they look. */
        if (*file != '.' && !check_one(folder, name, unseen, error))
            return false;
    }
    return true;
}

bool attachments_check(const char *folder, cJSON *unseen, struct error *error)
{
    if (folder_has(folder, WITNESS_LAUNCH_FILE) &&
        !check_one(folder, WITNESS_LAUNCH_FILE, unseen, error))
        return false;
    if (folder_has(folder, WITNESS_CUSTODY_FILE) &&
        !check_one(folder, WITNESS_CUSTODY_FILE, unseen, error))
        return false;
    return check_policies(folder, WITNESS_POLICY_FOLDER, unseen, error) &&
           check_policies(folder, WITNESS_REPLACED_FOLDER, unseen, error);
}
