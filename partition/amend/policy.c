/* rvm policy replace: the operator's files are exchanged. The packs and the publisher's stay. */
#include <fcntl.h>

#include "broker/files/files.h"
#include "broker/judge.h"
#include "broker/peers/peers.h"
#include "partition/amend/amend.h"
#include "partition/partition.h"
#include "support/file.h"

static bool add_operators(struct policy_set *set, struct string_list *paths,
                          const struct packet *packet, struct error *error)
{
    const cJSON *files = json_get(packet->head, "files");
    AUTO_BUFFER struct buffer bytes = {0};
    /* Only a memfd has seals, and reading one never waits. */
    if (!cJSON_IsArray(files) || !files->child || packet->fd_count == 0 ||
        fcntl(packet->fds[0], F_GET_SEALS) < 0)
        return fail(error, ERROR_USAGE, OPERATOR_MALFORMED);
    if (!file_read_fd(packet->fds[0], "the policies", POLICY_MAX_FILES * POLICY_MAX_FILE_SIZE,
                      &bytes, error))
        return false;
    struct reader texts = reader_of(buffer_span(&bytes));
    for (const cJSON *file = files->child; file; file = file->next) {
        const char *name = json_get_string(file, "name");
        uint64_t size;
        if (!name || !json_get_u64(file, "size", &size) || size > texts.rest.length)
            return fail(error, ERROR_USAGE, OPERATOR_MALFORMED);
        if (!policy_set_add(set, POLICY_OPERATOR, name, reader_take(&texts, size), error))
            return false;
        if (json_get_string(file, "path"))
            string_list_add(paths, json_get_string(file, "path"));
    }
    return true;
}

/* As at a launch, the agent may read the files but never change them. */
static bool guard_files(struct partition *partition, const struct string_list *paths,
                        struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        if (files_are_writing(partition->broker->files, paths->items[i]))
            return fail(error, ERROR_POLICY,
                        "the agent has %s open for writing; keep the policy out of its reach",
                        paths->items[i]);
    }
    struct plan addition = {.services.needs.fixed_files = *paths};
    return amend_guard(partition, &addition, partition->folder_count, error);
}

static bool record(struct partition *partition, const struct policy_set *set,
                   const struct digest *digest)
{
    struct witness_file files[POLICY_MAX_FILES];
    for (size_t i = 0; i < set->count; i++)
        files[i] = (struct witness_file){set->files[i].name, set->files[i].stored};
    struct error error;
    if (witness_replace_policy(partition->witness, digest, files, set->count, &error))
        return true;
    broker_fail(partition->broker, &error);
    return false;
}

void answer_policy(struct partition *partition, struct control_request *request)
{
    struct plan *plan = &partition->plan;
    AUTO_POLICY_SET struct policy_set set = {0};
    AUTO_STRING_LIST struct string_list paths = {0};
    struct error error;
    if (!plan_add_packs(&set, &plan->agent, partition->options, &error) ||
        !add_operators(&set, &paths, &request->packet, &error) ||
        !plan_add_publishers(&set, &plan->agent, &error) ||
        !guard_files(partition, &paths, &error)) {
        operator_refuse(partition, request, &error);
        return;
    }
    struct digest digest = policy_set_digest(&set);
    if (!record(partition, &set, &digest))
        return;
    plan_replace_policy(plan, &set, &paths);

    AUTO_JSON cJSON *answer = json_new_object();
    json_add_string(answer, "policy_digest", digest_name(&digest).text);
    json_add_u64(answer, "handed_back", peers_end_held(partition->broker));
    control_answer(request->socket, answer);
}
