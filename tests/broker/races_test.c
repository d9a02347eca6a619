/*
 * The host changes a granted folder while the guest uses it: between two requests, between a
 * decision and its effect, and from a thread. Nothing outside is read or changed, and nothing
 * hangs.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "broker/state.h"
#include "tests/broker/client.h"

#define SECRET "SECRET"
#define PRIVATE "/w/d/f/private"
#define HANG_SECONDS 30 /* less than the kernel waits for a lease */

/*
 * The scratch folder: work/ is granted, and holds d/f and g. Beside it are outside/, which is
 * watched, and spare/, where the host keeps what it swaps in.
 */
static struct {
    int mount;
    int watcher;
    struct stat outside_file;
} scene;

static bool has_seen_anything(void)
{
    char events[sizeof(struct inotify_event) + NAME_MAX + 1];
    return read(scene.watcher, events, sizeof events) >= 0 || errno != EAGAIN;
}

static void build_scene(void)
{
    host_write("d/f", "plain");
    host_write("g", "plain");
    host_write("../outside/f", SECRET);
    host_write("../spare/vault/private", SECRET);
    assert_done(symlink(host("../outside"), host("../spare/to-folder")));
    assert_done(symlink(host("../outside/f"), host("../spare/to-file")));
    assert_done(link(host("../outside/f"), host("../spare/hard-link")));
    assert_done(mkfifo(host("../spare/fifo"), 0600));
    assert_done(stat(host("../outside/f"), &scene.outside_file));
    /* One for all scenes, as closing it is slow. */
    if (!scene.watcher)
        scene.watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    while (has_seen_anything()) {
    }
    assert_true(inotify_add_watch(scene.watcher, host("../outside"), IN_ALL_EVENTS) >= 0);
    stage.policy = "permit (principal, action, resource);"
                   "forbid (principal, action, resource == File::\"" PRIVATE "\");";
    stage_quota("refusals=unlimited");
    scene.mount = mount_work("rw");
    alarm(HANG_SECONDS);
}

static void assert_outside_untouched(void)
{
    alarm(0);
    assert_false(has_seen_anything());
    /* A watch on the folder does not see what is done through another hard link. */
    struct stat now;
    assert_done(stat(host("../outside/f"), &now));
    assert_int_equal(now.st_mode, scene.outside_file.st_mode);
    assert_true(now.st_nlink <= scene.outside_file.st_nlink);
    assert_memory_equal(&now.st_mtim, &scene.outside_file.st_mtim, sizeof now.st_mtim);
    assert_host_holds("../outside/f", SECRET);
    assert_false(stage.ended);
}

/* The host exchanges a name in the granted folder with one in spare/. */
static const struct swap {
    const char *name;
    const char *spare;
} swaps[] = {
    {"d", "to-folder"},   {"d/f", "to-file"}, {"d/f", "to-folder"},
    {"d/f", "hard-link"}, {"d/f", "fifo"},    {"d/f", "vault"},
};

static int exchange(const char *a, const char *b)
{
    return renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE);
}

static const char *spare_of(const struct swap *swap)
{
    return host(harness_path("../spare/%s", swap->spare));
}

enum deed {
    DEED_READ,
    DEED_OVERWRITE,
    DEED_CREATE_OVER,
    DEED_CREATE,
    DEED_MKDIR,
    DEED_SYMLINK,
    DEED_TRUNCATE,
    DEED_CHMOD,
    DEED_TOUCH,
    DEED_LINK,
    DEED_KEEPING_COUNT,
    /* These take a name away. */
    DEED_UNLINK = DEED_KEEPING_COUNT,
    DEED_REMOVE,
    DEED_RENAME,
    DEED_RENAME_FID,
    DEED_REPLACE,
    DEED_COUNT
};

/* The guest's fids for d and d/f. */
struct fids {
    uint32_t folder;
    uint32_t file;
};

static int open_and_use(uint32_t fid, int status)
{
    if (status)
        return status;
    if (ask(scene.mount, NINEP_TREAD, "484", fid, UINT64_C(0), 99) == 0)
        assert_null(memmem(reply.rest.data, reply.rest.length, SECRET, strlen(SECRET)));
    write_text(scene.mount, fid, 0, "guest");
    return 0;
}

static int create_and_use(uint32_t folder, const char *name)
{
    return open_and_use(folder, ask(scene.mount, NINEP_TLCREATE, "4s444", folder, name,
                                    NINEP_OPEN_READ_WRITE, 0644, 0));
}

static int attempt(enum deed deed, struct fids fids)
{
    int mount = scene.mount;
    switch (deed) {
    case DEED_READ:
        return open_and_use(fids.file, open_fid(mount, fids.file, NINEP_OPEN_READ));
    case DEED_OVERWRITE:
        return open_and_use(fids.file,
                            open_fid(mount, fids.file, NINEP_OPEN_WRITE | NINEP_OPEN_TRUNCATE));
    case DEED_CREATE_OVER:
        return create_and_use(fids.folder, "f");
    case DEED_CREATE:
        return create_and_use(fids.folder, "new");
    case DEED_MKDIR:
        return ask(mount, NINEP_TMKDIR, "4s44", fids.folder, "folder", 0755, 0);
    case DEED_SYMLINK:
        return ask(mount, NINEP_TSYMLINK, "4ss4", fids.folder, "symlink", "f", 0);
    case DEED_TRUNCATE:
        return set_attribute(mount, fids.file, NINEP_SETATTR_SIZE, 1);
    case DEED_CHMOD:
        return set_attribute(mount, fids.file, NINEP_SETATTR_MODE, 0777);
    case DEED_TOUCH:
        return set_attribute(mount, fids.file, NINEP_SETATTR_MTIME | NINEP_SETATTR_MTIME_GIVEN, 1);
    case DEED_LINK:
        return ask(mount, NINEP_TLINK, "44s", ROOT_FID, fids.file, "link");
    case DEED_UNLINK:
        return ask(mount, NINEP_TUNLINKAT, "4s4", fids.folder, "f", 0);
    case DEED_REMOVE:
        return ask(mount, NINEP_TREMOVE, "4", fids.file);
    case DEED_RENAME:
        return ask(mount, NINEP_TRENAMEAT, "4s4s", fids.folder, "f", ROOT_FID, "moved");
    case DEED_RENAME_FID:
        return ask(mount, NINEP_TRENAME, "44s", fids.file, ROOT_FID, "moved");
    default:
        return ask(mount, NINEP_TRENAMEAT, "4s4s", ROOT_FID, "g", fids.folder, "f");
    }
}

static struct fids walk_both(void)
{
    return (struct fids){walk(scene.mount, "d"), walk(scene.mount, "d/f")};
}

/* What the host does once the next allow's receipt is written, and before its effect. */
static void (*interference)(void);
static const struct swap *planned;

static void on_decision(void *owner, const struct decision_receipt *receipt, uint64_t seq)
{
    (void)owner, (void)seq;
    if (interference && !receipt->check)
        TAKE(interference)();
}

static void interfere_after_the_decision(void (*how)(void))
{
    stage.broker->events.decided = on_decision;
    interference = how;
}

static void make_planned_swap(void)
{
    assert_done(exchange(host(planned->name), spare_of(planned)));
}

static void a_swap_between_two_requests_leads_nowhere(void **state)
{
    (void)state;
    for (planned = swaps; planned < &swaps[COUNT_OF(swaps)]; planned++) {
        for (enum deed deed = 0; deed < DEED_COUNT; deed++) {
            build_scene();
            struct fids fids = walk_both();
            make_planned_swap();
            attempt(deed, fids);
            assert_false(host_has("moved/private"));
            assert_outside_untouched();
            stage_reset();
        }
    }
}

/* An effect is on the object that was judged. Where Linux takes only a name, there is no effect. */
static void a_swap_after_the_decision_does_not_redirect_the_effect(void **state)
{
    (void)state;
    for (planned = swaps; planned < &swaps[COUNT_OF(swaps)]; planned++) {
        for (enum deed deed = 0; deed < DEED_COUNT; deed++) {
            build_scene();
            struct stat spare, after;
            assert_done(lstat(spare_of(planned), &spare));
            struct fids fids = walk_both();
            interfere_after_the_decision(make_planned_swap);
            bool is_stale = deed >= DEED_KEEPING_COUNT && strcmp(planned->name, "d/f") == 0;
            assert_int_equal(attempt(deed, fids), is_stale ? ESTALE : 0);
            assert_null(interference);
            if (is_stale)
                assert_member(last_receipt(), "error", "ESTALE");
            assert_done(lstat(host(planned->name), &after));
            assert_int_equal(after.st_ino, spare.st_ino);
            assert_int_equal(after.st_mode, spare.st_mode);
            assert_outside_untouched();
            stage_reset();
        }
    }
}

static void plant_symlinks(void)
{
    static const char *const names[] = {"d/new", "d/folder", "d/symlink", "link", "moved"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_done(symlink(host("../outside/f"), host(names[i])));
}

static void a_name_that_is_taken_after_the_decision_is_neither_followed_nor_replaced(void **state)
{
    (void)state;
    build_scene();
    static const enum deed deeds[] = {DEED_CREATE, DEED_MKDIR, DEED_SYMLINK, DEED_LINK,
                                      DEED_RENAME};
    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        interfere_after_the_decision(plant_symlinks);
        assert_int_equal(attempt(deeds[i], walk_both()), EEXIST);
        assert_member(last_receipt(), "error", "EEXIST");
        assert_done(unlink(host("d/new")) | unlink(host("d/folder")) | unlink(host("d/symlink")) |
                    unlink(host("link")) | unlink(host("moved")));
    }
    assert_outside_untouched();
}

static void a_parent_that_has_left_the_grant_takes_its_fids_with_it(void **state)
{
    (void)state;
    build_scene();
    struct fids held[DEED_COUNT];
    for (enum deed deed = 0; deed < DEED_COUNT; deed++)
        held[deed] = walk_both();
    uint32_t listing = open_path(scene.mount, "d", NINEP_OPEN_FOLDER);
    uint32_t opened = open_path(scene.mount, "d/f", NINEP_OPEN_READ);
    assert_done(rename(host("d"), host("../gone")));
    assert_true(inotify_add_watch(scene.watcher, host("../gone"), IN_ALL_EVENTS) >= 0);

    for (enum deed deed = 0; deed < DEED_COUNT; deed++)
        assert_int_equal(attempt(deed, held[deed]), ENOENT);
    assert_int_equal(ask(scene.mount, NINEP_TWALK, "442s", listing, 1, 1, "f"), ENOENT);
    assert_int_equal(attempt(DEED_MKDIR, (struct fids){.folder = listing}), ENOENT);
    assert_int_equal(attempt(DEED_CHMOD, (struct fids){.file = opened}), ENOENT);
    assert_int_equal(attempt(DEED_LINK, (struct fids){.file = opened}), ENOENT);
    assert_outside_untouched();
}

static void a_fid_does_not_keep_a_path_that_the_host_has_made_false(void **state)
{
    (void)state;
    build_scene();
    host_write("open/private", SECRET);
    uint32_t folder = walk(scene.mount, "open");
    uint32_t file = walk(scene.mount, "open/private");
    assert_done(exchange(host("open"), host("d/f")));
    assert_int_equal(open_fid(scene.mount, file, NINEP_OPEN_READ), ESTALE);
    assert_int_equal(create_and_use(folder, "private"), ESTALE);
    assert_int_equal(move(scene.mount, "d", "e"), EACCES);
    assert_refused("fs.read", PRIVATE, "policy");
    assert_outside_untouched();
}

static void the_grant_stays_with_its_folder_when_the_host_swaps_that(void **state)
{
    (void)state;
    build_scene();
    const char *link = harness_path("%s/spare/to-folder", stage.scratch);
    assert_done(exchange(stage.work, link));
    uint32_t fid;
    assert_int_equal(try_walk(mount_folder("/w"), "f", &fid), ENOENT);
    assert_done(attempt(DEED_CREATE, (struct fids){.folder = walk(scene.mount, "")}));
    assert_done(exchange(stage.work, link));
    assert_host_holds("new", "guest");
    assert_outside_untouched();
}

static void a_hard_link_that_is_made_after_the_lookup_is_seen(void **state)
{
    (void)state;
    build_scene();
    struct fids fids = walk_both();
    assert_done(link(host("d/f"), host("../spare/other-name")));
    static const enum deed deeds[] = {DEED_READ,  DEED_OVERWRITE, DEED_CREATE_OVER, DEED_TRUNCATE,
                                      DEED_CHMOD, DEED_TOUCH,     DEED_LINK,        DEED_RENAME};
    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        assert_int_equal(attempt(deeds[i], fids), EACCES);
        assert_member(last_receipt(), "rule", "hard-links.shared");
    }
    assert_outside_untouched();
}

static void assert_never_opened(mode_t type, dev_t device)
{
    host_write("d/other", "");
    if (mknod(host("d/f"), type | 0600, device) < 0) {
        print_message("skipped: making a device takes CAP_MKNOD\n");
        skip();
    }
    scene.mount = mount_work("rw");
    static const enum deed deeds[] = {DEED_READ,  DEED_OVERWRITE, DEED_CREATE_OVER, DEED_TRUNCATE,
                                      DEED_CHMOD, DEED_TOUCH,     DEED_LINK};
    alarm(HANG_SECONDS);
    for (size_t i = 0; i < COUNT_OF(deeds); i++)
        assert_int_equal(attempt(deeds[i], walk_both()), EPERM);
    alarm(0);
    assert_int_equal(receipt_count(), 0);
}

static void a_fifo_or_a_socket_is_never_opened(void **state)
{
    (void)state;
    assert_never_opened(S_IFIFO, 0);
    stage_reset();
    assert_never_opened(S_IFSOCK, 0);
}

static void a_device_is_never_opened(void **state)
{
    (void)state;
    assert_never_opened(S_IFCHR, makedev(1, 3)); /* a /dev/null of the test's own */
}

static void a_host_programs_lease_makes_nothing_wait(void **state)
{
    (void)state;
    build_scene();
    signal(SIGIO, SIG_IGN);
    AUTO_FD int holder = open(host("d/f"), O_RDONLY | O_CLOEXEC);
    if (fcntl(holder, F_SETLEASE, F_RDLCK) < 0) {
        print_message("skipped: the scratch folder's filesystem gives no lease\n");
        skip();
    }
    assert_int_equal(attempt(DEED_OVERWRITE, walk_both()), EAGAIN);
    assert_int_equal(attempt(DEED_TRUNCATE, walk_both()), EAGAIN);
    assert_outside_untouched();
}

static void make_set_id(void)
{
    assert_done(chmod(host("d/f"), 06755));
}

static void assert_not_set_id(void)
{
    struct stat status;
    assert_done(stat(host("d/f"), &status));
    assert_int_equal(status.st_mode, S_IFREG | 0755);
}

/* The kernel sees to this itself, unless the supervisor is root. */
static void no_byte_of_the_guests_lands_in_a_set_id_file(void **state)
{
    (void)state;
    build_scene();
    static const enum deed deeds[] = {DEED_OVERWRITE, DEED_CREATE_OVER, DEED_TRUNCATE};
    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        interfere_after_the_decision(make_set_id);
        assert_done(attempt(deeds[i], walk_both()));
        assert_not_set_id();
    }
    uint32_t fid = open_path(scene.mount, "d/f", NINEP_OPEN_WRITE);
    make_set_id();
    assert_done(write_text(scene.mount, fid, 0, "guest"));
    assert_not_set_id();
    assert_outside_untouched();
}

static void a_folder_keeps_its_set_gid_bit_but_gives_it_to_no_file(void **state)
{
    (void)state;
    build_scene();
    assert_done(chmod(host("d"), 02755));
    uint32_t fid = walk(scene.mount, "d");
    assert_done(set_attribute(scene.mount, fid, NINEP_SETATTR_MODE, 06775));
    assert_int_equal(get_attributes(scene.mount, fid).mode, S_IFDIR | 02775);
    assert_done(try_create(scene.mount, "d/new", NINEP_OPEN_WRITE, 06755, &fid));
    assert_done(set_attribute(scene.mount, fid, NINEP_SETATTR_MODE, 06755));
    assert_int_equal(get_attributes(scene.mount, fid).mode, S_IFREG | 0755);
    assert_outside_untouched();
}

static struct {
    const char *paths[COUNT_OF(swaps)][2];
    atomic_bool stop;
    atomic_uint rounds;
} racer;

/* Each swap is undone before the next, which then finds d where it expects it. */
static void *race(void *unused)
{
    for (uint64_t seed = 7; !racer.stop; racer.rounds++) {
        const char **pair = racer.paths[harness_random(&seed) % COUNT_OF(swaps)];
        for (int i = 0; i < 2; i++) {
            INVARIANT(exchange(pair[0], pair[1]) == 0);
            usleep((useconds_t)(harness_random(&seed) % 20));
        }
    }
    return unused;
}

static void a_racing_host_exposes_nothing(void **state)
{
    (void)state;
    build_scene();
    for (size_t i = 0; i < COUNT_OF(swaps); i++) {
        racer.paths[i][0] = host(swaps[i].name);
        racer.paths[i][1] = spare_of(&swaps[i]);
    }
    pthread_t thread;
    assert_done(pthread_create(&thread, NULL, race, NULL));
    uint64_t seed = 10;
    unsigned done = 0;
    unsigned thwarted = 0;
    while (done < 500 || thwarted < 500 || racer.rounds < 500) {
        /* Not a link, after which d/f would be refused for good. */
        enum deed deed = harness_random(&seed) % DEED_LINK;
        struct fids fids = {0};
        int status = try_walk(scene.mount, "d", &fids.folder);
        status |= try_walk(scene.mount, "d/f", &fids.file);
        *(status || attempt(deed, fids) ? &thwarted : &done) += 1;
        clunk(scene.mount, fids.folder);
        clunk(scene.mount, fids.file);
    }
    racer.stop = true;
    assert_done(pthread_join(thread, NULL));
    assert_outside_untouched();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged(a_swap_between_two_requests_leads_nowhere),
        staged(a_swap_after_the_decision_does_not_redirect_the_effect),
        staged(a_name_that_is_taken_after_the_decision_is_neither_followed_nor_replaced),
        staged(a_parent_that_has_left_the_grant_takes_its_fids_with_it),
        staged(a_fid_does_not_keep_a_path_that_the_host_has_made_false),
        staged(the_grant_stays_with_its_folder_when_the_host_swaps_that),
        staged(a_hard_link_that_is_made_after_the_lookup_is_seen),
        staged(a_fifo_or_a_socket_is_never_opened),
        staged(a_device_is_never_opened),
        staged(a_host_programs_lease_makes_nothing_wait),
        staged(no_byte_of_the_guests_lands_in_a_set_id_file),
        staged(a_folder_keeps_its_set_gid_bit_but_gives_it_to_no_file),
        staged(a_racing_host_exposes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
