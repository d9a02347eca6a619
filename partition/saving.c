#include "partition/saving.h"

#include <errno.h>
#include <signal.h>

#include "broker/judge.h"
#include "partition/partition.h"
#include "partition/snapshot_file.h"
#include "support/descriptor.h"

void saving_release(struct saving *saving)
{
    if (!saving->name)
        return;
    memory_release(&saving->name);
    fd_release(&saving->folder);
    fd_release(&saving->caller);
}

/* The receipt is on the disk before any file names it. */
static bool witness_snapshot(struct partition *partition, const cJSON *details,
                             struct log_position *position, struct error *error)
{
    if (!judge_lifecycle(partition->broker, "checkpoint", details))
        return fail(error, ERROR_IO, "its log cannot be written");
    *position = witness_position(partition->witness);
    return witness_sync(partition->witness, error);
}

static bool write_file(struct saving *saving, const struct snapshot *snapshot, cJSON *about,
                       struct error *error)
{
    struct partition *partition = saving->partition;
    struct plan *plan = &partition->plan;
    /* Not the launch's key, which may since have been revoked: no restore would take the file. */
    AUTO_KEY struct signing_key key = {0};
    if (!key_load_host(&key, error) || !states_commit(&plan->states, "checkpoint", error))
        return false;
    json_add_string(about, HISTORY_SNAPSHOT, digest_name(&snapshot->machine.identity).text);
    states_describe(about, &plan->states);
    struct log_position log;
    if (!witness_snapshot(partition, about, &log, error))
        return false;
    position_add(about, "log", &log);
    AUTO_FREE char *path =
        string_format("%s/%s", descriptor_path(saving->folder).text, saving->name);
    lineage_let_go(&partition->lineage);
    return snapshot_file_write(path, snapshot, &log, &key, error);
}

static void refuse(const struct saving *saving, const struct error *error)
{
    struct partition *partition = saving->partition;
    if (!partition->ended)
        operator_record_refusal(partition, SAVING_REQUEST, error);
    control_refuse(saving->caller, EIO, "cannot checkpoint %s: %s", partition_name(partition),
                   error->text);
}

static void on_saved(struct freeze_request *request, const struct snapshot *snapshot,
                     const struct error *cause)
{
    struct saving *saving = CONTAINER_OF(request, struct saving, request);
    struct partition *partition = saving->partition;
    AUTO_JSON cJSON *about = json_new_object();
    struct error error;
    bool is_written = snapshot && write_file(saving, snapshot, about, &error);
    if (is_written && saving->terminates) {
        lifecycle_stop(partition, SIGTERM, 0);
        control_answer(saving->caller, about);
        return;
    }
    if (is_written)
        control_answer(saving->caller, about);
    else
        refuse(saving, snapshot ? &error : cause);
    saving_release(saving);
    if (saving->resumes && !partition->ended && partition->state == PARTITION_SUSPENDED)
        lifecycle_resume(partition);
}

static void save(struct partition *partition)
{
    freeze_save(partition, &partition->saving.request);
}

void answer_snapshot(struct partition *partition, struct control_request *request)
{
    struct packet *packet = &request->packet;
    AUTO_FREE char *name = span_to_string(buffer_span(&packet->body));
    if (partition->saving.name || !name || !name[0] || strchr(name, '/') || packet->fd_count != 1) {
        struct error error;
        error_set(&error, ERROR_USAGE, "%s",
                  partition->saving.name ? "another checkpoint of it is under way"
                                         : "the request for a checkpoint names no file");
        operator_refuse(partition, request, &error);
        return;
    }
    partition->saving = (struct saving){
        .name = TAKE(name),
        .folder = packet_take_fd(packet, 0),
        .caller = fd_take(&request->socket),
        .resumes = partition->state == PARTITION_RUNNING,
        .terminates = cJSON_IsTrue(json_get(packet->head, "terminate")),
        .partition = partition,
        .request.done = on_saved,
    };
    if (partition->saving.resumes)
        lifecycle_suspend(partition, save);
    else
        save(partition);
}
