/*
 * The record: its version[4], four digests, four numbers[8], and then strings, each of which ends
 * with a NUL. A list of strings has its count[8] before it. An empty string stands for none.
 */
#include "partition/snapshot.h"

#include <stdlib.h>

#include "attest/position.h"
#include "broker/peers/peers.h"
#include "partition/origin.h"
#include "partition/partition.h"

#define RECORD_VERSION 1
/* An agent may be restored every day for years, and a report has only so much room. */
#define MAX_ANCESTORS 16

void snapshot_release(struct snapshot *snapshot)
{
    image_release(&snapshot->machine);
    buffer_release(&snapshot->record);
    string_list_release(&snapshot->arguments);
    string_list_release(&snapshot->environment);
    string_list_release(&snapshot->key_files);
    json_release(&snapshot->ancestors);
    *snapshot = (struct snapshot){0};
}

cJSON *snapshot_copy_ancestors(const struct snapshot *snapshot)
{
    cJSON *copy = json_new_array();
    const cJSON *each;
    cJSON_ArrayForEach (each, snapshot->ancestors)
        json_add(copy, NULL, json_copy_object(each));
    return copy;
}

/* The first ancestor then stands for the second too: it lists both's grants, and counts it. */
static void fold_second_into_first(cJSON *ancestors)
{
    AUTO_JSON cJSON *second = cJSON_DetachItemFromArray(ancestors, 1);
    cJSON *first = ancestors->child;
    uint64_t folded = 0;
    json_add_u64(first, "folded", json_get_u64(first, "folded", &folded) ? folded + 1 : 1);
    cJSON *grants = cJSON_GetObjectItemCaseSensitive(first, "grants");
    const cJSON *grant;
    cJSON_ArrayForEach (grant, json_get(second, "grants")) {
        if (!json_lists(grants, grant->valuestring))
            json_add_string(grants, NULL, grant->valuestring);
    }
}

/* Revoked grants count too: what was read under them may still be in the machine's memory. */
static cJSON *list_ancestors(const struct partition *partition)
{
    const struct origin *origin = partition->options->origin;
    cJSON *ancestors = origin ? snapshot_copy_ancestors(origin->snapshot) : json_new_array();
    cJSON *self = json_add_object(ancestors, NULL);
    json_add_string(self, "partition", partition->id.text);
    cJSON *grants = json_add_array(self, "grants");
    for (size_t i = 0; i < partition->gate.grants->count; i++) {
        AUTO_BUFFER struct buffer text = {0};
        grant_put(&text, &partition->gate.grants->items[i]);
        json_add_bytes(grants, NULL, buffer_span(&text));
    }
    peers_add_held(partition->broker, grants);
    if (cJSON_GetArraySize(ancestors) > MAX_ANCESTORS)
        fold_second_into_first(ancestors);
    return ancestors;
}

static void put_digest(struct buffer *record, const struct digest *digest)
{
    buffer_put(record, span_of(digest->bytes, DIGEST_SIZE));
}

static void put_string(struct buffer *record, const char *string)
{
    buffer_put_string(record, string ? string : "");
    buffer_put_u8(record, 0);
}

static void put_list(struct buffer *record, const char *const *items, size_t count)
{
    buffer_put_u64(record, count);
    for (size_t i = 0; i < count; i++)
        put_string(record, items[i]);
}

static void put_place(struct buffer *record, const char *path)
{
    AUTO_FREE char *place = path ? realpath(path, NULL) : NULL;
    put_string(record, place);
}

/* The ancestors', and then each of this launch's keys that is another file. */
static void put_key_files(struct buffer *record, const struct run_options *options)
{
    struct string_list inherited =
        options->origin ? options->origin->snapshot->key_files : (struct string_list){0};
    AUTO_BUFFER struct buffer own = {0};
    size_t count = inherited.count;
    for (size_t i = 0; i < options->keys.count; i++) {
        AUTO_FREE char *file = realpath(options->keys.items[i], NULL);
        if (file && !string_list_has(&inherited, file)) {
            put_string(&own, file);
            count++;
        }
    }
    buffer_put_u64(record, count);
    for (size_t i = 0; i < inherited.count; i++)
        put_string(record, inherited.items[i]);
    buffer_put(record, buffer_span(&own));
}

void snapshot_put_record(struct buffer *record, const struct partition *partition)
{
    const struct plan *plan = &partition->plan;
    buffer_put_u32(record, RECORD_VERSION);
    put_digest(record, &plan->agent.image.identity);
    put_digest(record, &plan->base.image.identity);
    put_digest(record, &plan->boot.kernel.identity);
    put_digest(record, &plan->boot.initramfs.identity);
    buffer_put_u64(record, partition->options->cpus);
    buffer_put_u64(record, partition->options->memory);
    buffer_put_u64(record, plan->signed_arguments);
    buffer_put_u64(record, partition->options->tty);
    put_string(record, plan->boot.origin);
    put_string(record, plan->agent.has_publisher ? key_hex(&plan->agent.publisher).text : NULL);
    put_string(record, vmm_guest_name(plan->boot.guest));
    put_string(record, plan->workdir);
    put_string(record, plan->user);
    put_place(record, plan->agent.path);
    put_place(record, plan->base.path);
    put_key_files(record, partition->options);
    put_list(record, plan->arguments.items, plan->arguments.count);
    put_list(record, (const char *const *)plan->environment.items, plan->environment.count);
    quotas_put(record, &partition->gate.quotas);
    buffer_put_u8(record, 0);
    AUTO_JSON cJSON *ancestors = list_ancestors(partition);
    json_put_compact(record, ancestors);
    buffer_put_u8(record, 0);
}

static const char *take_string(struct reader *record)
{
    size_t length =
        record->failed ? 0 : strnlen((const char *)record->rest.data, record->rest.length);
    struct span string = reader_take(record, length + 1);
    return record->failed ? "" : (const char *)string.data;
}

static const char *take_optional(struct reader *record)
{
    const char *string = take_string(record);
    return *string ? string : NULL;
}

static void take_list(struct reader *record, struct string_list *list)
{
    for (uint64_t count = reader_u64(record); count > 0 && !record->failed; count--)
        string_list_add(list, take_string(record));
}

static bool ancestors_are_sound(struct snapshot *snapshot)
{
    const cJSON *each;
    cJSON_ArrayForEach (each, snapshot->ancestors) {
        AUTO_STRING_LIST struct string_list grants = {0};
        if (!string_list_from_json(&grants, json_get(each, "grants")))
            return false;
    }
    return cJSON_IsArray(snapshot->ancestors) &&
           partition_id_parse(json_get_string(snapshot->ancestors->child, "partition"),
                              &snapshot->lineage);
}

static bool is_sound(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->environment.count; i++) {
        if (!strchr(snapshot->environment.items[i], '='))
            return false;
    }
    return snapshot->arguments.count > 0 && snapshot->cpus >= 1 && snapshot->cpus <= VMM_MAX_CPUS &&
           ancestors_are_sound(snapshot);
}

bool snapshot_open(struct snapshot *snapshot, struct error *error)
{
    struct reader record = reader_of(buffer_span(&snapshot->record));
    uint32_t version = reader_u32(&record);
    if (version != RECORD_VERSION)
        return fail(error, ERROR_TARGET,
                    "the snapshot's record has version %u, where this rvm reads %d", version,
                    RECORD_VERSION);
    reader_copy(&record, snapshot->artifact.bytes, DIGEST_SIZE);
    reader_copy(&record, snapshot->base.bytes, DIGEST_SIZE);
    reader_copy(&record, snapshot->kernel.bytes, DIGEST_SIZE);
    reader_copy(&record, snapshot->initramfs.bytes, DIGEST_SIZE);
    snapshot->cpus = reader_u64(&record);
    snapshot->memory = reader_u64(&record);
    snapshot->signed_arguments = reader_u64(&record);
    snapshot->has_terminal = reader_u64(&record);
    snapshot->kernel_origin = take_optional(&record);
    snapshot->publisher = take_optional(&record);
    snapshot->guest = take_string(&record);
    snapshot->workdir = take_string(&record);
    snapshot->user = take_optional(&record);
    snapshot->container_path = take_optional(&record);
    snapshot->base_path = take_optional(&record);
    take_list(&record, &snapshot->key_files);
    take_list(&record, &snapshot->arguments);
    take_list(&record, &snapshot->environment);
    snapshot->quotas = take_string(&record);
    snapshot->ancestors = json_parse(span_of_string(take_string(&record)), error);
    return (reader_done(&record) && is_sound(snapshot)) ||
           fail(error, ERROR_VERIFICATION, "the snapshot's record is damaged");
}
