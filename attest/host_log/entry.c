#include "attest/host_log/entry.h"

#include <inttypes.h>

#include "attest/finding.h"
#include "support/clock.h"
#include "support/json_equal.h"

#define ENTRY_VERSION 1

static cJSON *new_entry(const char *type, const char *partition)
{
    cJSON *entry = json_new_object();
    json_add_integer(entry, "version", ENTRY_VERSION);
    json_add_string(entry, "type", type);
    json_add_string(entry, "partition", partition);
    return entry;
}

cJSON *host_entry_of_launch(const cJSON *launch_payload)
{
    static const char *const named[] = {"artifact", "sandbox_backend", "decision", "report_digest"};
    cJSON *entry = new_entry(HOST_ENTRY_LAUNCH, json_get_string(launch_payload, "partition"));
    for (size_t i = 0; i < COUNT_OF(named); i++)
        json_add_string(entry, named[i], json_get_string(launch_payload, named[i]));
    return entry;
}

cJSON *host_entry_of_close(const char *partition, const struct checkpoint *checkpoint)
{
    cJSON *entry = new_entry(HOST_ENTRY_CLOSE, partition);
    json_add_u64(entry, "size", checkpoint->size);
    json_add_string(entry, "root", digest_name(&checkpoint->root).text);
    return entry;
}

void host_entry_put(struct buffer *out, const cJSON *entry)
{
    AUTO_JSON cJSON *dated = json_copy_object(entry);
    json_add_string(dated, "time", clock_timestamp(clock_wall()).text);
    INVARIANT(json_put_canonical(out, dated));
}

cJSON *host_entry_parse(struct span bytes, struct error *error)
{
    AUTO_JSON cJSON *entry = json_parse(bytes, error);
    uint64_t version = 0;
    if (json_get_u64(entry, "version", &version) && version > ENTRY_VERSION)
        error_set(error, ERROR_CONFIG, "it is of version %" PRIu64 "; use a newer rvm", version);
    else if (version && json_get_string(entry, "type") && json_get_string(entry, "partition") &&
             json_get_string(entry, "time"))
        return TAKE(entry);
    else
        error_set(error, ERROR_VERIFICATION, "it is not an entry of a host's log");
    return NULL;
}

bool host_entry_matches(const cJSON *logged, const cJSON *expected)
{
    for (const cJSON *member = expected->child; member; member = member->next) {
        if (!json_equal(member, json_get(logged, member->string)))
            return false;
    }
    return true;
}
