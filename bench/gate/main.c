/*
 * bench-gate POLICY FOLDER ROUNDS: times the gate and the judge, with the default packs, on a mix
 * of requests. Evidence goes to FOLDER. Prints "NAME MICROSECONDS" for each piece of work. The
 * pieces take turns, and each one's fastest round counts, as noise only adds.
 */
#include <sodium.h>
#include <stdlib.h>

#include "broker/judge.h"
#include "cli/cli.h"
#include "support/clock.h"

#define ROUND_SIZE 200
#define TEXT(literal)                                   \
    {                                                   \
        (const uint8_t *)(literal), sizeof(literal) - 1 \
    }
#define FILE_REQUEST(verb, path, kind)                    \
    {                                                     \
        .action = (verb), .file = { TEXT(path), kind, 1 } \
    }

static const struct span git_args[] = {TEXT("diff"), TEXT("--stat"), TEXT("HEAD")};

/* The policy allows them all, so that no rule is skipped. Those on files come first. */
#define FILE_REQUESTS 5
static struct request requests[] = {
    FILE_REQUEST(ACTION_FS_READ, "/workspace/src/server/handlers/session.py", FILE_KIND_REGULAR),
    FILE_REQUEST(ACTION_FS_READ, "/workspace/package.json", FILE_KIND_REGULAR),
    FILE_REQUEST(ACTION_FS_WRITE, "/workspace/src/client/views/Login.tsx", FILE_KIND_REGULAR),
    FILE_REQUEST(ACTION_FS_LIST, "/workspace/tests/unit", FILE_KIND_FOLDER),
    FILE_REQUEST(ACTION_FS_DELETE, "/workspace/build/cache/main.o", FILE_KIND_REGULAR),
    {.action = ACTION_NET_CONNECT, .endpoint = {TEXT("api.example.com:443")}},
    {.action = ACTION_PROCESS_EXEC, .command = {TEXT("git"), git_args, COUNT_OF(git_args)}},
    {.action = ACTION_MODEL_INVOKE,
     .model = {TEXT("chat"), TEXT("POST"), TEXT("/v1/chat/completions"), TEXT("small-1")}},
    {.action = ACTION_MCP_CALL, .tool = {TEXT("tracker"), TEXT("get_issue")}},
    {.action = ACTION_MESSAGE_SEND, .peer = {TEXT("reviewer")}},
};

static const char *const granted[] = {
    "filesystem=.:/workspace:rw",
    "network=*.example.com:443",
    "process=git",
    "model=chat",
    "mcp=tracker",
    "inter-agent-messaging=reviewer",
};

struct rig {
    struct grants grants;
    struct policy_set policies;
    struct gate gate;
    struct signing_key key;
    struct broker broker;
    const struct request *request; /* the one to decide, or NULL for each in turn */
};

static void rig_release(struct rig *rig)
{
    witness_release(&rig->broker.witness);
    gate_release(&rig->gate);
    policy_set_release(&rig->policies);
    grants_release(&rig->grants);
}

static bool rig_open(struct rig *rig, const char *policy, const char *folder, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(granted); i++) {
        if (!grants_add(&rig->grants, granted[i], error))
            return false;
    }
    if (!policy_set_add_packs(&rig->policies, NULL, 0, error) ||
        !policy_set_add_file(&rig->policies, POLICY_OPERATOR, policy, error))
        return false;
    rig->gate = (struct gate){.agent = {.name = "coder", .version = "1.4.0"},
                              .grants = &rig->grants,
                              .policies = &rig->policies,
                              .quotas = quotas_default()};
    gate_open(&rig->gate);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        requests[i].capability = gate_choose(&rig->gate, &requests[i], clock_monotonic());

    key_generate(&rig->key);
    struct partition_id id = witness_new_partition_id();
    struct witness_options options = {folder, &rig->key, id.text, "kvm", WITNESS_SYNC_GROUP};
    struct launch_claims claims = {.virtualization = "none", .origin = "boot"};
    rig->broker = (struct broker){.gate = &rig->gate, .witness = witness_open(&options, error)};
    return rig->broker.witness && witness_launch(rig->broker.witness, &claims, NULL, error);
}

static void decide(struct rig *rig, size_t turn)
{
    const struct request *request = rig->request ?: &requests[turn % COUNT_OF(requests)];
    INVARIANT(gate_decide(&rig->gate, request, 1, clock_monotonic()).verdict == VERDICT_ALLOW);
}

/* As `openssl speed` would: a short message, so that this is the library at its best. */
static void sign(struct rig *rig, size_t turn)
{
    uint8_t signature[crypto_sign_BYTES];
    crypto_sign_detached(signature, NULL, (const uint8_t *)&turn, sizeof turn, rig->key.secret);
}

static uint64_t judge_open(struct rig *rig, size_t turn)
{
    struct operation operation = {
        .name = "open", .requests = &requests[turn % FILE_REQUESTS], .count = 1};
    uint64_t seq;
    INVARIANT(judge(&rig->broker, &operation, &seq) == 0);
    return seq;
}

static void act(struct rig *rig, size_t turn)
{
    judge_open(rig, turn);
}

static void act_with_outcome(struct rig *rig, size_t turn)
{
    AUTO_JSON cJSON *details = json_new_object();
    json_add_u64(details, "bytes_read", turn);
    json_add_u64(details, "bytes_written", 0);
    judge_outcome(&rig->broker, judge_open(rig, turn), details);
}

struct piece {
    const char *name;
    void (*work)(struct rig *rig, size_t turn);
    const struct request *request;
    uint64_t fastest;
};

static void time_round(struct rig *rig, struct piece *piece)
{
    rig->request = piece->request;
    uint64_t start = clock_monotonic();
    for (size_t turn = 0; turn < ROUND_SIZE; turn++)
        piece->work(rig, turn);
    uint64_t time = clock_monotonic() - start;
    if (!piece->fastest || time < piece->fastest)
        piece->fastest = time;
}

int main(int argc, char **argv)
{
    INVARIANT(argc == 4 && sodium_init() >= 0);
    AUTO(rig_release) struct rig rig = {0};
    struct error error;
    if (!rig_open(&rig, argv[1], argv[2], &error)) {
        cli_complain(&error);
        return 1;
    }
    /* A write meets the most rules, since most of the packs' are about writes. */
    struct piece pieces[] = {
        {.name = "decision", .work = decide},
        {.name = "write-decision", .work = decide, .request = &requests[2]},
        {.name = "signature", .work = sign},
        {.name = "action", .work = act},
        {.name = "action-with-outcome", .work = act_with_outcome},
    };
    for (long round = strtol(argv[3], NULL, 10); round > 0; round--) {
        for (size_t i = 0; i < COUNT_OF(pieces); i++)
            time_round(&rig, &pieces[i]);
    }
    INVARIANT(!rig.broker.ended);
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        printf("%s %.3f\n", pieces[i].name, (double)pieces[i].fastest / ROUND_SIZE / 1e3);
    return 0;
}
