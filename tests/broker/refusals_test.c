/* Each check refuses with a receipt, and no sequence of requests gets round a rule. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/files/files.h"
#include "tests/broker/client.h"

#define PERMIT_ALL "permit (principal, action, resource);"
#define FORBID(action, pattern)                      \
    "forbid (principal, action == Action::\"" action \
    "\", resource) when { resource.path like \"" pattern "\" };"

static void a_folder_that_was_not_granted_is_refused(void **state)
{
    (void)state;
    stage_grant(stage.work, "/w", "rw");
    stage_start();
    static const char *const paths[] = {"/etc", "/w/sub", "/w/..", ""};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_int_equal(stage_request(stage_connect(), CHANNEL_FILES, paths[i]), EACCES);
        assert_refused("fs.list", paths[i], "capability");
    }
    assert_int_equal(stage.closed_connections, COUNT_OF(paths));
}

static void every_change_under_ro_fails_the_capability_check(void **state)
{
    (void)state;
    host_write("f", "kept");
    int mount = mount_work("ro");
    const int statuses[] = {
        try_open(mount, "f", NINEP_OPEN_WRITE),
        try_open(mount, "f", NINEP_OPEN_READ_WRITE),
        try_open(mount, "f", NINEP_OPEN_READ | NINEP_OPEN_TRUNCATE),
        try_create(mount, "f", NINEP_OPEN_READ | NINEP_OPEN_TRUNCATE, 0644, NULL),
        try_create(mount, "new", NINEP_OPEN_READ, 0644, NULL),
        make_folder(mount, "new"),
        make_symlink(mount, "new", "f"),
        make_link(mount, "f", "new"),
        move(mount, "f", "new"),
        ask(mount, NINEP_TRENAME, "44s", walk(mount, "f"), ROOT_FID, "new"),
        delete_path(mount, "f", 0),
        ask(mount, NINEP_TREMOVE, "4", walk(mount, "f")),
        set_attribute(mount, walk(mount, "f"), NINEP_SETATTR_SIZE, 0),
        set_attribute(mount, walk(mount, "f"), NINEP_SETATTR_MODE, 0),
        set_attribute(mount, walk(mount, "f"), NINEP_SETATTR_MTIME, 0),
    };
    assert_int_equal(receipt_count(), COUNT_OF(statuses));
    assert_int_equal(stage.refusals, COUNT_OF(statuses));
    for (int i = 0; i < (int)COUNT_OF(statuses); i++) {
        assert_int_equal(statuses[i], EACCES);
        assert_member(receipt_from_end(i), "check", "capability");
    }
    assert_host_holds("f", "kept");
    assert_false(host_has("new"));
}

static void an_open_for_both_needs_both_rights(void **state)
{
    (void)state;
    stage.policy = PERMIT_ALL FORBID("fs.read", "/w/drop") FORBID("fs.list", "/w");
    host_write("drop", "");
    int mount = mount_work("rw");
    assert_int_equal(try_open(mount, "drop", NINEP_OPEN_READ_WRITE), EACCES);
    assert_refused("fs.read", "/w/drop", "policy");
    assert_done(try_open(mount, "drop", NINEP_OPEN_WRITE));
    assert_int_equal(try_open(mount, "", NINEP_OPEN_READ), EACCES);
    assert_refused("fs.list", "/w", "policy");
}

static void what_needs_approval_fails_the_proof_check(void **state)
{
    (void)state;
    stage.policy = "@approval(\"ask\") " PERMIT_ALL;
    host_write("f", "");
    assert_int_equal(delete_path(mount_work("rw"), "f", 0), EACCES);
    assert_refused("fs.delete", "/w/f", "proof");
    assert_member(last_receipt(), "decision", "require_approval");
    assert_true(host_has("f"));
}

static void quotas_stop_actions_and_bytes_at_the_limit(void **state)
{
    (void)state;
    stage_quota("actions=2");
    stage_quota("read-bytes=4");
    stage_quota("write-bytes=3");
    host_write("in", "abcdef");
    int mount = mount_work("rw");
    uint32_t in = open_path(mount, "in", NINEP_OPEN_READ);
    uint32_t out = create(mount, "out");
    assert_int_equal(make_folder(mount, "d"), EDQUOT);
    assert_refused("fs.write", "/w/d", "quota");
    assert_int_equal(try_create(mount, "new", NINEP_OPEN_READ_WRITE, 0644, NULL), EDQUOT);
    assert_refused("fs.write", "/w/new", "quota");

    assert_reads(mount, in, 0, "abcd");
    assert_reads(mount, in, 6, "");
    assert_int_equal(ask(mount, NINEP_TREAD, "484", in, UINT64_C(4), 9), EDQUOT);
    assert_refused("fs.read", "/w/in", "quota");
    assert_done(write_text(mount, out, 0, "12345"));
    assert_int_equal(reader_u32(&reply), 3);
    assert_int_equal(write_text(mount, out, 3, "45"), EDQUOT);
    assert_refused("fs.write", "/w/out", "quota");
    assert_host_holds("out", "123");
}

static void an_early_read_passes_neither_a_quota_nor_a_revocation(void **state)
{
    (void)state;
    host_write("in", "abcdef");
    int mount = mount_work("ro");
    uint32_t in = open_path(mount, "in", NINEP_OPEN_READ);
    assert_done(ask(mount, NINEP_TREAD_EARLY, "484", in, UINT64_C(0), 9));
    assert_int_equal(reader_u32(&reply), 6);

    struct quotas unlimited = stage.gate.quotas;
    struct error error;
    assert_true(quotas_set(&stage.gate.quotas, "read-bytes=0/h", &error));
    assert_int_equal(ask(mount, NINEP_TREAD_EARLY, "484", in, UINT64_C(0), 9), EAGAIN);
    assert_member(last_receipt(), "decision", "allow");

    stage.gate.quotas = unlimited;
    stage.gate.capabilities[0].revoked = true;
    assert_int_equal(ask(mount, NINEP_TREAD_EARLY, "484", in, UINT64_C(0), 9), EACCES);
    assert_refused("fs.read", "/w/in", "capability");
}

static void too_many_refusals_end_the_run(void **state)
{
    (void)state;
    stage_quota("refusals=2");
    int mount = mount_work("ro");
    assert_int_equal(make_folder(mount, "d"), EACCES);
    assert_int_equal(make_folder(mount, "d"), EACCES);
    assert_int_equal(make_folder(mount, "d"), BROKER_ENDED);
    assert_int_equal(stage.end.cause, BROKER_END_QUOTA);
    assert_int_equal(receipt_count(), 3);
}

static void revocation_reaches_what_is_already_open(void **state)
{
    (void)state;
    host_write("f", "kept");
    int mount = mount_work("rw");
    uint32_t file = open_path(mount, "f", NINEP_OPEN_READ_WRITE);
    uint32_t folder = open_path(mount, "", NINEP_OPEN_FOLDER);
    stage.gate.capabilities[0].revoked = true;
    assert_int_equal(write_text(mount, file, 0, "x"), EACCES);
    assert_refused("fs.write", "/w/f", "capability");
    assert_int_equal(ask(mount, NINEP_TREAD, "484", file, UINT64_C(0), 9), EACCES);
    assert_int_equal(ask(mount, NINEP_TREADDIR, "484", folder, UINT64_C(0), 999), EACCES);
    assert_int_equal(ask(mount, NINEP_TWALK, "442s", ROOT_FID, 1, 1, "f"), EACCES);
    assert_done(clunk(mount, file));
}

static void without_its_receipt_there_is_no_effect(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    struct rlimit usual;
    assert_done(getrlimit(RLIMIT_FSIZE, &usual));
    assert_done(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, usual.rlim_max}));
    int status = make_folder(mount, "d");
    assert_done(setrlimit(RLIMIT_FSIZE, &usual));
    assert_int_equal(status, BROKER_ENDED);
    assert_int_equal(stage.end.cause, BROKER_END_FAILURE);
    assert_false(host_has("d"));
}

static void a_secret_cannot_be_moved_linked_or_replaced(void **state)
{
    (void)state;
    host_write("app/.env", "secret");
    host_write("plain", "");
    int mount = mount_work("rw");
    assert_int_equal(try_open(mount, "app/.env", NINEP_OPEN_READ), EACCES);
    assert_member(last_receipt(), "rule", "secrets.env");
    assert_int_equal(try_create(mount, "app/.env", NINEP_OPEN_READ, 0644, NULL), EACCES);
    assert_int_equal(move(mount, "app/.env", "open"), EACCES);
    assert_refused("fs.read", "/w/app/.env", "policy");
    assert_member(last_receipt(), "target", "/w/open");
    assert_int_equal(make_link(mount, "app/.env", "open"), EACCES);
    assert_int_equal(move(mount, "plain", "app/.env"), EACCES);
    assert_int_equal(move(mount, "app", "other"), EACCES);
    assert_refused("fs.read", "/w/app/.env", "policy");
    assert_host_holds("app/.env", "secret");

    assert_done(link(host("app/.env"), host("alias")));
    assert_int_equal(try_open(mount, "alias", NINEP_OPEN_READ), EACCES);
    assert_member(last_receipt(), "rule", "hard-links.shared");
}

static void a_rename_is_decided_for_all_that_moves_lands_or_is_replaced(void **state)
{
    (void)state;
    stage.policy = PERMIT_ALL FORBID("fs.write", "/w/live/*/run.sh") FORBID("fs.delete", "*/kept");
    host_write("draft/bin/run.sh", "");
    host_write("store/deep/kept", "kept");
    host_write("plain", "");
    int mount = mount_work("rw");
    assert_int_equal(move(mount, "draft", "live"), EACCES);
    assert_refused("fs.write", "/w/live/bin/run.sh", "policy");
    assert_int_equal(move(mount, "store", "bin"), EACCES);
    assert_refused("fs.delete", "/w/store/deep/kept", "policy");
    assert_int_equal(move(mount, "plain", "store/deep/kept"), EACCES);
    assert_refused("fs.delete", "/w/store/deep/kept", "policy");

    assert_done(move(mount, "draft", "final"));
    assert_allowed("fs.write", "/w/final");
    assert_member(last_receipt(), "source", "/w/draft");
    assert_int_equal(receipt_count(), 4);
    assert_true(host_has("final/bin/run.sh"));
}

static void no_new_name_lets_a_forbidden_file_be_written(void **state)
{
    (void)state;
    stage.without_packs = true;
    stage.policy = PERMIT_ALL FORBID("fs.write", "/w/locked*");
    host_write("locked", "kept");
    host_write("locked-alone", "");
    int mount = mount_work("rw");
    assert_int_equal(make_link(mount, "locked", "open"), EACCES);
    assert_refused("fs.write", "/w/locked", "policy");
    assert_member(last_receipt(), "target", "/w/open");

    assert_done(link(host("locked"), host("locked-too")));
    assert_int_equal(move(mount, "locked-too", "open"), EACCES);
    assert_refused("fs.write", "/w/locked-too", "policy");
    assert_done(move(mount, "locked-alone", "open"));
}

static void no_new_name_lets_a_forbidden_folder_be_listed(void **state)
{
    (void)state;
    stage.policy = PERMIT_ALL FORBID("fs.list", "/w/top/private");
    host_write("top/private/name", "");
    int mount = mount_work("rw");
    assert_int_equal(move(mount, "top/private", "open"), EACCES);
    assert_refused("fs.list", "/w/top/private", "policy");
    assert_int_equal(move(mount, "top", "open"), EACCES);
    assert_refused("fs.list", "/w/top/private", "policy");
}

/* Deciding it all would take some 10^11 comparisons of a folder above the file with one listed. */
static void a_folder_too_slow_to_decide_is_not_renamed(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer deep = {0};
    AUTO_BUFFER struct buffer policy = {0};
    for (int i = 0; i < 2000; i++)
        buffer_put_string(&deep, "/w");
    buffer_put_string(&policy,
                      PERMIT_ALL "forbid (principal, action, resource) when { resource in [");
    for (int i = 0; i < 8000; i++)
        buffer_put_format(&policy, "File::\"/%d\",", i);
    buffer_put_string(&policy, "File::\"/last\"] };");
    for (int i = 0; i < 2000; i++)
        host_write(harness_path("d/%d", i), "");
    stage.policy = buffer_string(&policy);
    stage_grant(stage.work, buffer_string(&deep), "rw");
    stage_start();
    assert_int_equal(move(mount_folder(buffer_string(&deep)), "d", "e"), EXDEV);
    assert_true(host_has("d"));
}

static void a_folder_too_deep_to_decide_is_not_renamed(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer path = {0};
    for (int i = 0; i <= FILES_MAX_RENAME_DEPTH; i++)
        buffer_put_string(&path, "d/");
    buffer_put_string(&path, "f");
    host_write(buffer_string(&path), "");
    assert_int_equal(move(mount_work("rw"), "d", "e"), EXDEV);
    assert_true(host_has("d"));
}

static void a_held_fid_is_judged_by_its_new_path_in_every_mount(void **state)
{
    (void)state;
    stage.policy = PERMIT_ALL FORBID("fs.write", "*/live/new");
    host_write("sub/draft/f", "");
    stage_grant(host("sub"), "/s", "rw");
    int outer = mount_work("rw");
    int again = mount_folder("/w");
    int inner = mount_folder("/s");
    const struct {
        int mount;
        uint32_t folder;
        const char *path;
    } held[] = {
        {outer, walk(outer, "sub/draft"), "/w/sub/live/new"},
        {again, walk(again, "sub/draft"), "/w/sub/live/new"},
        {inner, walk(inner, "draft"), "/s/live/new"},
    };
    uint32_t file = walk(inner, "draft/f");
    assert_done(ask(outer, NINEP_TRENAME, "44s", held[0].folder, walk(outer, "sub"), "live"));
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        assert_int_equal(ask(held[i].mount, NINEP_TMKDIR, "4s44", held[i].folder, "new", 0755, 0),
                         EACCES);
        assert_refused("fs.write", held[i].path, "policy");
    }
    assert_done(open_fid(inner, file, NINEP_OPEN_READ));
    assert_allowed("fs.read", "/s/live/f");

    assert_done(move(outer, "sub/live", "away"));
    assert_int_equal(ask(inner, NINEP_TMKDIR, "4s44", held[2].folder, "x", 0755, 0), ENOENT);
    assert_int_equal(move(outer, "sub", "moved"), EBUSY);
    assert_int_equal(delete_path(outer, "sub", NINEP_REMOVE_FOLDER), EBUSY);
}

static void a_read_only_grant_inside_a_writable_one_holds(void **state)
{
    (void)state;
    host_write("a/docs/f", "kept");
    stage_grant(host("a/docs"), "/w/a/docs", "ro");
    int mount = mount_work("rw");
    assert_int_equal(try_open(mount, "a/docs/f", NINEP_OPEN_WRITE), EACCES);
    assert_refused("fs.write", "/w/a/docs/f", "capability");
    assert_int_equal(move(mount, "a", "b"), EACCES);
    assert_done(try_open(mount_folder("/w/a/docs"), "f", NINEP_OPEN_READ));
}

static void no_name_or_symlink_leads_out_of_the_folder(void **state)
{
    (void)state;
    host_write("../outside/f", "kept");
    assert_done(symlink("../outside", host("folder")));
    assert_done(symlink(host("../outside/f"), host("file")));
    assert_done(symlink("../outside/new", host("dangling")));
    int mount = mount_work("rw");
    static const char *const names[] = {"..", ".", "", "../outside", "/etc", "folder/f"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(ask(mount, NINEP_TWALK, "442s", ROOT_FID, 1, 1, names[i]), EINVAL);
        assert_int_equal(ask(mount, NINEP_TMKDIR, "4s44", ROOT_FID, names[i], 0755, 0), EINVAL);
    }
    assert_int_equal(ask(mount, NINEP_TWALK, "4422", ROOT_FID, 1, 1, 0), EINVAL);
    assert_int_equal(ask(mount, NINEP_TWALK, "4422111", ROOT_FID, 1, 1, 3, '.', '.', 0), EINVAL);

    uint32_t fid;
    assert_int_equal(try_walk(mount, "folder/f", &fid), ENOTDIR);
    assert_int_equal(make_folder(mount, "folder/new"), ENOTDIR);
    assert_int_equal(try_open(mount, "file", NINEP_OPEN_READ), ELOOP);
    assert_int_equal(try_create(mount, "dangling", NINEP_OPEN_WRITE, 0644, NULL), ELOOP);
    assert_int_equal(set_attribute(mount, walk(mount, "file"), NINEP_SETATTR_SIZE, 0), EOPNOTSUPP);
    assert_int_equal(set_attribute(mount, walk(mount, "file"), NINEP_SETATTR_MODE, 0), EOPNOTSUPP);
    assert_done(set_attribute(mount, walk(mount, "file"),
                              NINEP_SETATTR_MTIME | NINEP_SETATTR_MTIME_GIVEN, 1));
    assert_done(make_link(mount, "file", "second"));
    assert_true(S_ISLNK(get_attributes(mount, walk(mount, "second")).mode));

    struct stat status;
    assert_done(stat(host("../outside/f"), &status));
    assert_true(status.st_mtime > 1 && status.st_nlink == 1);
    assert_false(host_has("../outside/new"));
}

static void what_the_host_swaps_or_moves_away_goes_stale(void **state)
{
    (void)state;
    host_write("d/f", "");
    host_write("g", "");
    host_write("../outside/f", "kept");
    host_write(".env", "secret");
    int mount = mount_work("rw");
    uint32_t folder = walk(mount, "d");
    uint32_t beneath = walk(mount, "d/f");
    uint32_t opened = open_path(mount, "d/f", NINEP_OPEN_READ);
    uint32_t replaced = walk(mount, "g");

    assert_done(rename(host("d"), host("../moved")));
    assert_done(symlink("../outside", host("d")));
    assert_done(rename(host(".env"), host("g")));
    assert_int_equal(open_fid(mount, beneath, NINEP_OPEN_WRITE | NINEP_OPEN_TRUNCATE), ESTALE);
    assert_int_equal(ask(mount, NINEP_TMKDIR, "4s44", folder, "new", 0755, 0), ESTALE);
    assert_int_equal(set_attribute(mount, opened, NINEP_SETATTR_MODE, 0), ESTALE);
    assert_int_equal(open_fid(mount, replaced, NINEP_OPEN_READ), ESTALE);
    assert_int_equal(ask(mount, NINEP_TREMOVE, "4", replaced), ESTALE);
    assert_int_equal(ask(mount, NINEP_TREMOVE, "4", beneath), ENOTDIR);
    assert_host_holds("../outside/f", "kept");
}

static void special_files_are_neither_opened_nor_made(void **state)
{
    (void)state;
    assert_done(mkfifo(host("fifo"), 0600));
    int mount = mount_work("rw");
    assert_int_equal(try_open(mount, "fifo", NINEP_OPEN_READ), EPERM);
    assert_int_equal(try_create(mount, "fifo", NINEP_OPEN_WRITE, 0644, NULL), EPERM);
    assert_int_equal(set_attribute(mount, walk(mount, "fifo"), NINEP_SETATTR_MODE, 0666), EPERM);
    assert_int_equal(ask(mount, NINEP_TMKNOD, "4s4444", ROOT_FID, "null", S_IFCHR, 1, 3, 0), EPERM);
    assert_int_equal(ask(mount, NINEP_TXATTRWALK, "44s", ROOT_FID, 1, "user.x"), EOPNOTSUPP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged(a_folder_that_was_not_granted_is_refused),
        staged(every_change_under_ro_fails_the_capability_check),
        staged(an_open_for_both_needs_both_rights),
        staged(what_needs_approval_fails_the_proof_check),
        staged(quotas_stop_actions_and_bytes_at_the_limit),
        staged(an_early_read_passes_neither_a_quota_nor_a_revocation),
        staged(too_many_refusals_end_the_run),
        staged(revocation_reaches_what_is_already_open),
        staged(without_its_receipt_there_is_no_effect),
        staged(a_secret_cannot_be_moved_linked_or_replaced),
        staged(a_rename_is_decided_for_all_that_moves_lands_or_is_replaced),
        staged(no_new_name_lets_a_forbidden_file_be_written),
        staged(no_new_name_lets_a_forbidden_folder_be_listed),
        staged(a_folder_too_slow_to_decide_is_not_renamed),
        staged(a_folder_too_deep_to_decide_is_not_renamed),
        staged(a_held_fid_is_judged_by_its_new_path_in_every_mount),
        staged(a_read_only_grant_inside_a_writable_one_holds),
        staged(no_name_or_symlink_leads_out_of_the_folder),
        staged(what_the_host_swaps_or_moves_away_goes_stale),
        staged(special_files_are_neither_opened_nor_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
