#include "guest/linux/fs/root.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/linux/fs/layers.h"
#include "guest/linux/fs/paths.h"
#include "guest/linux/fs/payload.h"
#include "guest/linux/host.h"
#include "guest/linux/run/cgroup.h"

#define NEW_ROOT "/root"
#define PAYLOAD_FOLDER "/agent/"
#define CAP_PATH "/usr/local/bin" ROOT_CAP_PROGRAM
#define RESOLVER_PATH "/etc/resolv.conf"
#define PROGRAM_MODE 0755
#define TEXT_MODE 0644
#define LARGEST_COPY (16 * MIB)

static const struct {
    const char *type;
    const char *path;
    const char *options;
} special_mounts[] = {
    {"devpts", "/dev/pts", "gid=5,mode=620,ptmxmode=666"},
    {"mqueue", "/dev/mqueue", NULL},
    {"cgroup2", CGROUP_MOUNT, NULL},
};

static const struct {
    const char *path;
    const char *target;
} links[] = {
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
};

/* Makes a folder in place of anything else that has its name. */
static int replace_with_folder(const char *path, mode_t mode)
{
    unlink(path);
    if (mkdir(path, mode) < 0)
        return errno == EEXIST ? 0 : errno;
    return errno_of(chmod(path, mode));
}

static int provide_folder(const char *path, mode_t mode)
{
    return path_is_folder(path) ? 0 : replace_with_folder(path, mode);
}

/* From the initramfs to the working folder. */
static int carry_over(const char *path)
{
    return replace_with_folder(path + 1, 0755)
               ?: errno_of(mount(path, path + 1, NULL, MS_MOVE, NULL));
}

/* The initramfs cannot be unmounted, so the new root goes on top, where pivot_root can take it. */
static int switch_root(void)
{
    return errno_of(chdir(NEW_ROOT))
               ?: carry_over("/dev")
               ?: carry_over("/proc")
               ?: carry_over("/sys")
               ?: errno_of(mount(".", "/", NULL, MS_MOVE, NULL))
               ?: errno_of(chroot("."));
}

static void furnish_devices(void)
{
    for (size_t i = 0; i < COUNT_OF(special_mounts); i++) {
        path_make_folders(special_mounts[i].path);
        MUST(mount(special_mounts[i].type, special_mounts[i].path, special_mounts[i].type,
                   MS_NOSUID | MS_NOEXEC, special_mounts[i].options));
    }
    for (size_t i = 0; i < COUNT_OF(links); i++)
        MUST(symlink(links[i].target, links[i].path));
}

static int create_file(const char *path, mode_t mode)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int copy_program(const char *path, int source, off_t offset, size_t length)
{
    int error = path_make_parents(path);
    if (error)
        return error;
    AUTO_FD int file = create_file(path, PROGRAM_MODE);
    if (file < 0)
        return errno;
    while (length) {
        ssize_t count = sendfile(file, source, &offset, length);
        if (count <= 0)
            return count ? errno : EIO;
        length -= (size_t)count;
    }
    return 0;
}

/* A root that has its own, or no place for one, is left as it is. */
static void provide_cap_program(int program)
{
    copy_program(CAP_PATH, program, 0, (size_t)MUST(lseek(program, 0, SEEK_END)));
}

/*
 * A root's settings are those of the machine that built it. Every name has an address here, so a
 * search domain among them would always be taken for part of the name.
 */
static void replace_resolver_settings(void)
{
    if (unlink(RESOLVER_PATH) < 0)
        return;
    AUTO_FD int file = create_file(RESOLVER_PATH, TEXT_MODE);
    write_all(file, span_of_string("nameserver 127.0.0.1\n"));
}

int root_enter(void)
{
    AUTO_FD int cap_program = MUST(open(ROOT_CAP_PROGRAM, O_RDONLY | O_CLOEXEC));
    int error = path_make_folders(NEW_ROOT)
                    ?: path_make_folders("/dev/shm")
                    ?: layers_mount(NEW_ROOT, "/dev/shm")
                    ?: switch_root();
    if (error)
        return error;
    layers_merge_through_links();
    furnish_devices();
    provide_cap_program(cap_program);
    replace_resolver_settings();
    return provide_folder("/tmp", 01777) ?: provide_folder("/root", 0700);
}

/* A small one is copied, and so can be changed. So is one that Linux cannot show in place. */
int root_add_payload(struct reader *fields)
{
    struct frame_extent extent;
    reader_copy(fields, &extent, sizeof extent);
    AUTO_FREE char *name = frame_string(fields);
    AUTO_FREE char *path = string_format(PAYLOAD_FOLDER "%s", name);
    AUTO_FD int image = layers_open_image(extent.image);
    if (image < 0)
        return errno;
    unlink(path);
    if (extent.length > LARGEST_COPY && !copy_program(path, image, 0, 0) &&
        !payload_mount(&extent, path))
        return 0;
    unlink(path);
    return copy_program(path, image, (off_t)extent.offset, extent.length);
}
