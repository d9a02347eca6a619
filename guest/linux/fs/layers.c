#include "guest/linux/fs/layers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include <linux/blkpg.h>

#include "guest/abi/linux_x86.h"
#include "guest/linux/fs/paths.h"
#include "support/clock.h"

#define MAX_LAYERS 8
#define MAX_MERGE_DEPTH 32
#define DEVICE_PATIENCE (20 * SECOND)
/* What files may not take, so that a full layer is ENOSPC before it is the death of a process. */
#define SPARED_RAM (16 * MIB)

#define RAM "/ram"
#define UPPER RAM "/upper"
#define WORK RAM "/work"
#define SHARED RAM "/shared"
#define NO_LAYER RAM "/empty"

static int layers[MAX_LAYERS]; /* their roots */
static size_t layer_count;

/* The kernel probes persistent memory in the background, and does not wait for it to start init. */
int layers_open_image(uint64_t image)
{
    AUTO_FREE char *path = string_format(LINUX_IMAGE_DEVICE "%" PRIu64, image);
    uint64_t deadline = clock_monotonic() + DEVICE_PATIENCE;
    for (;;) {
        int device = open(path, O_RDONLY | O_CLOEXEC);
        if (device >= 0 || (errno != ENOENT && errno != ENXIO))
            return device;
        if (clock_monotonic() > deadline)
            die("the kernel has made no %s: it needs rvm's kernel.config and kernel.patch", path);
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
}

int layers_add_partition(const struct frame_extent *extent, char **path)
{
    static int count;
    struct blkpg_partition partition = {
        .start = (long long)extent->offset,
        .length = (long long)extent->length,
        .pno = ++count,
    };
    *path = string_format(LINUX_IMAGE_DEVICE "%" PRIu64 "p%d", extent->image, partition.pno);
    struct blkpg_ioctl_arg request = {BLKPG_ADD_PARTITION, 0, sizeof partition, &partition};
    AUTO_FD int device = layers_open_image(extent->image);
    if (device < 0)
        return errno;
    /* A write to image memory would stop the machine. */
    return errno_of(ioctl(device, BLKROSET, &(int){true}))
               ?: errno_of(ioctl(device, BLKPG, &request));
}

static char *mount_point(size_t layer)
{
    return string_format("/layer%zu", layer);
}

int layers_add(struct reader *fields)
{
    if (layer_count == MAX_LAYERS)
        return E2BIG;
    struct frame_extent extent;
    reader_copy(fields, &extent, sizeof extent);
    AUTO_FREE char *device = NULL;
    AUTO_FREE char *path = mount_point(layer_count);
    int error = layers_add_partition(&extent, &device)
                    ?: path_make_folders(path)
                    ?: errno_of(mount(device, path, "erofs", MS_RDONLY, "dax=always"));
    if (!error)
        layers[layer_count++] = MUST(open(path, O_PATH | O_CLOEXEC));
    return error;
}

static void mount_ram(void)
{
    struct sysinfo system;
    MUST(sysinfo(&system));
    size_t free_ram = system.freeram * system.mem_unit;
    size_t size = free_ram - size_min(free_ram / 2, SPARED_RAM);
    AUTO_FREE char *options = string_format("size=%zu,nr_inodes=0", size);
    MUST(mkdir(RAM, 0755));
    MUST(mount("tmpfs", RAM, "tmpfs", 0, options));
    static const char *const folders[] = {UPPER, WORK, SHARED, NO_LAYER};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        MUST(mkdir(folders[i], 0755));
    MUST(chmod(SHARED, 01777));

    /* The overlay's root is the upper folder, which must look like the top layer's. */
    struct stat top;
    if (layer_count && fstat(layers[layer_count - 1], &top) == 0) {
        MUST(chown(UPPER, top.st_uid, top.st_gid));
        MUST(chmod(UPPER, top.st_mode));
    }
}

int layers_mount(const char *root, const char *shared)
{
    mount_ram();
    /* redirect_dir lets a layer's folder be renamed, and xino gives all files one device. */
    AUTO_BUFFER struct buffer options = {0};
    buffer_put_string(&options,
                      "redirect_dir=on,xino=on,upperdir=" UPPER ",workdir=" WORK ",lowerdir=");
    for (size_t layer = layer_count; layer-- > 0;) {
        AUTO_FREE char *path = mount_point(layer);
        buffer_put_format(&options, "%s%s", path, layer ? ":" : "");
    }
    if (!layer_count)
        buffer_put_string(&options, NO_LAYER);
    return errno_of(mount("overlay", root, "overlay", 0, buffer_string(&options)))
               ?: errno_of(mount(SHARED, shared, NULL, MS_BIND, NULL));
}

/* Gives `folder` a symlink to each thing in `target` whose name it lacks. */
static void link_missing(const char *folder, const char *target, unsigned depth)
{
    AUTO_LISTING DIR *listing = depth < MAX_MERGE_DEPTH ? listing_open(AT_FDCWD, target) : NULL;
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO_FREE char *own = string_format("%s/%s", folder, entry->d_name);
        AUTO_FREE char *other = string_format("%s/%s", target, entry->d_name);
        struct stat status;
        if (symlink(other, own) < 0 && entry->d_type == DT_DIR && lstat(own, &status) == 0 &&
            S_ISDIR(status.st_mode))
            link_missing(own, other, depth + 1);
    }
}

/* `lower` is the layer's folder that is `parent` in the root, and holds the symlink `name`. */
static void merge_through(int lower, const char *parent, const char *name)
{
    char link[PATH_MAX] = "";
    if (readlinkat(lower, name, link, sizeof link - 1) < 0)
        return;
    AUTO_FREE char *folder = string_format("%s/%s", parent, name);
    AUTO_FREE char *named = string_format("%s/%s", link[0] == '/' ? "" : parent, link);
    AUTO_FREE char *target = realpath(named, NULL);
    if (target)
        link_missing(folder, target, 0);
}

static void merge_folders(int upper, int lower, const char *path, unsigned depth)
{
    AUTO_LISTING DIR *listing = depth < MAX_MERGE_DEPTH ? listing_open(upper, ".") : NULL;
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        if (entry->d_type != DT_DIR)
            continue;
        AUTO_FD int below = openat(lower, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (below < 0 || fstat(below, &status) < 0)
            continue;
        if (S_ISLNK(status.st_mode)) {
            merge_through(lower, path, entry->d_name);
        } else if (S_ISDIR(status.st_mode)) {
            AUTO_FD int above = openat(upper, entry->d_name, O_PATH | O_CLOEXEC);
            AUTO_FREE char *deeper = string_format("%s/%s", path, entry->d_name);
            merge_folders(above, below, deeper, depth + 1);
        }
    }
}

/*
 * A folder over a symlink, as /lib over "lib -> usr/lib", must also show what the symlink's folder
 * holds, or the lower layer's programs would lose their libraries. Overlayfs only hides it.
 */
void layers_merge_through_links(void)
{
    for (size_t upper = layer_count; upper-- > 0;) {
        for (size_t lower = upper; lower-- > 0;)
            merge_folders(layers[upper], layers[lower], "", 0);
    }
}

bool layers_fill(const char *path)
{
    for (size_t i = 0; i < layer_count; i++) {
        AUTO_LISTING DIR *listing = listing_open(layers[i], path + 1);
        if (listing ? listing_next(listing) != NULL : errno != ENOENT)
            return true;
    }
    return false;
}
