/* Random histories of grants, delegations, revocations and requests, against a simple reference. */
#include "policy/holder.h"
#include "tests/policy/fixture.h"
#include "tests/policy/reference.h"

#define HISTORIES 300

/* The real gate, which is given the same history as `model`. */
static struct real {
    struct fixture fixture;
    struct capability *links[MAX_LINKS];
    struct capability derived[MAX_LINKS];
    struct holder holders[MAX_LINKS];
} real;

/* Only the first holds. */
static struct offered_approval offers[4];
static struct signing_key approver;
static const char *host_folder;
static uint64_t seed;
static unsigned history, step, seen[OUTCOME_COUNT];

static int below(size_t limit)
{
    return (int)(harness_random(&seed) % limit);
}

static bool one_in(size_t odds)
{
    return below(odds) == 0;
}

static int pick_deed_on(int resource)
{
    return resources[resource].class == CLASS_NETWORK ? CONNECT : below(CONNECT);
}

/* Mostly one within `scope`. */
static int pick_resource(int scope)
{
    for (;;) {
        int resource = below(COUNT_OF(resources));
        if (resource_is_within(resource, scope) || one_in(50))
            return resource;
    }
}

/* Often the newest, so that chains grow long. */
static int pick_link(void)
{
    return one_in(2) ? model.link_count - 1 : below((size_t)model.link_count);
}

static uint64_t pick_expiry(void)
{
    return one_in(5) ? model.now + (uint64_t)below(12) * SECOND : FOREVER;
}

static void put_rule(struct buffer *text, struct rule rule)
{
    static const char *const heads[] = {
        [PERMITS] = "permit", [ASKS] = "@approval(\"ask\") permit", [FORBIDS] = "forbid"};
    buffer_put_format(text, "%s (principal, action", heads[rule.effect]);
    if (rule.deed != NONE)
        buffer_put_format(text, " == Action::\"%s\"", deeds[rule.deed].name);
    buffer_put_string(text, ", resource");
    if (rule.resource != NONE)
        buffer_put_format(text, " == %s::\"%s\"",
                          resources[rule.resource].class == CLASS_NETWORK ? "Endpoint" : "File",
                          resources[rule.resource].text);
    buffer_put_string(text, ");\n");
}

static void write_policy(struct author *author, struct policy_set *set, enum policy_author role)
{
    AUTO_BUFFER struct buffer text = {0};
    author->count = 1 + below(MAX_RULES);
    for (int i = 0; i < author->count; i++) {
        int resource = below(COUNT_OF(resources));
        struct rule rule = {PERMITS + below(3), pick_deed_on(resource), resource};
        if (i == 0 && !one_in(10))
            rule = (struct rule){PERMITS, NONE, NONE};
        else if (!one_in(3))
            *(one_in(2) ? &rule.deed : &rule.resource) = NONE;
        put_rule(&text, author->rules[i] = rule);
    }
    struct error error;
    assert_ok(policy_set_add(set, role, "model", buffer_span(&text), &error), &error);
}

static void set_quota(struct meter *meter, const char *name, size_t most)
{
    meter->total = (uint64_t)below(most);
    meter->each_second = 1 + (uint64_t)below(most / 8);
    AUTO_FREE char *total = string_format("%s=%d", name, (int)meter->total);
    AUTO_FREE char *rate = string_format("%s=%d/s", name, (int)meter->each_second);
    struct error error;
    assert_ok(quotas_set(&real.fixture.gate.quotas, total, &error) &&
                  quotas_set(&real.fixture.gate.quotas, rate, &error),
              &error);
}

static void grant(void)
{
    struct link link = {NONE, below(GRANTABLE), .expires = pick_expiry()};
    struct grant given = {resources[link.scope].class, (char *)resources[link.scope].text, NULL, 0,
                          0};
    if (given.class == CLASS_FILESYSTEM) {
        given.host_path = (char *)host_folder;
        given.rights = link.rights = one_in(3) ? RIGHT_READ : RIGHT_READ | RIGHT_WRITE;
    }
    struct gate *gate = &real.fixture.gate;
    grants_add_copy(&real.fixture.grants, &given);
    gate_extend(gate, link.expires);
    real.links[model.link_count] = &gate->capabilities[gate->capability_count - 1];
    model.links[model.link_count++] = link;
}

/* Now and then the link is wider than its source, outlives it, or is of another launch. */
static void delegate(int parent)
{
    const struct link *source = &model.links[parent];
    int scope = pick_resource(source->scope);
    if (resources[scope].class != resources[source->scope].class)
        return;
    int index = model.link_count++;
    struct link *link = &model.links[index];
    *link = (struct link){parent, scope, source->rights, .expires = pick_expiry()};
    if (link->rights && one_in(5))
        link->rights = one_in(2) ? RIGHT_READ : RIGHT_READ | RIGHT_WRITE;
    struct capability *made = real.links[index] = &real.derived[index];
    *made =
        capability_derive(real.links[parent], resources[scope].text, link->rights, link->expires);
    if (one_in(10))
        made->expires = link->expires;
    else
        link->expires = size_min(link->expires, source->expires);
    link->foreign = one_in(30);
    made->launch.bytes[index % DIGEST_SIZE] ^= link->foreign;
    made->holder = &real.holders[index];
    if (one_in(6))
        write_policy(&link->holder, &real.holders[index].policies, POLICY_OPERATOR);
}

static enum outcome outcome_of(const struct decision *decision)
{
    static const struct {
        enum verdict verdict;
        enum check check;
    } forms[] = {
        [ALLOWED] = {VERDICT_ALLOW, CHECK_NONE},
        [APPROVED] = {VERDICT_ALLOW, CHECK_NONE},
        [NO_CAPABILITY] = {VERDICT_DENY, CHECK_CAPABILITY},
        [NO_POLICY] = {VERDICT_DENY, CHECK_POLICY},
        [NO_PROOF] = {VERDICT_DENY, CHECK_PROOF},
        [NO_APPROVAL] = {VERDICT_REQUIRE_APPROVAL, CHECK_PROOF},
        [NO_QUOTA] = {VERDICT_RATE_LIMIT, CHECK_QUOTA},
    };
    enum outcome outcome = decision->approved ? APPROVED : ALLOWED;
    while (outcome < OUTCOME_COUNT &&
           (forms[outcome].verdict != decision->verdict || forms[outcome].check != decision->check))
        outcome++;
    return outcome;
}

static void compare(struct decision decision, enum outcome expected)
{
    static const char *const names[] = {"an allow", "an approval", "capability", "policy",
                                        "proof",    "proof",       "quota"};
    if (outcome_of(&decision) != expected)
        fail_msg("history %u, step %u: the gate says '%s', and the reference says: %s", history,
                 step, fixture_describe(decision), names[expected]);
    gate_commit(&real.fixture.gate, &decision, model.now);
    assert_int_equal(real.fixture.gate.exhausted != REASON_ALLOWED, model.shut);
    seen[expected]++;
}

static void request(void)
{
    struct need needs[3];
    struct request requests[COUNT_OF(needs)];
    int count = one_in(4) ? 1 + below(COUNT_OF(needs)) : 1;
    for (int i = 0; i < count; i++) {
        int link = pick_link();
        int resource = pick_resource(model.links[link].scope);
        needs[i] = (struct need){link, pick_deed_on(resource), resource};
        requests[i] = (struct request){real.links[link], .action = deeds[needs[i].deed].action};
        *(needs[i].deed == CONNECT ? &requests[i].endpoint.text : &requests[i].file.path) =
            span_of_string(resources[resource].text);
    }
    const struct offered_approval *offer = one_in(2) ? &offers[below(COUNT_OF(offers))] : NULL;
    compare(gate_decide_with(&real.fixture.gate, requests, (size_t)count, offer, model.now),
            reference_decide(needs, count, offer == &offers[0]));
}

static void move_bytes(void)
{
    int link = pick_link();
    uint64_t amount = 1 + (uint64_t)below(40);
    struct decision decision = gate_decide_bytes(&real.fixture.gate, real.links[link],
                                                 QUOTA_WRITE_BYTES, amount, model.now);
    compare(decision, reference_move_bytes(link, &amount));
    if (decision.verdict == VERDICT_ALLOW)
        assert_int_equal(decision.amount, amount);
}

static void take_a_step(void)
{
    int choice = below(100);
    bool has_room = model.link_count < MAX_LINKS;
    if (model.link_count == 0 || (has_room && choice < 3)) {
        grant();
    } else if (has_room && choice < 15) {
        delegate(pick_link());
    } else if (choice == 15) {
        int link = pick_link();
        real.links[link]->revoked = model.links[link].revoked = true;
    } else if (choice < 25) {
        model.now += (uint64_t)below(4) * SECOND / 2;
    } else if (choice < 35) {
        move_bytes();
    } else {
        request();
    }
}

static void live_a_history(void)
{
    model = (struct model){.now = NOW};
    real = (struct real){0};
    struct fixture *fixture = &real.fixture;
    fixture->gate = (struct gate){
        .launch = digest_of(span_of_string("this launch")),
        .grants = &fixture->grants,
        .policies = &fixture->policies,
        .quotas = quotas_default(),
        .approver = approver.public_key,
    };
    gate_open(&fixture->gate);
    if (!one_in(4))
        write_policy(&model.operators, &fixture->policies, POLICY_OPERATOR);
    if (one_in(3))
        write_policy(&model.publishers, &fixture->policies, POLICY_PUBLISHER);
    set_quota(&model.actions, "actions", 120);
    set_quota(&model.connections, "connections", 40);
    set_quota(&model.bytes, "write-bytes", 600);
    set_quota(&model.refusals, "refusals", 1200);
    for (step = 0; step < MAX_STEPS; step++)
        take_a_step();
    for (int i = 0; i < MAX_LINKS; i++)
        holder_release(&real.holders[i]);
    fixture_release(fixture);
}

static void sign_offers(void)
{
    struct span asked = span_of_string("this request");
    struct signing_key stranger;
    key_generate(&approver);
    key_generate(&stranger);
    struct approval sound = approval_sign(&approver, asked, NOW);
    offers[0] = (struct offered_approval){sound, asked, NOW};
    offers[1] = (struct offered_approval){sound, span_of_string("another request"), NOW};
    offers[2] = (struct offered_approval){sound, asked, NOW + APPROVAL_LIFETIME};
    offers[3] = (struct offered_approval){approval_sign(&stranger, asked, NOW), asked, NOW};
}

static void the_gate_agrees_with_the_reference(void **state)
{
    (void)state;
    host_folder = harness_scratch();
    sign_offers();
    for (history = 0; history < HISTORIES; history++) {
        seed = history;
        live_a_history();
    }
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        assert_in_range(seen[outcome], 100, HISTORIES * MAX_STEPS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gate_agrees_with_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
