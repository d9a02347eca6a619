#include "guest/micro/fs/devices.h"

#include "guest/abi/channel.h"
#include "guest/micro/fs/fs.h"
#include "guest/micro/fs/ram.h"
#include "guest/micro/lib/random.h"

#define RANDOM_CHUNK 1024
#define DEVICE_MODE (S_IFCHR | DEFFILEMODE)
#define SYMLINK_MODE (S_IFLNK | ACCESSPERMS)

static uint64_t channel_identity;

bool fs_is_channel_socket(uint64_t identity)
{
    return identity && identity == channel_identity;
}

bool device_exists(uint32_t device)
{
    return device == DEVICE_NULL || device == DEVICE_ZERO || device == DEVICE_FULL ||
           device == DEVICE_RANDOM || device == DEVICE_URANDOM;
}

static long read_random(struct io *io)
{
    long total = 0;

    while (io->left > 0) {
        uint8_t bytes[RANDOM_CHUNK];
        size_t length = min_of(io->left, sizeof bytes);
        random_fill(bytes, length);
        long count = io_put(io, bytes, length);
        if (count < 0)
            return total ? total : count;
        total += count;
    }
    return total;
}

long device_read(uint32_t device, struct io *io)
{
    if (device == DEVICE_NULL)
        return 0;
    if (device == DEVICE_ZERO || device == DEVICE_FULL)
        return io_put_zeros(io, io->left);
    return read_random(io);
}

long device_write(uint32_t device, struct io *io)
{
    return device == DEVICE_FULL ? -ENOSPC : (long)io->left;
}

void devices_fill(struct entry *folder)
{
    static const struct {
        const char *name;
        struct creation creation;
    } contents[] = {
        {"fd", {.mode = SYMLINK_MODE, .target = "/proc/self/fd"}},
        {"full", {.mode = DEVICE_MODE, .special_device = DEVICE_FULL}},
        {"null", {.mode = DEVICE_MODE, .special_device = DEVICE_NULL}},
        {"random", {.mode = DEVICE_MODE, .special_device = DEVICE_RANDOM}},
        {"shm", {.mode = SHARED_FOLDER_MODE}},
        {"stderr", {.mode = SYMLINK_MODE, .target = "/proc/self/fd/2"}},
        {"stdin", {.mode = SYMLINK_MODE, .target = "/proc/self/fd/0"}},
        {"stdout", {.mode = SYMLINK_MODE, .target = "/proc/self/fd/1"}},
        {"tty", {.mode = DEVICE_MODE, .special_device = DEVICE_TERMINAL}},
        {"urandom", {.mode = DEVICE_MODE, .special_device = DEVICE_URANDOM}},
        {"zero", {.mode = DEVICE_MODE, .special_device = DEVICE_ZERO}},
    };

    for (size_t i = 0; i < COUNT_OF(contents); i++)
        ram_add(folder, contents[i].name, &ram_node_new(&contents[i].creation)->node);
    struct node *channel = &ram_node_new(&(struct creation){.mode = S_IFSOCK | DEFFILEMODE})->node;
    channel_identity = channel->number;
    ram_add(folder, CHANNEL_SOCKET + strlen("/dev/"), channel);
}
