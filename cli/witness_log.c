#include "cli/witness_log.h"

#include <inttypes.h>

#include "attest/host_log/entry.h"
#include "attest/host_log/head.h"
#include "attest/host_log/journal.h"
#include "attest/host_log/publish.h"

void log_check_release(struct log_check *check)
{
    inquiry_release(&check->inquiry);
    key_arguments_release(&check->cosigners);
}

static void report(struct inquiry *inquiry, const char *folder, const struct error *problem)
{
    struct log_check *check = CONTAINER_OF(inquiry, struct log_check, inquiry);
    if (!check->result) {
        evidence_complain(folder ?: inquiry->path, problem);
        return;
    }
    enum finding finding = finding_of(false, problem);
    cJSON *problems = cJSON_GetObjectItemCaseSensitive(check->result, "problems");
    json_add_string(json_add(problems, NULL, evidence_finding_json(finding, problem)), "folder",
                    folder);
}

static void missing(struct inquiry *inquiry, const cJSON *entry)
{
    struct log_check *check = CONTAINER_OF(inquiry, struct log_check, inquiry);
    if (check->result)
        json_add(cJSON_GetObjectItemCaseSensitive(check->result, "missing"), NULL,
                 json_copy_object(entry));
    else
        cli_line(stderr, "rvm: %s: invalid: no folder holds the run %s, %s at %s from %s",
                 inquiry->path, json_get_string(entry, "partition"),
                 json_string_is(entry, "type", HOST_ENTRY_CLOSE) ? "closed" : "launched",
                 json_get_string(entry, "time"),
                 json_get_string(entry, "artifact") ?: "an unknown container");
}

static bool load_cosigners(struct inquiry *inquiry, const struct string_list *words,
                           struct error *error)
{
    inquiry->cosigners = memory_new(words->count + 1, sizeof *inquiry->cosigners);
    inquiry->cosigner_count = words->count;
    for (size_t i = 0; i < words->count; i++) {
        if (!key_list_add_argument(&inquiry->cosigners[i], words->items[i], error))
            return false;
    }
    return true;
}

bool log_check_prepare(struct log_check *check, const struct key_arguments *keys,
                       struct audit_options *audit, struct error *error)
{
    struct inquiry *inquiry = &check->inquiry;
    if (!inquiry->path)
        return check->cosigners.words.count == 0 ||
               fail(error, ERROR_USAGE, "--cosigner is about the host's log; give --log too");
    inquiry->keys = &keys->keys;
    inquiry->report = report;
    inquiry->missing = missing;
    if (audit->checkpoint_path && host_head_is_in(audit->checkpoint_path))
        inquiry->kept_path = TAKE(audit->checkpoint_path);

    AUTO_HOST_LOG struct host_log own = {0};
    return key_arguments_check_outside(keys, inquiry->path, error) &&
           key_arguments_check_outside(&check->cosigners, inquiry->path, error) &&
           load_cosigners(inquiry, &check->cosigners.words, error) &&
           (!host_log_is_own(inquiry->path) || journal_is_read_only() ||
            host_log_publish(&own, error));
}

static void print_valid(const struct inquiry *inquiry)
{
    AUTO_FREE char *cosigned =
        inquiry->cosigner_count
            ? string_format("the first %" PRIu64 " are cosigned", inquiry->cosigned_size)
            : string_copy("no cosignature was checked");
    cli_line(stdout, "%s: valid: %s has %s in its %" PRIu64 " entries; %s", inquiry->path,
             inquiry->origin, inquiry->whole ? "these runs and no others" : "this run",
             inquiry->head.size, cosigned);
}

enum finding log_check_finish(struct log_check *check, cJSON *json)
{
    struct inquiry *inquiry = &check->inquiry;
    if (!inquiry->path)
        return FINDING_VALID;
    if (json) {
        check->result = json_add_object(json, "host_log");
        json_add_array(check->result, "problems");
        json_add_array(check->result, "missing");
    }
    enum finding finding = inquiry_run(inquiry);
    if (json) {
        json_add_string(check->result, "verdict", finding_name(finding));
        json_add_string(check->result, "origin", inquiry->origin);
        json_add_u64(check->result, "size", inquiry->head.size);
        json_add_u64(check->result, "cosigned_size", inquiry->cosigned_size);
    } else if (finding == FINDING_VALID) {
        print_valid(inquiry);
    }
    return finding;
}
