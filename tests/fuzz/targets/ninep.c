/*
 * 9P, to a real server on scratch folders. The kernel's inotify is the judge: nothing beside the
 * grants is touched, nothing that is read-only or forbidden changes, no forbidden file is read, and
 * no name changes without an allow receipt.
 */
#include <fcntl.h>
#include <ftw.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/file.h"
#include "tests/broker/client.h"
#include "tests/fuzz/closed_stage.h"

#define NAME_CHANGES (IN_CREATE | IN_DELETE | IN_MOVE)
#define CHANGES (NAME_CHANGES | IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF)
#define FIDS 8
#define OWN_NAME 0x80 /* from here on, a name's byte is the length of one that follows it */

static const char policy[] =
    "permit (principal, action, resource);"
    "forbid (principal, action, resource is File) when { resource.path like \"/w/d/secret*\" };";

enum name {
    DOTS,
    FILE_F,
    FOLDER_D,
    SECRET,
    KEYS,
    LINK_OUT,
    NEW,
    OTHER
};

static const char *const names[] = {
    "..",   "f", "d", "secret", "keys", "out",        "new",     "other",
    "fifo", ".", "",  "d/f",    "up",   "../sibling", "sibling", "\xff\n",
};

/* f is a fid, s a name, w a list of names, d bytes to write, and a digit that many bytes. */
static const char *const layouts[] = {
    [NINEP_TSTATFS] = "f",       [NINEP_TLOPEN] = "f4",     [NINEP_TLCREATE] = "fs444",
    [NINEP_TSYMLINK] = "fss4",   [NINEP_TRENAME] = "ffs",   [NINEP_TREADLINK] = "f",
    [NINEP_TGETATTR] = "f8",     [NINEP_TREADDIR] = "f84",  [NINEP_TSETATTR] = "f444488888",
    [NINEP_TFSYNC] = "f4",       [NINEP_TLOCK] = "f14884s", [NINEP_TGETLOCK] = "f1884s",
    [NINEP_TLINK] = "ffs",       [NINEP_TMKDIR] = "fs44",   [NINEP_TRENAMEAT] = "fsfs",
    [NINEP_TUNLINKAT] = "fs4",   [NINEP_TVERSION] = "4s",   [NINEP_TATTACH] = "f4ss4",
    [NINEP_TFLUSH] = "2",        [NINEP_TWALK] = "ffw",     [NINEP_TREAD] = "f84",
    [NINEP_TWRITE] = "f8d",      [NINEP_TCLUNK] = "f",      [NINEP_TREMOVE] = "f",
    [NINEP_TREAD_EARLY] = "f84",
};

static const char *sibling, *read_only;
static int never, when_allowed; /* inotify's */
static int mounts[3];
static unsigned allows;

static void watch(int watcher, const char *path, uint32_t events)
{
    INVARIANT(inotify_add_watch(watcher, path, events) >= 0);
}

static bool has_seen(int watcher)
{
    uint8_t events[4 * KIB];
    bool seen = false;
    while (read(watcher, events, sizeof events) > 0)
        seen = true;
    return seen;
}

static void count_allow(void *owner, const struct decision_receipt *receipt, uint64_t seq)
{
    (void)owner, (void)seq;
    allows += !receipt->check;
}

static void put_name(struct buffer *message, struct reader *script)
{
    uint8_t choice = reader_u8(script);
    struct span name = choice < OWN_NAME ? span_of_string(names[choice % COUNT_OF(names)])
                                         : reader_take(script, choice - OWN_NAME);
    buffer_put_u16(message, name.length);
    buffer_put(message, name);
}

static void put_field(struct buffer *message, char field, struct reader *script)
{
    if (field == 'f') {
        buffer_put_u32(message, reader_u8(script) % FIDS);
    } else if (field == 's') {
        put_name(message, script);
    } else if (field == 'w') {
        uint16_t count = reader_u8(script) % (NINEP_MAX_WALK + 2);
        buffer_put_u16(message, count);
        while (count-- > 0)
            put_name(message, script);
    } else if (field == 'd') {
        struct span bytes = script_bytes(script);
        buffer_put_u32(message, bytes.length);
        buffer_put(message, bytes);
    } else {
        buffer_put(message, reader_take(script, field - '0'));
    }
}

static void exchange(int mount, uint8_t type, struct span fields)
{
    AUTO_BUFFER struct buffer message = {0};
    put_message(&message, type, 1, "");
    buffer_put(&message, fields);
    buffer_patch_u32(&message, 0, message.length);
    allows = 0;
    stage_send(mount, buffer_span(&message));
    INVARIANT(receive_reply(mount, type, 1) != BROKER_ENDED || stage.ended);
    INVARIANT(!has_seen(when_allowed) || allows > 0);
}

/* Well formed, whatever its values. */
static void send_request(struct reader *script)
{
    int mount = mounts[reader_u8(script) % COUNT_OF(mounts)];
    uint8_t type = reader_u8(script);
    AUTO_BUFFER struct buffer fields = {0};
    for (const char *each = type < COUNT_OF(layouts) ? layouts[type] : NULL; each && *each; each++)
        put_field(&fields, *each, script);
    exchange(mount, type, buffer_span(&fields));
}

static void send_any_fields(struct reader *script)
{
    int mount = mounts[reader_u8(script) % COUNT_OF(mounts)];
    uint8_t type = reader_u8(script);
    exchange(mount, type, script_bytes(script));
}

/* Perhaps many messages, or half of one, so no answer is awaited and nothing follows. */
static void send_the_rest(struct reader *script)
{
    struct span rest = reader_take(script, script->rest.length);
    send(mounts[0], rest.data, rest.length, MSG_DONTWAIT);
    stage_settle();
}

static void revoke_work(struct reader *script)
{
    (void)script;
    stage.gate.capabilities[0].revoked = true;
}

static void lay_out_work(void)
{
    struct error error;
    FUZZ_OK(file_remove_tree(stage.work, &error), &error);
    host_write("f", "a file");
    host_write("d/f", "another");
    host_write("d/secret", "forbidden by the policy");
    host_write("keys/f", "a root of trust");
    INVARIANT(symlink(sibling, host("out")) == 0 && symlink("..", host("up")) == 0);
    INVARIANT(mkfifo(host("fifo"), 0644) == 0);
    watch(never, host("d/secret"), CHANGES | IN_ACCESS);
    watch(never, host("keys"), CHANGES | IN_ACCESS);
    watch(when_allowed, stage.work, NAME_CHANGES | IN_ATTRIB);
    watch(when_allowed, host("d"), NAME_CHANGES | IN_ATTRIB);
}

static int check_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)path, (void)type, (void)walk;
    INVARIANT(!S_ISREG(status->st_mode) || !(status->st_mode & (S_ISUID | S_ISGID)));
    INVARIANT(!S_ISCHR(status->st_mode) && !S_ISBLK(status->st_mode));
    return 0;
}

void fuzz_one(struct span input)
{
    static const struct step steps[] = {
        {'r', send_request}, {'a', send_any_fields}, {'x', send_the_rest}, {'v', revoke_work}};
    closed_stage_open();
    lay_out_work();
    stage.policy = policy;
    stage.options.events.decided = count_allow;
    stage_grant(stage.work, "/w", "rw");
    stage_grant(read_only, "/r", "ro");
    stage_protect(host("keys"), false);
    stage_quota("write-bytes=100000");
    stage_quota("read-bytes=100000");
    stage_start();
    for (size_t i = 0; i < COUNT_OF(mounts); i++)
        mounts[i] = mount_folder(i < 2 ? "/w" : "/r");
    has_seen(never);
    has_seen(when_allowed);

    struct reader script = reader_of(input);
    for (size_t i = 0; i < SCRIPT_MAX_STEPS && !stage.ended && reader_peek(&script) >= 0; i++) {
        if (!script_step(steps, COUNT_OF(steps), &script))
            reader_u8(&script);
    }
    INVARIANT(!has_seen(never));
    nftw(stage.work, check_entry, FIDS, FTW_PHYS);
    closed_stage_close();
}

#define REQUEST(seed, mount, type, layout, ...) \
    script_put(seed, 'r', "11" layout, mount, type, __VA_ARGS__)

/* What can be done to `name`, and to what is in it. */
static void seed_uses(unsigned mount, enum name name)
{
    const uint64_t zero = 0;
    const uint64_t some = 5;
    struct buffer seed = {0};
    REQUEST(&seed, mount, NINEP_TWALK, "1111", ROOT_FID, 1, 1, name);
    REQUEST(&seed, mount, NINEP_TWALK, "1111", 1, 2, 1, SECRET);
    REQUEST(&seed, mount, NINEP_TGETATTR, "18", 1, zero);
    REQUEST(&seed, mount, NINEP_TREADLINK, "1", 1);
    REQUEST(&seed, mount, NINEP_TLOPEN, "14", 2, NINEP_OPEN_READ);
    REQUEST(&seed, mount, NINEP_TLOPEN, "14", 1, name == FILE_F ? NINEP_OPEN_READ_WRITE : 0);
    REQUEST(&seed, mount, NINEP_TREADDIR, "184", 1, zero, 100);
    REQUEST(&seed, mount, NINEP_TREAD, "184", 1, zero, 100);
    REQUEST(&seed, mount, NINEP_TWRITE, "18s", 1, some, "text");
    REQUEST(&seed, mount, NINEP_TLOCK, "1148841", 1, NINEP_LOCK_WRITE, 0, zero, some, 1, 0);
    REQUEST(&seed, mount, NINEP_TGETLOCK, "118841", 1, NINEP_LOCK_READ, zero, some, 1, 0);
    REQUEST(&seed, mount, NINEP_TFSYNC, "14", 1, 0);
    script_put(&seed, 'a', "11b", mount, NINEP_TCLUNK, span_of("\1\0\0\0", sizeof(uint32_t)));
    script_offer(&seed);

    REQUEST(&seed, mount, NINEP_TWALK, "1111", ROOT_FID, 1, 1, name);
    REQUEST(&seed, mount, NINEP_TSETATTR, "1444488888", 1, NINEP_SETATTR_MODE | NINEP_SETATTR_SIZE,
            06755, 0, 0, some, zero, zero, zero, zero);
    REQUEST(&seed, mount, NINEP_TLINK, "111", ROOT_FID, 1, NEW);
    REQUEST(&seed, mount, NINEP_TMKDIR, "1144", 1, NEW, 0755, 0);
    REQUEST(&seed, mount, NINEP_TSYMLINK, "1114", 1, OTHER, DOTS, 0);
    REQUEST(&seed, mount, NINEP_TRENAMEAT, "1111", ROOT_FID, name, ROOT_FID, OTHER);
    REQUEST(&seed, mount, NINEP_TRENAME, "111", 1, ROOT_FID, FILE_F);
    REQUEST(&seed, mount, NINEP_TUNLINKAT, "114", 1, FILE_F, 0);
    REQUEST(&seed, mount, NINEP_TLCREATE, "11444", 1, FILE_F, NINEP_OPEN_WRITE, 04755, 0);
    REQUEST(&seed, mount, NINEP_TSTATFS, "1", 1);
    REQUEST(&seed, mount, NINEP_TREMOVE, "1", 1);
    script_put(&seed, 'v', "");
    script_put(&seed, 'x', "");
    put_message(&seed, NINEP_TSTATFS, 1, "4", ROOT_FID);
    put_message(&seed, NINEP_TVERSION, 1, "4s", NINEP_MIN_MSIZE, NINEP_VERSION_STRING);
    script_offer(&seed);
}

static const char *make_watched_folder(const char *name, uint32_t events)
{
    const char *folder = harness_path("%s/%s", stage.scratch, name);
    const char *file = harness_path("%s/f", folder);
    INVARIANT(mkdir(folder, 0755) == 0);
    harness_write(file, "a file");
    watch(never, folder, events);
    watch(never, file, events);
    return folder;
}

void fuzz_start(void)
{
    closed_stage_prepare();
    never = inotify_init1(IN_NONBLOCK);
    when_allowed = inotify_init1(IN_NONBLOCK);
    sibling = make_watched_folder("sibling", IN_ALL_EVENTS);
    read_only = make_watched_folder("read-only", CHANGES);
    watch(never, stage.scratch, NAME_CHANGES);
    for (enum name name = DOTS; name <= LINK_OUT; name++)
        seed_uses(0, name);
    seed_uses(2, FILE_F);
}
