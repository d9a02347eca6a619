/* Vaults and archives against damaged and malformed bytes, and the ramdisk without privileges. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crypto/vault.h"
#include "partition/state/ramdisk.h"
#include "rvf/archive.h"
#include "support/file.h"
#include "tests/harness.h"

#define NOBODY 65534

static const struct vault_kind kind = {"testtest", 1, "a test", 2};
static struct signing_key signer;

static void seal(struct buffer *file, struct span first, struct span second)
{
    AUTO_FD int fd = memfd_create("vault", MFD_CLOEXEC);
    struct vault_contents contents = {NULL, {first, second}, &signer};
    struct digest digest;
    struct error error;
    assert_ok(vault_write(fd, "it", &kind, &contents, &digest, &error), &error);
    lseek(fd, 0, SEEK_SET);
    assert_ok(file_read_fd(fd, "it", GIB, file, &error), &error);
}

static bool unseal(struct span file, struct buffer *plain, struct error *error)
{
    AUTO_FD int fd = memfd_create("vault", MFD_CLOEXEC);
    assert_ok(file_write_fd(fd, "it", file, error), error);
    lseek(fd, 0, SEEK_SET);
    AUTO_VAULT struct vault vault = {0};
    if (!vault_open(&vault, fd, "it", &kind, error))
        return false;
    for (size_t i = 0; i < kind.section_count; i++) {
        if (!vault_read(&vault, i, buffer_reserve(plain, vault.sizes[i]), error))
            return false;
        buffer_commit(plain, vault.sizes[i]);
    }
    struct digest digest;
    return vault_finish(&vault, &signer.public_key, &digest, error);
}

static int enter_home(void **state)
{
    (void)state;
    key_generate(&signer);
    return setenv("RVM_HOME", harness_scratch(), true);
}

static void a_vault_gives_back_sections_of_any_size(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 256 * KIB - 1, 256 * KIB, 512 * KIB + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        AUTO_FREE uint8_t *bytes = memory_new(sizes[i] + 1, 1);
        randombytes_buf(bytes, sizes[i] + 1);
        AUTO_BUFFER struct buffer file = {0};
        AUTO_BUFFER struct buffer plain = {0};
        struct error error;
        seal(&file, span_of(bytes, 1), span_of(&bytes[1], sizes[i]));
        assert_ok(unseal(buffer_span(&file), &plain, &error), &error);
        assert_true(span_equal(buffer_span(&plain), span_of(bytes, sizes[i] + 1)));
    }
}

static void no_byte_of_a_vault_can_be_changed_dropped_or_added(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer file = {0};
    AUTO_BUFFER struct buffer plain = {0};
    struct error error;
    seal(&file, span_of_string("one secret"), span_of_string("another"));
    assert_null(memmem(file.data, file.length, "secret", strlen("secret")));
    for (size_t i = 0; i < file.length; i++) {
        file.data[i] ^= 1;
        assert_false(unseal(buffer_span(&file), &plain, &error));
        file.data[i] ^= 1;
        assert_false(unseal(span_of(file.data, i), &plain, &error));
    }
    assert_ok(unseal(buffer_span(&file), &plain, &error), &error);
    buffer_put_u8(&file, 0);
    assert_false(unseal(buffer_span(&file), &plain, &error));
}

static void another_host_cannot_open_a_vault(void **state)
{
    AUTO_BUFFER struct buffer theirs = {0};
    AUTO_BUFFER struct buffer ours = {0};
    struct error error;
    seal(&theirs, span_of_string("a"), span_of_string("b"));
    setenv("RVM_HOME", harness_scratch(), true);
    assert_false(unseal(buffer_span(&theirs), &ours, &error));
    assert_contains(error.text, "storage key");
    seal(&ours, span_of_string("a"), span_of_string("b"));
    assert_false(unseal(buffer_span(&theirs), &ours, &error));
    assert_contains(error.text, "another host's");
    (void)state;
}

static void put_text(struct buffer *out, const char *text)
{
    buffer_put_u16(out, (uint16_t)strlen(text));
    buffer_put_string(out, text);
}

static void put_record(struct buffer *out, const char *path, mode_t mode, const char *target)
{
    put_text(out, path);
    buffer_put_u32(out, mode);
    buffer_put_zeros(out, sizeof(uint64_t) + sizeof(uint32_t));
    if (target)
        put_text(out, target);
    if (S_ISREG(mode))
        buffer_put_zeros(out, 2 * sizeof(uint64_t));
}

static void an_archive_makes_and_changes_nothing_outside_its_folder(void **state)
{
    (void)state;
    const char *outside = harness_scratch();
    const char *victim = harness_path("%s/victim", outside);
    harness_write(victim, "mine");
    const struct {
        const char *path;
        mode_t mode;
        const char *target;
    } last[] = {
        {"../made", S_IFREG, NULL},   {harness_path("%s/made", outside), S_IFREG, NULL},
        {"up/made", S_IFDIR, NULL},   {"up", S_IFDIR, NULL},
        {"to-victim", S_IFREG, NULL}, {"..", S_IFDIR, NULL},
        {"", S_IFREG, NULL},          {"fifo", S_IFIFO, NULL},
        {"twin", 0, "../victim"},     {"twin", 0, "up/victim"},
        {"twin", 0, victim},
    };
    for (size_t i = 0; i < COUNT_OF(last); i++) {
        AUTO_BUFFER struct buffer archive = {0};
        buffer_put_string(&archive, ARCHIVE_MAGIC);
        buffer_put_u32(&archive, ARCHIVE_VERSION);
        put_record(&archive, "up", S_IFLNK, "..");
        put_record(&archive, "to-victim", S_IFLNK, victim);
        put_record(&archive, last[i].path, last[i].mode, last[i].target);
        const char *inside = harness_path("%s/%zu", outside, i);
        assert_int_equal(mkdir(inside, 0700), 0);
        AUTO_FD int folder = open(inside, O_PATH | O_CLOEXEC);
        struct error error;
        assert_false(archive_unpack(buffer_span(&archive), folder, &error));
        assert_int_equal(faccessat(folder, "to-victim", F_OK, 0), 0);
    }
    struct stat status;
    assert_int_equal(stat(victim, &status), 0);
    assert_true(status.st_size == 4 && status.st_nlink == 1 && (status.st_mode & S_IRUSR));
    assert_int_equal(access(harness_path("%s/made", outside), F_OK), -1);
}

/* 0 if a folder whose owner has shut everything in it survives an archive, or the failed step. */
static int round_trip(void)
{
    struct error error;
    AUTO_FD int first = ramdisk_open(MIB, &error);
    AUTO_FD int second = ramdisk_open(MIB, &error);
    if (first < 0 || second < 0)
        return EPERM;
    AUTO_FD int file =
        mkdirat(first, "shut", 0700) ? -1 : openat(first, "shut/file", O_CREAT | O_WRONLY, 0);
    if (pwrite(file, "far", 3, (off_t)GIB) != 3 || linkat(first, "shut/file", first, "twin", 0) ||
        fchmodat(first, "shut", 0, 0))
        return EINVAL;
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    bool survives = archive_put_folder(&before, first, &error) &&
                    archive_unpack(buffer_span(&before), second, &error) &&
                    archive_put_folder(&after, second, &error) && before.length < 8 * KIB &&
                    memmem(before.data, before.length, "far", 3) &&
                    span_equal(buffer_span(&before), buffer_span(&after));
    return survives ? 0 : EIO;
}

static void state_needs_no_privilege(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        /* Changing users clears the flag, which executing a program would set again. */
        if (geteuid() == 0 && (setgid(NOBODY) || setuid(NOBODY) || prctl(PR_SET_DUMPABLE, 1)))
            _exit(EACCES);
        _exit(round_trip());
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WEXITSTATUS(status) == EPERM && system("unshare -Urm true") != 0) {
        print_message("this host allows no user namespace\n");
        skip();
    }
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vault_gives_back_sections_of_any_size),
        cmocka_unit_test(no_byte_of_a_vault_can_be_changed_dropped_or_added),
        cmocka_unit_test(another_host_cannot_open_a_vault),
        cmocka_unit_test(an_archive_makes_and_changes_nothing_outside_its_folder),
        cmocka_unit_test(state_needs_no_privilege),
    };
    return cmocka_run_group_tests(tests, enter_home, NULL);
}
