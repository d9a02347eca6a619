/* The roots of trust are out of reach even with no policy and no pack. */
#include <stdio.h>
#include <unistd.h>

#include "tests/broker/client.h"

static int mount_unguarded(void)
{
    stage.without_packs = true;
    return mount_work("rw");
}

static void assert_reserved(int status)
{
    assert_int_equal(status, EACCES);
    assert_member(last_receipt(), "check", "capability");
    assert_member(last_receipt(), "reason", reason_name(REASON_RESERVED));
}

static void nothing_in_a_sealed_folder_is_seen_or_made(void **state)
{
    (void)state;
    host_write("home/state/key", "secret");
    host_write("plain", "");
    stage_protect(host("home/state"), false);
    int mount = mount_unguarded();
    uint32_t fid;
    assert_reserved(try_walk(mount, "home/state/key", &fid));
    assert_refused("fs.read", "/w/home/state/key", "capability");
    assert_reserved(try_walk(mount, "home/state/missing", &fid));
    assert_reserved(ask(mount, NINEP_TWALK, "442sss", ROOT_FID, 1, 3, "home", "state", "key"));
    assert_reserved(try_open(mount, "home/state", NINEP_OPEN_FOLDER));
    assert_reserved(try_create(mount, "home/state/key", NINEP_OPEN_READ, 0644, NULL));
    assert_reserved(delete_path(mount, "home/state/key", 0));
    assert_reserved(move(mount, "plain", "home/state/trusted"));
    assert_reserved(move(mount, "home/state/key", "key"));
    assert_reserved(move(mount, "home/state", "state"));
    assert_reserved(set_attribute(mount, walk(mount, "home/state"), NINEP_SETATTR_MODE, 0777));
    assert_int_equal(stage.refusals, 10);
}

static void the_way_to_a_root_stays_as_it_is_but_is_otherwise_usable(void **state)
{
    (void)state;
    host_write("real/deep/key", "secret");
    host_write("plain", "");
    assert_done(symlink("real/../real", host("link")));
    stage_protect(host("link/./deep/key"), false);
    int mount = mount_unguarded();
    assert_reserved(try_open(mount, "real/deep/key", NINEP_OPEN_READ));
    assert_reserved(move(mount, "real", "other"));
    assert_reserved(move(mount, "real/deep", "other"));
    assert_reserved(delete_path(mount, "link", 0));
    assert_reserved(move(mount, "plain", "link"));
    assert_reserved(set_attribute(mount, walk(mount, "real"), NINEP_SETATTR_MODE, 0777));
    assert_done(set_attribute(mount, walk(mount, "real"), NINEP_SETATTR_MODE, 0755));
    assert_done(move(mount, "plain", "real/deep/beside"));
    assert_done(try_open(mount, "real/deep", NINEP_OPEN_FOLDER));
}

static void a_root_is_known_under_another_name_and_after_the_host_replaces_it(void **state)
{
    (void)state;
    host_write("../key", "secret");
    host_write("policy", "first");
    assert_done(link(host("../key"), host("alias")));
    stage_protect(host("../key"), false);
    stage_protect(host("policy"), true);
    int mount = mount_unguarded();
    assert_reserved(try_open(mount, "alias", NINEP_OPEN_READ));

    host_write("saved", "second");
    assert_done(rename(host("saved"), host("policy")));
    assert_reads(mount, open_path(mount, "policy", NINEP_OPEN_READ), 0, "second");
    assert_reserved(try_open(mount, "policy", NINEP_OPEN_WRITE));
    assert_reserved(set_attribute(mount, walk(mount, "policy"), NINEP_SETATTR_SIZE, 0));
    assert_reserved(make_link(mount, "policy", "handle"));
    assert_reserved(ask(mount, NINEP_TREMOVE, "4", walk(mount, "policy")));
    create(mount, "mine");
    assert_reserved(move(mount, "mine", "policy"));
}

static void a_missing_root_cannot_be_planted(void **state)
{
    (void)state;
    host_write("prepared/state/trusted", "");
    stage_protect(host("home/state"), false);
    int mount = mount_unguarded();
    assert_reserved(make_folder(mount, "home"));
    assert_reserved(make_folder(mount, "HOME"));
    assert_reserved(make_symlink(mount, "home", "prepared"));
    assert_reserved(move(mount, "prepared", "home"));
    assert_reserved(try_create(mount, "home", NINEP_OPEN_WRITE, 0644, NULL));
}

static void this_runs_evidence_is_sealed_and_another_runs_is_read_only(void **state)
{
    (void)state;
    stage.evidence = host("out/now");
    host_write("old/run/" WITNESS_RECEIPTS_FILE, "log");
    host_write("old/run/" WITNESS_CHECKPOINT_FILE, "");
    host_write("old/run/policy/policy.cedar", "");
    int mount = mount_unguarded();
    uint32_t fid;
    assert_reserved(try_walk(mount, "out/now/" WITNESS_RECEIPTS_FILE, &fid));
    assert_reserved(move(mount, "out", "gone"));

    assert_reads(mount, open_path(mount, "old/run/" WITNESS_RECEIPTS_FILE, NINEP_OPEN_READ), 0,
                 "log");
    assert_reserved(try_open(mount, "old/run/" WITNESS_RECEIPTS_FILE, NINEP_OPEN_WRITE));
    assert_reserved(delete_path(mount, "old/run/" WITNESS_CHECKPOINT_FILE, 0));
    assert_reserved(ask(mount, NINEP_TREMOVE, "4", walk(mount, "old/run/policy/policy.cedar")));
    assert_reserved(move(mount, "old", "gone"));
}

static void a_grant_within_a_root_refuses_the_launch(void **state)
{
    (void)state;
    host_write("state/runs/f", "");
    stage_protect(host("state"), false);
    stage_grant(host("state/runs"), "/runs", "ro");
    struct error error;
    assert_false(stage_try_start(&error));
    assert_contains(error.text, "granted as /runs lies within rvm's own");
}

static void a_grant_within_another_runs_evidence_can_only_be_read_only(void **state)
{
    (void)state;
    static const char *const modes[] = {"ro", "rw"};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        stage_reset();
        host_write("old/" WITNESS_RECEIPTS_FILE, "");
        host_write("old/" WITNESS_REPORT_FILE, "");
        host_write("old/policy/policy.cedar", "");
        stage_grant(host("old/policy"), "/w", modes[i]);
        struct error error;
        assert_int_equal(stage_try_start(&error), !stage.folders[0].writable);
    }
}

static void proc_is_sealed_because_it_holds_the_supervisors_memory(void **state)
{
    (void)state;
    stage_grant("/", "/host", "ro");
    stage_start();
    uint32_t fid;
    assert_reserved(try_walk(mount_folder("/host"), harness_path("proc/%d", getpid()), &fid));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged(nothing_in_a_sealed_folder_is_seen_or_made),
        staged(the_way_to_a_root_stays_as_it_is_but_is_otherwise_usable),
        staged(a_root_is_known_under_another_name_and_after_the_host_replaces_it),
        staged(a_missing_root_cannot_be_planted),
        staged(this_runs_evidence_is_sealed_and_another_runs_is_read_only),
        staged(a_grant_within_a_root_refuses_the_launch),
        staged(a_grant_within_another_runs_evidence_can_only_be_read_only),
        staged(proc_is_sealed_because_it_holds_the_supervisors_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
