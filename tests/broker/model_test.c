/*
 * Random histories through the real broker, control socket, approvals and log. A file is touched
 * only when a simple reference allows it, and only once an allow that names it is in the log.
 */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "support/clock.h"
#include "tests/broker/client.h"
#include "tests/broker/operator.h"

#define HISTORIES 14
#define STEPS 70
#define MAX_ACTORS 8
#define NAMES 2
#define HOUR (3600 * SECOND)
#define NEVER 1000 /* in hours */
#define NONE (-1)

/* Each holds the next. */
static const char *const folders[] = {"/w", "/w/a", "/w/a/b"};
#define FOLDERS ((int)COUNT_OF(folders))

enum deed {
    DEED_READ,
    DEED_CREATE,
    DEED_DELETE,
    DEEDS
};
static const char *const actions[DEEDS] = {"fs.read", "fs.write", "fs.delete"};

enum rule {
    RULE_FORBIDS,
    RULE_ASKS,
    RULE_PERMITS,
};

enum outcome {
    ALLOWED,
    APPROVED,
    ENDED,
    NO_CAPABILITY,
    NO_POLICY,
    NO_APPROVAL,
    NO_QUOTA,
    OUTCOMES
};

/* A guest with one capability: the first has the operator's grant. */
struct actor {
    int source;
    int folder;
    bool writes;
    int expires;
    bool revoked;
    const char *id;
    int mount;
};

struct file {
    enum rule rules[DEEDS];
    bool approved[DEEDS][2]; /* for the issuer's own guest, and for a holder's */
};

static struct model {
    int hour;
    int actions_each_hour;
    int actions_used;
    struct actor actors[MAX_ACTORS];
    int actor_count;
    struct file files[FOLDERS][NAMES];
} model;

static uint64_t seed;
static unsigned seen[OUTCOMES];
static int watcher;
static unsigned allows;
static _Atomic time_t hours_skipped;

/* Stands before libc's, so that hours pass at once. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_MONOTONIC && gettid() == getpid())
        tp->tv_sec += hours_skipped * (time_t)(HOUR / SECOND);
    return result;
}

static int below(int limit)
{
    return (int)(harness_random(&seed) % (uint64_t)limit);
}

static const char *guest_path(int folder, int name)
{
    return harness_path("%s/%d", folders[folder], name);
}

static const char *on_host(const char *path)
{
    return harness_path("%s%s", stage.work, &path[strlen(folders[0])]);
}

static bool is_live(int index)
{
    if (index == NONE)
        return true;
    const struct actor *actor = &model.actors[index];
    return !actor->revoked && model.hour < actor->expires && is_live(actor->source);
}

static enum outcome expect(int index, enum deed deed, struct file *file)
{
    if (!is_live(index))
        return ENDED;
    if (deed != DEED_READ && !model.actors[index].writes)
        return NO_CAPABILITY;
    if (file->rules[deed] == RULE_FORBIDS)
        return NO_POLICY;
    if (file->rules[deed] == RULE_ASKS && !file->approved[deed][index > 0])
        return NO_APPROVAL;
    if (model.actions_used == model.actions_each_hour)
        return NO_QUOTA;
    model.actions_used++;
    return TAKE(file->approved[deed][index > 0]) ? APPROVED : ALLOWED;
}

/* Whether the kernel has seen a file read, written, made or deleted since this was last asked. */
static bool anything_was_touched(void)
{
    char events[4096];
    return read(watcher, events, sizeof events) > 0;
}

static void on_decision(void *owner, const struct decision_receipt *receipt, uint64_t seq)
{
    (void)owner;
    assert_false(anything_was_touched());
    assert_number(last_receipt(), "seq", seq);
    allows += !receipt->check;
}

static int attempt(int mount, enum deed deed, const char *name)
{
    if (deed == DEED_DELETE)
        return ask(mount, NINEP_TUNLINKAT, "4s4", ROOT_FID, name, 0);
    uint32_t fid;
    int status = try_walk(mount, deed == DEED_READ ? name : "", &fid);
    if (status)
        return status;
    /* A hostile guest goes on after a refusal. */
    if (deed == DEED_READ) {
        status = open_fid(mount, fid, NINEP_OPEN_READ);
        ask(mount, NINEP_TREAD, "484", fid, UINT64_C(0), 9);
    } else {
        status = ask(mount, NINEP_TLCREATE, "4s444", fid, name, NINEP_OPEN_WRITE, 0644, 0);
        write_text(mount, fid, 0, "text");
    }
    assert_done(clunk(mount, fid));
    return status;
}

static void assert_recorded(enum outcome outcome, enum deed deed, const char *path)
{
    static const char *const checks[] = {
        [ALLOWED] = "(absent)", [APPROVED] = "(absent)", [NO_CAPABILITY] = "capability",
        [NO_POLICY] = "policy", [NO_APPROVAL] = "proof", [NO_QUOTA] = "quota",
    };
    const cJSON *receipt = last_receipt();
    while (!json_string_is(receipt, "type", "rvm:decision"))
        receipt = receipt->prev;
    assert_int_equal(json_string_is(receipt, "decision", "allow"), outcome <= APPROVED);
    assert_int_equal(json_get(receipt, "approval") != NULL, outcome == APPROVED);
    if (outcome == ENDED)
        return;
    assert_member(receipt, "check", checks[outcome]);
    assert_member(receipt, "tool_name", actions[deed]);
    assert_member(receipt, "resource", path);
}

/* Mostly a live one, while there is any. */
static int pick_actor(void)
{
    int index = below(model.actor_count);
    return is_live(index) ? index : below(model.actor_count);
}

static void request(void)
{
    int index = pick_actor();
    const struct actor *actor = &model.actors[index];
    int name = below(NAMES);
    struct file *file = &model.files[actor->folder][name];
    const char *path = guest_path(actor->folder, name);
    enum deed deed = below(2) ? DEED_READ : DEED_DELETE;
    if (access(on_host(path), F_OK) < 0)
        deed = DEED_CREATE;

    enum outcome outcome = expect(index, deed, file);
    bool is_allowed = outcome <= APPROVED;
    allows = 0;
    int status = attempt(actor->mount, deed, harness_path("%d", name));
    assert_int_equal(status, is_allowed ? 0 : outcome == NO_QUOTA ? EDQUOT : EACCES);
    assert_int_equal(allows, is_allowed);
    assert_int_equal(anything_was_touched(), is_allowed);
    assert_recorded(outcome, deed, path);
    seen[outcome]++;
    if (outcome == NO_APPROVAL && below(2)) {
        approve_the_last_refusal();
        file->approved[deed][index > 0] = true;
    }
}

static void delegate(void)
{
    int from = pick_actor();
    const struct actor *source = &model.actors[from];
    struct actor actor = {from, below(FOLDERS), below(4), NEVER,
                          .id = harness_path("c%d", model.actor_count)};
    const char *terms =
        harness_path("filesystem=%s:%s", folders[actor.folder], actor.writes ? "rw" : "ro");
    AUTO_PACKET struct packet claim =
        claim_of(terms, actor.id, source->id, from ? &other : &stage.services.peers->self);
    if (below(2)) {
        int hours = 1 + below(2);
        actor.expires = model.hour + hours;
        json_add_u64(claim.head, "expires_in_ms", (uint64_t)hours * HOUR / MILLISECOND);
    }
    bool is_narrower = actor.folder >= source->folder && actor.writes <= source->writes;
    int tether = dial();
    assert_int_equal(put_to(tether, &claim), is_narrower && is_live(from) ? 0 : EACCES);
    if (is_narrower && is_live(from)) {
        actor.mount = mount_on(pass_guest(tether), folders[actor.folder]);
        model.actors[model.actor_count++] = actor;
    }
}

static void take_a_step(int step)
{
    int choice = below(100);
    if (choice < 15 && model.actor_count < MAX_ACTORS) {
        delegate();
    } else if (choice < 19) {
        int index = pick_actor();
        /* Nothing happens once the grant itself has gone. */
        if (index > 0 || step > STEPS / 2) {
            revoke_capability(model.actors[index].id);
            model.actors[index].revoked = true;
        }
    } else if (choice < 24) {
        hours_skipped++;
        model.hour++;
        model.actions_used = 0;
    } else {
        request();
    }
}

static void write_rules(struct buffer *policy, int folder, int name)
{
    const char *path = guest_path(folder, name);
    if (below(2))
        harness_write(on_host(path), "text");
    for (enum deed deed = 0; deed < DEEDS; deed++) {
        enum rule rule = model.files[folder][name].rules[deed] = size_min(below(6), RULE_PERMITS);
        if (rule != RULE_FORBIDS)
            buffer_put_format(policy,
                              "%s permit (principal, action == Action::\"%s\", resource == "
                              "File::\"%s\");",
                              rule == RULE_ASKS ? "@approval(\"ask\")" : "", actions[deed], path);
    }
}

static void begin_a_history(void)
{
    model = (struct model){.actions_each_hour = 3 + below(12), .actor_count = 1};
    host_write("a/b/kept", "");
    AUTO_BUFFER struct buffer policy = {0};
    for (int folder = 0; folder < FOLDERS; folder++) {
        for (int name = 0; name < NAMES; name++)
            write_rules(&policy, folder, name);
        uint32_t effects = IN_ACCESS | IN_MODIFY | IN_CREATE | IN_DELETE;
        assert_true(inotify_add_watch(watcher, on_host(folders[folder]), effects) >= 0);
    }
    bool writes = below(8);
    stage.policy = buffer_string(&policy);
    stage.without_packs = true;
    stage.options.events.decided = on_decision;
    stage_grant(stage.work, folders[0], writes ? "rw" : "ro");
    stage_quota(harness_path("actions=%d/h", model.actions_each_hour));
    accept_approvals(0);
    start_with_control();
    model.actors[0] = (struct actor){NONE, 0, writes, NEVER, false, "g1", mount_folder(folders[0])};
}

static void every_effect_is_allowed_and_follows_its_receipt(void **state)
{
    watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    for (uint64_t history = 0; history < HISTORIES; history++) {
        seed = history;
        begin_a_history();
        for (int step = 0; step < STEPS; step++)
            take_a_step(step);
        stage_finish();
        assert_log_verifies();
        close_control(state);
        stage_setup(state);
    }
    for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
        assert_in_range(seen[outcome], 10, HISTORIES * STEPS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_control(every_effect_is_allowed_and_follows_its_receipt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
