#include "support/cores.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/thread.h"
#include "tests/harness.h"

static cpu_set_t at_first;

static cpu_set_t cores_of(pid_t task)
{
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(task, sizeof cores, &cores), 0);
    return cores;
}

static void assert_free(pid_t task)
{
    cpu_set_t cores = cores_of(task);
    assert_true(CPU_EQUAL(&cores, &at_first));
}

static void needs_two_cores(void)
{
    if (CPU_COUNT(&at_first) < 2) {
        print_message("this process may use only one core\n");
        skip();
    }
}

static void *count_cores(void *count)
{
    *(size_t *)count = cores_count();
    return NULL;
}

static size_t cores_of_a_thread_aside(void)
{
    size_t count = 0;
    pthread_t thread;
    assert_true(thread_start_aside(&thread, count_cores, &count));
    assert_int_equal(pthread_join(thread, NULL), 0);
    return count;
}

static void a_hold_confines_a_child_only_until_it_is_let_go(void **state)
{
    (void)state;
    needs_two_cores();
    struct cores_hold hold = cores_hold();
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    cpu_set_t held = cores_of(child);
    cores_let_go(&hold, child);
    cpu_set_t freed = cores_of(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    assert_int_equal(CPU_COUNT(&held), 1);
    assert_true(CPU_EQUAL(&freed, &at_first));
    assert_free(0);
}

static void a_thread_aside_has_every_core_but_one(void **state)
{
    (void)state;
    needs_two_cores();
    assert_int_equal(cores_of_a_thread_aside(), CPU_COUNT(&at_first) - 1);
    assert_free(0);
}

static void a_process_that_has_one_core_is_given_no_other(void **state)
{
    (void)state;
    struct cores_hold outer = cores_hold();
    struct cores_hold inner = cores_hold();
    cores_let_go(&inner, 0);
    assert_int_equal(cores_count(), 1);
    assert_int_equal(cores_of_a_thread_aside(), 1);
    cores_let_go(&outer, 0);
    assert_free(0);
}

int main(void)
{
    if (sched_getaffinity(0, sizeof at_first, &at_first) < 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hold_confines_a_child_only_until_it_is_let_go),
        cmocka_unit_test(a_thread_aside_has_every_core_but_one),
        cmocka_unit_test(a_process_that_has_one_core_is_given_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
