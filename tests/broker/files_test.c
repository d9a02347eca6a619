/* What a guest can do in a granted folder, and what is recorded of it. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "broker/files/fid.h"
#include "support/text.h"
#include "tests/broker/client.h"
#include "tests/broker/operator.h"

static void assert_digest(struct span contents)
{
    struct digest digest = digest_of(contents);
    assert_member(last_receipt(), "sha256", digest_hex(&digest).text);
}

static struct stat host_status(const char *name)
{
    struct stat status;
    assert_done(lstat(host(name), &status));
    return status;
}

static void a_read_has_one_decision_and_one_outcome_and_a_lookup_has_none(void **state)
{
    (void)state;
    host_write("a/notes", "hello");
    int mount = mount_work("ro");
    uint32_t fid = walk(mount, "a/notes");
    assert_int_equal(get_attributes(mount, fid).size, 5);
    assert_done(ask(mount, NINEP_TSTATFS, "4", fid));
    assert_int_equal(reply.rest.length, 60);
    assert_int_equal(receipt_count(), 0);

    assert_done(open_fid(mount, fid, NINEP_OPEN_READ));
    assert_allowed("fs.read", "/w/a/notes");
    assert_reads(mount, fid, 1, "ello");
    assert_reads(mount, fid, 5, "");
    assert_int_equal(write_text(mount, fid, 0, "x"), EBADF);
    assert_done(clunk(mount, fid));
    assert_int_equal(receipt_count(), 2);
    assert_number(last_receipt(), "decision_seq", 1);
    assert_number(last_receipt(), "bytes_read", 4);
    assert_member(last_receipt(), "sha256", "(absent)");
}

static void an_outcome_holds_the_digest_of_the_whole_file(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    uint32_t fid = create(mount, "out");
    assert_done(write_text(mount, fid, 3, "def"));
    assert_done(write_text(mount, fid, 0, "abc"));
    assert_int_equal(ask(mount, NINEP_TREAD, "484", fid, UINT64_C(0), 9), EBADF);
    assert_done(ask(mount, NINEP_TFSYNC, "44", fid, 1));
    assert_done(clunk(mount, fid));
    assert_number(last_receipt(), "bytes_written", 6);
    assert_digest(span_of_string("abcdef"));

    fid = open_path(mount, "out", NINEP_OPEN_WRITE | NINEP_OPEN_APPEND);
    assert_done(write_text(mount, fid, 0, "g"));
    assert_done(clunk(mount, fid));
    assert_digest(span_of_string("abcdefg"));
    assert_done(clunk(mount, open_path(mount, "out", NINEP_OPEN_WRITE | NINEP_OPEN_TRUNCATE)));
    assert_digest(span_of_string(""));
}

static void a_large_file_is_hashed_over_several_turns(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    uint32_t fid = create(mount, "large");
    AUTO_BUFFER struct buffer zeros = {0};
    buffer_put_zeros(&zeros, 4 * MIB);
    for (uint64_t at = 0; at < zeros.length; at += NINEP_MAX_PAYLOAD)
        assert_done(
            ask(mount, NINEP_TWRITE, "48d", fid, at, span_of(zeros.data, NINEP_MAX_PAYLOAD)));
    AUTO_BUFFER struct buffer message = {0};
    put_message(&message, NINEP_TCLUNK, 2, "4", fid);
    stage_send(mount, buffer_span(&message));
    stage_turn();
    assert_int_equal(receipt_count(), 1);
    assert_done(receive_reply(mount, NINEP_TCLUNK, 2));
    assert_digest(buffer_span(&zeros));
}

static void one_byte_in_a_huge_file_does_not_buy_its_digest(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    uint32_t fid = create(mount, "sparse");
    assert_done(write_text(mount, fid, 2 * HANDLE_FIRST_CREDIT, "x"));
    assert_done(clunk(mount, fid));
    assert_member(last_receipt(), "sha256_omitted", "too_costly");
    assert_number(last_receipt(), "size", 2 * HANDLE_FIRST_CREDIT + 1);
}

static void files_left_open_share_one_credit(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    AUTO_BUFFER struct buffer zeros = {0};
    buffer_put_zeros(&zeros, NINEP_MAX_PAYLOAD);
    assert_done(set_attribute(mount, create(mount, "first"), NINEP_SETATTR_SIZE,
                              HANDLE_FIRST_CREDIT - MIB));
    uint32_t second = create(mount, "second");
    for (uint64_t at = 0; at < 2 * MIB; at += zeros.length)
        assert_done(ask(mount, NINEP_TWRITE, "48d", second, at, buffer_span(&zeros)));
    stage_finish();
    assert_member(last_receipt(), "sha256_omitted", "too_costly");
}

static void what_is_open_at_the_end_gets_its_outcome_in_a_log_that_verifies(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    assert_done(write_text(mount, create(mount, "line\nbreak\xff"), 0, "half"));
    stage_finish();
    assert_digest(span_of_string("half"));
    assert_log_verifies();
}

static void an_allowed_action_that_fails_says_so(void **state)
{
    (void)state;
    host_write("full/file", "");
    int mount = mount_work("rw");
    assert_int_equal(delete_path(mount, "full", NINEP_REMOVE_FOLDER), ENOTEMPTY);
    assert_number(last_receipt(), "decision_seq", 1);
    assert_member(last_receipt(), "error", "ENOTEMPTY");
}

static void a_listing_gives_each_name_once_across_many_replies(void **state)
{
    (void)state;
    enum {
        FILES = 600
    };
    for (int i = 0; i < FILES; i++)
        host_write(harness_path("d/%d", i), "");
    int mount = mount_work("ro");
    uint64_t qid_of_0 = get_attributes(mount, walk(mount, "d/0")).qid_path;
    uint32_t fid = open_path(mount, "d", NINEP_OPEN_FOLDER);
    unsigned seen[FILES] = {0};
    uint64_t offset = 0;
    uint32_t most = 1000;
    do {
        assert_done(ask(mount, NINEP_TREADDIR, "484", fid, offset, 1000));
        uint32_t count = reader_u32(&reply);
        assert_in_range(count, 0, most);
        most = 1000 - count >= NINEP_LISTING_SLACK ? 0 : most;
        for (struct reader entries = reply; !reader_done(&entries);) {
            reader_take(&entries, NINEP_QID_SIZE - sizeof(uint64_t));
            uint64_t qid_path = reader_u64(&entries);
            offset = reader_u64(&entries);
            reader_u8(&entries);
            uint64_t number;
            if (!text_parse_u64(reader_take(&entries, reader_u16(&entries)), &number))
                continue;
            assert_int_equal(qid_path == qid_of_0, number == 0);
            seen[number]++;
        }
    } while (reply.rest.length > 0);
    for (int i = 0; i < FILES; i++)
        assert_int_equal(seen[i], 1);
    assert_int_equal(ask(mount, NINEP_TREADDIR, "484", fid, UINT64_C(0), 8), EINVAL);
    assert_int_equal(receipt_count(), 1);
    assert_allowed("fs.list", "/w/d");
}

static void a_walk_stops_short_at_a_missing_name_and_makes_no_fid(void **state)
{
    (void)state;
    host_write("a/b", "");
    int mount = mount_work("ro");
    assert_done(ask(mount, NINEP_TWALK, "442sss", ROOT_FID, 1, 3, "a", "missing", "c"));
    assert_int_equal(reader_u16(&reply), 1);
    assert_int_equal(reply.rest.length, NINEP_QID_SIZE);
    assert_int_equal(clunk(mount, 1), EBADF);
    assert_int_equal(ask(mount, NINEP_TWALK, "442s", ROOT_FID, 1, 1, "missing"), ENOENT);
    assert_done(ask(mount, NINEP_TWALK, "442ss", ROOT_FID, 1, 2, "a", "b"));
    assert_int_equal(ask(mount, NINEP_TWALK, "442", ROOT_FID, 1, 0), EBADF);
}

static void names_are_made_and_removed(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    assert_done(make_folder(mount, "d"));
    assert_allowed("fs.write", "/w/d");
    assert_int_equal(make_folder(mount, "d"), EEXIST);
    assert_done(make_symlink(mount, "d/link", "/any/where"));
    assert_member(last_receipt(), "target", "/any/where");
    assert_done(ask(mount, NINEP_TREADLINK, "4", walk(mount, "d/link")));
    assert_true(span_is(reader_take(&reply, reader_u16(&reply)), "/any/where"));

    assert_int_equal(delete_path(mount, "d", 0), EISDIR);
    assert_int_equal(delete_path(mount, "d/link", NINEP_REMOVE_FOLDER), ENOTDIR);
    uint32_t fid = walk(mount, "d/link");
    assert_done(ask(mount, NINEP_TREMOVE, "4", fid));
    assert_allowed("fs.delete", "/w/d/link");
    assert_int_equal(clunk(mount, fid), EBADF);
    assert_done(delete_path(mount, "d", NINEP_REMOVE_FOLDER));
    assert_false(host_has("d"));
    assert_int_equal(ask(mount, NINEP_TREMOVE, "4", ROOT_FID), EBUSY);
}

static void git_can_finish_an_object_with_link_and_unlink(void **state)
{
    (void)state;
    host_write(".git/objects/ab/keep", "");
    int mount = mount_work("rw");
    uint32_t fid;
    assert_done(try_create(mount, ".git/objects/ab/tmp", NINEP_OPEN_READ_WRITE, 0444, &fid));
    assert_done(write_text(mount, fid, 0, "blob"));
    assert_done(clunk(mount, fid));
    assert_done(make_link(mount, ".git/objects/ab/tmp", ".git/objects/ab/cdef"));
    assert_member(last_receipt(), "source", "/w/.git/objects/ab/tmp");
    assert_done(delete_path(mount, ".git/objects/ab/tmp", 0));
    assert_reads(mount, open_path(mount, ".git/objects/ab/cdef", NINEP_OPEN_READ), 0, "blob");
}

static void an_open_file_outlives_its_name(void **state)
{
    (void)state;
    int mount = mount_work("rw");
    uint32_t fid;
    assert_done(try_create(mount, "temporary", NINEP_OPEN_READ_WRITE, 0600, &fid));
    assert_done(delete_path(mount, "temporary", 0));
    assert_done(write_text(mount, fid, 0, "abcdef"));
    assert_done(set_attribute(mount, fid, NINEP_SETATTR_SIZE, 2));
    assert_reads(mount, fid, 0, "ab");
    assert_int_equal(get_attributes(mount, fid).links, 0);
}

static void attributes_change_but_owners_and_set_id_bits_do_not(void **state)
{
    (void)state;
    host_write("f", "abcdef");
    int mount = mount_work("rw");
    uint32_t fid = walk(mount, "f");
    assert_done(set_attribute(mount, fid, NINEP_SETATTR_UID | NINEP_SETATTR_GID, 0));
    assert_int_equal(set_attribute(mount, fid, NINEP_SETATTR_UID, 1000), EPERM);
    assert_int_equal(get_attributes(mount, fid).owner, 0);
    assert_int_equal(receipt_count(), 0);

    assert_done(set_attribute(mount, fid, NINEP_SETATTR_SIZE, 3));
    assert_host_holds("f", "abc");
    assert_done(set_attribute(mount, fid, NINEP_SETATTR_MTIME | NINEP_SETATTR_MTIME_GIVEN, 86400));
    assert_int_equal(host_status("f").st_mtime, 86400);
    assert_done(set_attribute(mount, fid, NINEP_SETATTR_MODE, 06750));
    assert_int_equal(host_status("f").st_mode, S_IFREG | 0750);
    assert_int_equal(receipt_count(), 3);

    assert_done(try_create(mount, "g", NINEP_OPEN_WRITE, 06755, NULL));
    assert_int_equal(host_status("g").st_mode, S_IFREG | 0755);
    assert_done(make_folder(mount, "d"));
    assert_int_equal(host_status("d").st_mode & S_ISUID, 0);
    assert_done(chmod(host("f"), 06755));
    open_path(mount, "f", NINEP_OPEN_WRITE);
    assert_int_equal(host_status("f").st_mode, S_IFREG | 0755);
}

static int lock(int mount, uint32_t fid, unsigned type)
{
    assert_done(
        ask(mount, NINEP_TLOCK, "414884s", fid, type, 0, UINT64_C(10), UINT64_C(5), 1, "g"));
    return reader_u8(&reply);
}

static void locks_hold_against_other_fids_and_the_host_until_the_clunk(void **state)
{
    (void)state;
    host_write("db", "");
    int mount = mount_work("rw");
    uint32_t first = open_path(mount, "db", NINEP_OPEN_READ_WRITE);
    uint32_t second = open_path(mount, "db", NINEP_OPEN_READ_WRITE);
    assert_int_equal(lock(mount, first, NINEP_LOCK_WRITE), NINEP_LOCK_TAKEN);
    assert_int_equal(lock(mount, second, NINEP_LOCK_READ), NINEP_LOCK_BLOCKED);
    assert_done(ask(mount, NINEP_TGETLOCK, "41884s", second, NINEP_LOCK_READ, UINT64_C(0),
                    UINT64_C(0), 1, "g"));
    assert_int_equal(reader_u8(&reply), NINEP_LOCK_WRITE);
    assert_int_equal(reader_u64(&reply), 10);
    AUTO_FD int on_host = open(host("db"), O_RDWR);
    assert_int_equal(fcntl(on_host, F_SETLK, &(struct flock){.l_type = F_WRLCK}), -1);
    assert_done(clunk(mount, first));
    assert_int_equal(lock(mount, second, NINEP_LOCK_READ), NINEP_LOCK_TAKEN);
}

static void qids_tell_devices_apart_and_stay_the_same(void **state)
{
    (void)state;
    AUTO(qid_map_release) struct qid_map map = {0};
    const struct stat files[] = {
        {.st_dev = 1, .st_ino = 5},
        {.st_dev = 2, .st_ino = 5},
        {.st_dev = 1, .st_ino = 5 | UINT64_C(1) << 48},
        {.st_dev = 1, .st_ino = 5},
    };
    struct buffer qids[COUNT_OF(files)] = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_done(qid_put(&qids[i], &map, &files[i]));
        for (size_t j = 0; j < i; j++)
            assert_int_equal(span_equal(buffer_span(&qids[i]), buffer_span(&qids[j])),
                             i == 3 && j == 0);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++)
        buffer_release(&qids[i]);
}

/* Stands before libc's: a filesystem, such as some of FUSE's, whose two block sizes differ. */
int fstatfs(int fildes, struct statfs *buf)
{
    int result = (int)syscall(SYS_fstatfs, fildes, buf);
    buf->f_bsize *= 16;
    return result;
}

static void statfs_gives_the_size_in_which_blocks_are_counted(void **state)
{
    (void)state;
    struct statfs filesystem;
    assert_done(statfs(stage.work, &filesystem));
    assert_done(ask(mount_work("ro"), NINEP_TSTATFS, "4", ROOT_FID));
    reader_u32(&reply);
    assert_int_equal(reader_u32(&reply), filesystem.f_frsize);
    assert_int_equal(reader_u64(&reply), filesystem.f_blocks);
}

static void a_file_opened_to_sync_each_write_is_opened_so_on_the_host(void **state)
{
    (void)state;
    host_write("f", "");
    int mount = mount_work("rw");
    for (unsigned sync = 0; sync <= NINEP_OPEN_SYNC; sync += NINEP_OPEN_SYNC) {
        uint32_t fid = open_path(mount, "f", NINEP_OPEN_WRITE | sync);
        int flags = fcntl(fid_find(stage.broker->files->mounts, fid)->handle->fd, F_GETFL);
        assert_int_equal(flags & O_SYNC, sync ? O_SYNC : 0);
    }
}

static unsigned commits;

static void ignore_change(struct folder_keeper *keeper)
{
    (void)keeper;
}

static int count_commit(struct folder_keeper *keeper)
{
    (void)keeper;
    commits++;
    return 0;
}

static void in_persistent_state_such_a_write_is_a_commit(void **state)
{
    (void)state;
    static struct folder_keeper keeper = {ignore_change, count_commit};
    struct error error;
    assert_ok(grants_add(&stage.grants, "persistent-state=notes", &error), &error);
    stage.folders[stage.options.folder_count++] = (struct granted_folder){
        .fd = open(stage.work, O_PATH | O_CLOEXEC),
        .guest_path = "/state/notes",
        .writable = true,
        .keeper = &keeper,
    };
    stage_start();
    int mount = mount_folder("/state/notes");
    assert_done(write_text(mount, create(mount, "f"), 0, "x"));
    assert_int_equal(commits, 0);
    assert_done(
        write_text(mount, open_path(mount, "f", NINEP_OPEN_WRITE | NINEP_OPEN_SYNC), 0, "y"));
    assert_int_equal(reader_u32(&reply), 1);
    assert_int_equal(commits, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged(a_read_has_one_decision_and_one_outcome_and_a_lookup_has_none),
        staged(an_outcome_holds_the_digest_of_the_whole_file),
        staged(a_large_file_is_hashed_over_several_turns),
        staged(one_byte_in_a_huge_file_does_not_buy_its_digest),
        staged(files_left_open_share_one_credit),
        staged(what_is_open_at_the_end_gets_its_outcome_in_a_log_that_verifies),
        staged(an_allowed_action_that_fails_says_so),
        staged(a_listing_gives_each_name_once_across_many_replies),
        staged(a_walk_stops_short_at_a_missing_name_and_makes_no_fid),
        staged(names_are_made_and_removed),
        staged(git_can_finish_an_object_with_link_and_unlink),
        staged(an_open_file_outlives_its_name),
        staged(attributes_change_but_owners_and_set_id_bits_do_not),
        staged(locks_hold_against_other_fids_and_the_host_until_the_clunk),
        staged(qids_tell_devices_apart_and_stay_the_same),
        staged(statfs_gives_the_size_in_which_blocks_are_counted),
        staged(a_file_opened_to_sync_each_write_is_opened_so_on_the_host),
        staged(in_persistent_state_such_a_write_is_a_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
