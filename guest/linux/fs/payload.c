/*
 * Only a filesystem can show a range of a device as a regular file. So this makes an EROFS of one
 * block, on a loop device, whose one file has its data on a second device: the payload's partition.
 */
#include "guest/linux/fs/payload.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/loop.h>

#include "guest/abi/erofs.h"
#include "guest/linux/fs/layers.h"

#define BLOCK (1 << EROFS_BLOCK_BITS)
#define FEATURE_DEVICE_TABLE 0x8
#define DATA_BLOCK 1 /* where the second device appears */
#define FILE_NAME "payload"
#define MOUNT_POINT "/dev/rvm-payload"

struct device_slot {
    uint8_t tag[64];
    uint32_t block_count;
    uint32_t first_block;
    uint8_t reserved[56];
};

struct head {
    uint8_t unused[EROFS_SUPERBLOCK_AT];
    struct erofs_superblock super;
    struct device_slot device;
    struct erofs_extended_inode file;
    struct erofs_compact_inode root;
    struct erofs_record record; /* with the name, the root's inline listing */
    char name[sizeof FILE_NAME - 1];
};

#define ID_OF(inode) (offsetof(struct head, inode) / EROFS_INODE_SLOT)

static struct head head_for(uint64_t size)
{
    return (struct head){
        .super = {.magic = EROFS_MAGIC,
                  .block_bits = EROFS_BLOCK_BITS,
                  .root = ID_OF(root),
                  .block_count = DATA_BLOCK,
                  .incompatible_features = FEATURE_DEVICE_TABLE,
                  .extra_device_count = 1,
                  .first_device_slot = offsetof(struct head, device) / sizeof(struct device_slot)},
        .device = {.block_count = (uint32_t)(align_up(size, BLOCK) / BLOCK),
                   .first_block = DATA_BLOCK},
        .file = {.format = EROFS_FORMAT_EXTENDED,
                 .mode = S_IFREG | 0755,
                 .size = size,
                 .block_or_device = DATA_BLOCK,
                 .links = 1},
        .root = {.format = EROFS_FORMAT_INLINE_TAIL,
                 .mode = S_IFDIR | 0755,
                 .links = 2,
                 .size = sizeof(struct erofs_record) + strlen(FILE_NAME)},
        .record = {.id = ID_OF(file), .name_at = sizeof(struct erofs_record)},
        .name = FILE_NAME,
    };
}

/* The loop device lasts for as long as it is open or mounted. */
static int mount_head(struct head head, const char *partition)
{
    AUTO_FD int file = memfd_create("head", MFD_CLOEXEC);
    AUTO_FD int control = open("/dev/loop-control", O_RDONLY | O_CLOEXEC);
    if (file < 0 || control < 0 || ftruncate(file, BLOCK) < 0 ||
        !write_all(file, span_of(&head, sizeof head)))
        return errno;
    AUTO_FREE char *path = string_format("/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
    AUTO_FREE char *options = string_format("device=%s", partition);
    AUTO_FD int device = open(path, O_RDONLY | O_CLOEXEC);
    struct loop_config config = {.fd = (uint32_t)file, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    return errno_of(ioctl(device, LOOP_CONFIGURE, &config))
               ?: errno_of(mount(path, MOUNT_POINT, "erofs", MS_RDONLY, options));
}

int payload_mount(const struct frame_extent *extent, const char *path)
{
    struct frame_extent blocks = {extent->image, extent->offset, align_up(extent->length, BLOCK)};
    AUTO_FREE char *partition = NULL;
    int error = layers_add_partition(&blocks, &partition)
                    ?: errno_of(mkdir(MOUNT_POINT, 0700))
                    ?: mount_head(head_for(extent->length), partition)
                    ?: errno_of(mount(MOUNT_POINT "/" FILE_NAME, path, NULL, MS_BIND, NULL));
    umount2(MOUNT_POINT, MNT_DETACH);
    rmdir(MOUNT_POINT);
    return error;
}
