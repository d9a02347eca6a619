/* What the driver must check of a device (virtio 1.2, 4.2.2.2). The registers are plain memory. */
#include <linux/virtio_ids.h>
#include <linux/virtio_mmio.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest/micro/host/virtio.h"
#include "guest/micro/memory/frames.h"
#include "tests/micro/host.h"

#define QUEUE_SIZE 16

static const uint32_t sound[][2] = {
    {VIRTIO_MMIO_MAGIC_VALUE, 0x74726976},    {VIRTIO_MMIO_VERSION, 2},
    {VIRTIO_MMIO_DEVICE_ID, VIRTIO_ID_VSOCK}, {VIRTIO_MMIO_DEVICE_FEATURES, 1},
    {VIRTIO_MMIO_QUEUE_NUM_MAX, QUEUE_SIZE},
};

/* In a child, since a panic aborts. The register `wrong`, if it is one, reads one too low. */
static int start_driver(size_t wrong)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO);
        host_boot();
        for (size_t i = 0; i < COUNT_OF(sound); i++)
            *(uint32_t *)frame_pointer(sound[i][0]) = sound[i][1] - (i == wrong);
        virtio_init(0, VIRTIO_ID_VSOCK);
        virtio_add_queue(&(struct virtqueue){0}, 0, QUEUE_SIZE);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void a_device_that_offers_too_little_is_not_driven(void **state)
{
    (void)state;
    assert_int_equal(start_driver(COUNT_OF(sound)), 0);
    for (size_t wrong = 0; wrong < COUNT_OF(sound); wrong++)
        assert_int_equal(WTERMSIG(start_driver(wrong)), SIGABRT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_that_offers_too_little_is_not_driven),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
