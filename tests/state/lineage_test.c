/* One budget for a lineage. */
#include "policy/lineage.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/clock.h"
#include "tests/harness.h"

#define LIMIT 2000
#define MEMBERS 4

struct member {
    struct loop loop;
    struct quotas quotas;
    struct lineage lineage;
};

static struct partition_id id;

static void member_release(struct member *member)
{
    lineage_release(&member->lineage);
    loop_close(&member->loop);
}

static void member_open(struct member *member, const char *limit)
{
    struct error error;
    member->quotas = quotas_default();
    assert_ok(loop_open(&member->loop, &error) && quotas_set(&member->quotas, limit, &error),
              &error);
}

static void member_join(struct member *member, const char *limit)
{
    struct error error;
    member_open(member, limit);
    assert_ok(lineage_join(&member->lineage, &id, &member->quotas, &member->loop, &error), &error);
}

static uint64_t room(const struct member *member)
{
    return quotas_room(&member->quotas, QUOTA_ACTIONS, clock_monotonic());
}

/* A parent that has used 10 actions when its first snapshot is taken. */
static int found(void **state)
{
    (void)state;
    setenv("RVM_HOME", harness_scratch(), true);
    id = witness_new_partition_id();
    AUTO(member_release) struct member parent = {0};
    member_open(&parent, "actions=10");
    quotas_consume(&parent.quotas, QUOTA_ACTIONS, 10, clock_monotonic());
    struct error error;
    assert_ok(lineage_found(&parent.lineage, &id, &parent.quotas, &parent.loop, &error), &error);
    return 0;
}

/* It dies holding the lock, having released nothing. */
static _Noreturn void spend_and_die(uint64_t *spent)
{
    struct member member = {0};
    member_join(&member, "actions=2000");
    struct error error;
    while (room(&member) > 0) {
        sched_yield();
        quotas_consume(&member.quotas, QUOTA_ACTIONS, 1, clock_monotonic());
        ++*spent;
        if (!loop_turn(&member.loop, &error))
            break;
    }
    raise(SIGKILL);
    abort();
}

static void members_that_race_spend_each_unit_once_and_none_comes_back(void **state)
{
    (void)state;
    uint64_t *spent = mmap(NULL, MEMBERS * sizeof *spent, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < MEMBERS; i++) {
        if (fork() == 0)
            spend_and_die(&spent[i]);
    }
    for (size_t i = 0; i < MEMBERS; i++)
        assert_true(wait(NULL) > 0);
    uint64_t total = 0;
    for (size_t i = 0; i < MEMBERS; i++)
        total += spent[i];
    assert_int_equal(total, LIMIT - 10);

    AUTO(member_release) struct member late = {0};
    member_join(&late, "actions=2003/h");
    assert_int_equal(room(&late), 3);
    assert_int_equal(quotas_room(&late.quotas, QUOTA_ACTIONS, clock_monotonic() + 3600 * SECOND),
                     2003);
}

static void a_damaged_budget_allows_nothing(void **state)
{
    (void)state;
    AUTO(member_release) struct member member = {0};
    member_join(&member, "actions=2000");
    assert_int_equal(truncate(member.lineage.path, 100), 0);
    assert_int_equal(room(&member), 0);
    struct error error;
    assert_false(lineage_join(&member.lineage, &id, &member.quotas, &member.loop, &error));
    assert_contains(error.text, "damaged");
}

static void a_descendant_has_its_ancestors_limits_unless_it_is_given_others(void **state)
{
    (void)state;
    struct quotas quotas = quotas_default();
    struct error error;
    assert_ok(quotas_set(&quotas, "tokens=7", &error) &&
                  quotas_inherit(&quotas, span_of_string("actions=5 actions=2/s tokens=9"), &error),
              &error);
    AUTO_BUFFER struct buffer limits = {0};
    quotas_put(&limits, &quotas);
    assert_string_equal(buffer_string(&limits), "actions=5 actions=2/s tokens=7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(members_that_race_spend_each_unit_once_and_none_comes_back, found),
        cmocka_unit_test_setup(a_damaged_budget_allows_nothing, found),
        cmocka_unit_test(a_descendant_has_its_ancestors_limits_unless_it_is_given_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
