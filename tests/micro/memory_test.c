#include <sys/mman.h>

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"
#include "guest/micro/memory/space.h"
#include "guest/micro/memory/user.h"
#include "guest/micro/process/task.h"
#include "tests/micro/host.h"

/* The pages lie across the border of two page tables, and of two directories. */
#define PAGES 96
#define START (GIB - PAGES / 2 * PAGE_BYTES)
#define SPACES 3
#define UNMAPPED (-1)

struct model {
    struct space *space;
    int first_byte[PAGES];
};

static void change_range(struct model *model, uint64_t *seed)
{
    size_t first = harness_random(seed) % PAGES;
    size_t count = 1 + harness_random(seed) % (PAGES - first);
    struct area area = {
        .start = START + first * PAGE_BYTES,
        .end = START + (first + count) * PAGE_BYTES,
        .protection = PROT_READ | PROT_WRITE,
    };
    bool map = harness_random(seed) % 3;
    int result =
        map ? space_map(model->space, &area) : space_unmap(model->space, area.start, area.end);
    assert_int_equal(result, 0);
    for (size_t page = first; page < first + count; page++)
        model->first_byte[page] = map ? 0 : UNMAPPED;
}

static void read_and_write(struct model *model, uint64_t *seed)
{
    size_t page = harness_random(seed) % PAGES;
    user_address at = START + page * PAGE_BYTES;
    uint8_t byte;
    current->process->space = model->space;
    assert_int_equal(user_read(&byte, at, 1) == 0 ? byte : UNMAPPED, model->first_byte[page]);
    byte = (uint8_t)harness_random(seed);
    if (user_write(at, &byte, 1) == 0)
        model->first_byte[page] = byte;
}

static void run_against_the_model(void)
{
    uint64_t seed = 1;
    struct model models[SPACES];
    for (size_t i = 0; i < SPACES; i++) {
        models[i].space = space_new();
        for (size_t page = 0; page < PAGES; page++)
            models[i].first_byte[page] = UNMAPPED;
    }
    for (int step = 0; step < 20000; step++) {
        struct model *model = &models[harness_random(&seed) % SPACES];
        uint64_t choice = harness_random(&seed) % 100;
        if (choice < 3) {
            change_range(model, &seed);
        } else if (choice < 5) {
            struct space *replaced = model->space;
            *model = models[harness_random(&seed) % SPACES];
            model->space = space_copy(model->space);
            space_drop(replaced);
        } else {
            read_and_write(model, &seed);
        }
    }
    for (size_t i = 0; i < SPACES; i++)
        space_drop(models[i].space);
}

static void forked_spaces_keep_their_own_bytes_and_leak_no_frame(void **state)
{
    (void)state;
    /* The first run also gives the heap all the chunks that it keeps. */
    run_against_the_model();
    size_t available = frames_available();
    run_against_the_model();
    assert_int_equal(frames_available(), available);
}

static void the_kernel_keeps_a_reserve_that_the_agent_cannot_take(void **state)
{
    (void)state;
    static physical_address frames[HOST_RAM_SIZE / PAGE_BYTES];
    size_t expected = frames_available();
    size_t count = 0;
    while ((frames[count] = frame_new()))
        memset(frame_pointer(frames[count++]), 0xff, PAGE_BYTES);
    assert_int_equal(count, expected);
    heap_free(heap_new(128 * KIB));
    while (count > 0)
        frame_drop(frames[--count]);
    assert_int_equal(frames_available(), expected);
}

static void heap_blocks_are_zeroed_and_never_overlap(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct {
        uint8_t *bytes;
        size_t size;
    } blocks[64] = {0};
    for (int step = 0; step < 5000; step++) {
        size_t slot = harness_random(&seed) % COUNT_OF(blocks);
        for (size_t i = 0; i < blocks[slot].size; i += 7)
            assert_int_equal(blocks[slot].bytes[i], slot);
        heap_free(blocks[slot].bytes);
        size_t size = harness_random(&seed) % (step % 8 ? 600 : 20000);
        uint8_t *bytes = heap_new(size);
        assert_int_equal((uintptr_t)bytes % 16, 0);
        for (size_t i = 0; i < size; i += 7)
            assert_int_equal(bytes[i], 0);
        blocks[slot].bytes = memset(bytes, (int)slot, size);
        blocks[slot].size = size;
    }
}

int main(void)
{
    host_boot();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forked_spaces_keep_their_own_bytes_and_leak_no_frame),
        cmocka_unit_test(the_kernel_keeps_a_reserve_that_the_agent_cannot_take),
        cmocka_unit_test(heap_blocks_are_zeroed_and_never_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
