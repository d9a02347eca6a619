#include "cli/survey.h"

#include <errno.h>
#include <stdlib.h>

#include "broker/peers/petition.h"
#include "cli/cli.h"
#include "partition/record.h"
#include "support/text.h"

/* Supervisors that are asked at once. Each takes three descriptors, of the usual 1024. */
#define WINDOW 128
#define PATIENCE (2 * SECOND)

struct question {
    struct survey *survey;
    struct record record;
    struct petition petition;
};

struct survey {
    struct loop loop;
    size_t waiting;
    cJSON **found;
    size_t count;
};

bool survey_is_live(const cJSON *partition)
{
    return !json_get(partition, "status");
}

static void keep(struct survey *survey, struct record *record)
{
    AUTO_BUFFER struct buffer evidence = {0};
    const char *escaped = json_get_string(record->facts, "evidence");
    if (escaped && text_unescape(span_of_string(escaped), &evidence))
        json_add_string(record->facts, "evidence", buffer_string(&evidence));
    cJSON_DeleteItemFromObjectCaseSensitive(record->facts, "version");
    survey->found = memory_grow(survey->found, survey->count, sizeof(cJSON *));
    survey->found[survey->count++] = TAKE(record->facts);
}

static void keep_ended(struct survey *survey, struct record *record)
{
    struct error error;
    if (!record_settle(record, &error)) {
        error_advise(&error, "'rvm rm -f %s' forgets it", record->id.text);
        cli_complain(&error);
    }
    bool died = json_string_is(record->facts, "status", WITNESS_INTERRUPTED);
    json_add_string(record->facts, "state", died ? WITNESS_INTERRUPTED : STATE_EXITED);
    keep(survey, record);
}

static void on_answer(struct petition *petition)
{
    AUTO_FREE struct question *question = CONTAINER_OF(petition, struct question, petition);
    struct record *record = &question->record;
    question->survey->waiting--;
    if (petition->status && !record_is_live(record)) {
        keep_ended(question->survey, record);
    } else {
        /* One that has closed its socket is about to let go of its record. */
        bool leaving = petition->status == ESRCH || petition->status == ECONNRESET;
        json_add_string(record->facts, "state", leaving ? "stopping" : STATE_UNRESPONSIVE);
        if (!petition->status)
            json_merge(record->facts, petition->answer.head);
        keep(question->survey, record);
    }
    petition_release(petition);
    record_release(record);
}

static void ask(struct survey *survey, const struct partition_id *id)
{
    AUTO_RECORD struct record record = RECORD_EMPTY;
    struct error error;
    if (!record_open(&record, id, &error)) {
        if (error.system_code != ESRCH)
            cli_complain(&error);
        return;
    }
    if (!record_is_live(&record)) {
        keep_ended(survey, &record);
        return;
    }
    struct question *question = memory_new(1, sizeof *question);
    *question = (struct question){survey, record, {.done = on_answer, .patience = PATIENCE}};
    record = RECORD_EMPTY;
    AUTO_PACKET struct packet request = {.head = packet_new_head("status")};
    petition_start(&question->petition, &survey->loop, RUN_BY_ID, id->text, &request);
    survey->waiting++;
}

static int compare_starts(const void *a, const void *b)
{
    return strcmp(json_get_text(*(cJSON *const *)a, "started_at"),
                  json_get_text(*(cJSON *const *)b, "started_at"));
}

cJSON *survey_take(struct error *error)
{
    AUTO(run_ids_release) struct run_ids ids = {0};
    struct survey survey = {0};
    if (!run_folder_list(&ids, error) || !loop_open(&survey.loop, error))
        return NULL;
    bool healthy = true;
    for (size_t next = 0; healthy && (next < ids.count || survey.waiting > 0);) {
        if (next < ids.count && survey.waiting < WINDOW)
            ask(&survey, &ids.items[next++]);
        else
            healthy = loop_turn(&survey.loop, error);
    }
    loop_close(&survey.loop);

    if (survey.count > 0)
        qsort(survey.found, survey.count, sizeof(cJSON *), compare_starts);
    AUTO_JSON cJSON *partitions = json_new_array();
    for (size_t i = 0; i < survey.count; i++)
        json_add(partitions, NULL, survey.found[i]);
    free(survey.found);
    return healthy ? TAKE(partitions) : NULL;
}
