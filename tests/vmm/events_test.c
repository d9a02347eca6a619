/*
 * What the supervisor accepts from a VMM. The test plays the VMM, at the other end of the socket.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/harness.h"
#include "vmm/control.h"

#define TEXT_OF(length) (sizeof(struct notice) + (length))

static const struct vmm fresh = {0};
static const struct vmm ready = {.ready = true, .spare_sockets = 1};
static const struct vmm running = {.ready = true, .started = true};

/* Sends the first `length` bytes of the notice and of the zeros after it. */
static bool accepts(struct vmm vmm, struct notice notice, size_t length)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    AUTO_FD int ours = vmm.control = ends[0];
    AUTO_FD int theirs = ends[1];
    struct error error;
    struct vmm_event event;
    assert_ok(vmm_next_event(&vmm, VMM_POLL, &event, &error), &error);
    assert_int_equal(event.kind, VMM_NOTHING);

    struct {
        struct notice notice;
        char text[2 * VMM_MAX_TEXT];
    } packet = {.notice = notice};
    assert_int_equal(write(theirs, &packet, length), length);
    if (vmm_next_event(&vmm, VMM_POLL, &event, &error))
        return event.kind == notice.kind;
    assert_contains(error.text, "broke its protocol");
    return false;
}

static void ready_comes_once_and_only_with_the_jail_that_was_asked_for(void **state)
{
    (void)state;
    struct notice whole = {VMM_READY, VMM_KVM_SVM, JAIL_REQUIRED};
    struct notice weaker = {VMM_READY, VMM_KVM_SVM, JAIL_REQUIRED & ~JAIL_SECCOMP};
    assert_true(accepts(fresh, whole, TEXT_OF(0)));
    assert_false(accepts(ready, whole, TEXT_OF(0)));
    assert_false(accepts(fresh, weaker, TEXT_OF(0)));
    assert_true(accepts((struct vmm){.waived = JAIL_SECCOMP}, weaker, TEXT_OF(0)));
    assert_false(accepts(fresh, (struct notice){VMM_READY, VMM_KVM_COUNT, JAIL_ALL}, TEXT_OF(0)));
    assert_false(accepts(fresh, (struct notice){VMM_READY, VMM_KVM_SVM, UINT32_MAX}, TEXT_OF(0)));
}

static void only_an_offered_socket_can_be_taken(void **state)
{
    (void)state;
    struct notice wants = {.kind = VMM_WANTS_SOCKET};
    assert_true(accepts((struct vmm){.started = true, .spare_sockets = 1}, wants, TEXT_OF(0)));
    assert_false(accepts(running, wants, TEXT_OF(0)));
    assert_false(accepts(ready, wants, TEXT_OF(0)));
}

static void the_supervisor_bounds_the_log_itself(void **state)
{
    (void)state;
    struct notice log = {.kind = VMM_LOG};
    struct vmm nearly_full = {.started = true, .logged = VMM_MAX_LOG - 1};
    assert_true(accepts(running, log, TEXT_OF(VMM_MAX_TEXT)));
    assert_false(accepts(running, log, TEXT_OF(VMM_MAX_TEXT + 1)));
    assert_false(accepts(running, log, TEXT_OF(0)));
    assert_true(accepts(nearly_full, log, TEXT_OF(1)));
    assert_false(accepts(nearly_full, log, TEXT_OF(2)));
    assert_false(accepts(ready, log, TEXT_OF(1)));
}

static void only_a_save_that_was_ordered_is_answered(void **state)
{
    (void)state;
    const struct vmm saving = {.started = true, .saving = true};
    struct notice saved = {.kind = VMM_SAVED, .detail = 1};
    assert_true(accepts(saving, saved, TEXT_OF(0)));
    assert_false(accepts(running, saved, TEXT_OF(0)));
    assert_false(accepts(saving, (struct notice){.kind = VMM_SAVED}, TEXT_OF(0)));
    assert_false(accepts(running, (struct notice){.kind = VMM_NOT_SAVED}, TEXT_OF(0)));
}

static void a_short_or_unknown_notice_is_refused(void **state)
{
    (void)state;
    struct notice stopped = {.kind = VMM_STOPPED, .detail = VMM_STOP_PANIC};
    assert_true(accepts(running, stopped, TEXT_OF(0)));
    assert_false(accepts(running, stopped, TEXT_OF(0) - 1));
    assert_false(accepts(ready, stopped, TEXT_OF(0)));
    assert_false(accepts(running, (struct notice){VMM_STOPPED, VMM_STOP_COUNT, 0}, TEXT_OF(0)));
    assert_false(accepts(running, (struct notice){.kind = VMM_NOTHING}, TEXT_OF(0)));
    assert_false(accepts(running, (struct notice){.kind = UINT32_MAX}, TEXT_OF(0)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ready_comes_once_and_only_with_the_jail_that_was_asked_for),
        cmocka_unit_test(only_an_offered_socket_can_be_taken),
        cmocka_unit_test(the_supervisor_bounds_the_log_itself),
        cmocka_unit_test(only_a_save_that_was_ordered_is_answered),
        cmocka_unit_test(a_short_or_unknown_notice_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
