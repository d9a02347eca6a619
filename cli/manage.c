#include "cli/manage.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/resource.h>

#include "cli/remote.h"
#include "support/clock.h"

/* For a supervisor that is to be killed if it stays silent. */
#define KILL_PATIENCE (3 * SECOND)
#define RETRY_MS 10
#define FILES_A_TARGET 2
#define SPARE_FILES 32

struct round {
    struct management *management;
    struct target *targets;
    size_t count;
    size_t room;    /* for how many targets there are descriptors */
    cJSON *results; /* under --json */
    int status;
};

static void note_failure(struct round *round, const struct error *error)
{
    cli_complain(error);
    if (!round->status)
        round->status = (int)error->kind;
}

static void begin(struct round *round, const char *who)
{
    struct management *management = round->management;
    struct target target = {who, RECORD_EMPTY};
    struct error error;
    bool wanted = record_find(&target.record, who, &error);
    if (!wanted &&
        !(error.system_code == ESRCH && (management->all || management->ignores_missing)))
        note_failure(round, &error);
    if (wanted && management->all && !management->wants_ended)
        wanted = record_is_live(&target.record);
    if (wanted && management->begin && !management->begin(management, &target, &error)) {
        note_failure(round, &error);
        wanted = false;
    }
    if (wanted) {
        round->targets = memory_grow(round->targets, round->count, sizeof target);
        round->targets[round->count++] = target;
    } else {
        record_release(&target.record);
    }
}

static void finish(struct round *round, struct target *target)
{
    static const char *const shown[] = {"partition", "name", "status", "reason", "exit_code"};
    struct management *management = round->management;
    struct error error;
    if (management->finish && !management->finish(management, target, &error)) {
        note_failure(round, &error);
        return;
    }
    const cJSON *facts = target->record.facts;
    uint64_t code;
    if (round->results) {
        cJSON *result = json_add_object(round->results, NULL);
        for (size_t i = 0; i < COUNT_OF(shown); i++) {
            if (json_get(facts, shown[i]))
                json_add(result, shown[i], cJSON_Duplicate(json_get(facts, shown[i]), true));
        }
    } else if (management->prints_exit_code && json_get_u64(facts, "exit_code", &code)) {
        printf("%d\n", (int)code);
    } else {
        cli_line(stdout, "%s", target->who);
    }
    fflush(stdout);
}

static void finish_all(struct round *round)
{
    for (size_t i = 0; i < round->count; i++) {
        finish(round, &round->targets[i]);
        record_release(&round->targets[i].record);
    }
    memory_release(&round->targets);
    round->count = 0;
}

/* Each keeps its record open, so that it can be read after its removal. */
static size_t room_for_targets(void)
{
    struct rlimit files;
    INVARIANT(getrlimit(RLIMIT_NOFILE, &files) == 0);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    return (files.rlim_cur - size_min(files.rlim_cur, SPARE_FILES)) / FILES_A_TARGET;
}

static bool prepare(struct management *management, const struct invocation *invocation,
                    const char *verb, struct run_ids *ids, struct error *error)
{
    if (management->all == (invocation->operands.count > 0))
        return fail(error, ERROR_USAGE, "%s; see 'rvm %s --help'",
                    management->all ? "give --all or names, not both" : "name a partition", verb);
    return (!management->prepare || management->prepare(management, error)) &&
           (!management->all || run_folder_list(ids, error));
}

int manage_main(const struct command *command, struct management *management, int argc, char **argv)
{
    AUTO_INVOCATION struct invocation invocation = {0};
    AUTO(run_ids_release) struct run_ids ids = {0};
    struct round round = {.management = management, .room = room_for_targets()};
    struct error error;
    bool understood = command_parse(command, argc, argv, &invocation, &error);
    if (invocation.wants_help)
        return 0;
    if (!understood || !prepare(management, &invocation, argv[0], &ids, &error)) {
        note_failure(&round, &error);
        return round.status;
    }
    for (size_t i = 0; i < ids.count; i++)
        string_list_add(&invocation.operands, ids.items[i].text);
    AUTO_JSON cJSON *result = json_new_object();
    round.results = invocation.json ? json_add_array(result, "partitions") : NULL;
    for (size_t i = 0; i < invocation.operands.count; i++) {
        begin(&round, invocation.operands.items[i]);
        if (round.count >= round.room)
            finish_all(&round);
    }
    finish_all(&round);
    if (invocation.json)
        cli_print_json(result);
    return round.status;
}

/* The id is asked for again once it is pinned, since a dead supervisor's may have been reused. */
static bool kill_supervisor(const struct record *record, struct error *error)
{
    pid_t supervisor = record_supervisor(record);
    AUTO_FD int process = pidfd_open(supervisor, 0);
    return (process >= 0 && record_supervisor(record) == supervisor &&
            pidfd_send_signal(process, SIGKILL, NULL, 0) == 0) ||
           !record_is_live(record) ||
           fail(error, ERROR_IO,
                "the supervisor of %s does not answer, and cannot be killed from here",
                record->id.text);
}

static bool ask_to_end(const struct record *record, uint64_t grace, uint64_t patience,
                       struct error *error)
{
    AUTO_PACKET struct packet request = {.head = packet_new_head("terminate")};
    json_add_u64(request.head, "grace_ms", grace / MILLISECOND);
    AUTO_REPLY struct reply reply = REPLY_EMPTY;
    return remote_ask(record->id.text, &request, patience, &reply, error);
}

bool manage_terminate(const struct record *record, uint64_t grace, struct error *error)
{
    uint64_t patience = grace > KILL_PATIENCE ? grace : KILL_PATIENCE;
    uint64_t start = clock_monotonic();
    while (record_is_live(record) && !ask_to_end(record, grace, patience, error)) {
        int code = error->system_code;
        /*
         * A supervisor has no socket in its first moment, nor in its last. One that has long been
         * stopped has no room for another caller.
         */
        if (code != ETIMEDOUT && code != ESRCH && code != ECONNRESET && code != EPIPE &&
            code != EAGAIN)
            return false;
        if (clock_monotonic() - start >= patience)
            return kill_supervisor(record, error);
        poll(NULL, 0, RETRY_MS);
    }
    return true;
}
