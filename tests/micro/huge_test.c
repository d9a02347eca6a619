#include "guest/micro/memory/fault.h"
#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/user.h"
#include "guest/micro/process/task.h"
#include "guest/micro/x86/nucleus.h"
#include "guest/micro/x86/paging.h"
#include "tests/micro/host.h"

#define BLOCKS 4
#define START (GIB - BLOCKS / 2 * HUGE_PAGE_BYTES)
#define END (START + BLOCKS * HUGE_PAGE_BYTES)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* Walks the tables as a CPU does. Gives the entry that a small page would have there. */
static page_entry entry_for_cpu(const struct space *space, user_address page, bool *is_huge)
{
    page_entry entry = space->root;
    *is_huge = false;
    for (int shift = 39; shift >= 12 && entry && !*is_huge; shift -= 9) {
        entry = ((page_entry *)frame_pointer(paging_frame(entry)))[(page >> shift) % 512];
        *is_huge = entry & PAGE_HUGE;
    }
    return *is_huge ? (entry ^ PAGE_HUGE) + page % HUGE_PAGE_BYTES : entry;
}

/* Also checks that the CPU and the kernel see the same pages. */
static size_t count_huge_pages(const struct space *space)
{
    size_t huge = 0;
    for (user_address page = START; page < END; page += PAGE_BYTES) {
        bool is_huge;
        const page_entry *entry = paging_entry(space->root, page, false);
        assert_int_equal(entry_for_cpu(space, page, &is_huge), entry ? *entry : 0);
        huge += is_huge;
    }
    return huge / HUGE_PAGE_FRAMES;
}

static void map(struct space *space, user_address start, size_t length, int protection)
{
    struct area area = {.start = start, .end = start + length, .protection = protection};
    assert_int_equal(space_map(space, &area), 0);
    fault_ahead_of_heap(space, area.start, area.end);
}

static struct space *enter_new_space(void)
{
    return current->process->space = space_new();
}

/* Downwards from `end`, to the middle of the second block, which leaves half of that spare. */
static void grow_heap(struct space *space, user_address end)
{
    for (user_address start = end - MIB; start >= end - 3 * MIB; start -= MIB)
        map(space, start, MIB, READ_WRITE);
}

static void a_heap_gets_huge_pages_and_keeps_them_as_it_grows(void **state)
{
    (void)state;
    struct space *space = enter_new_space();
    grow_heap(space, END);
    assert_int_equal(count_huge_pages(space), 1);
    map(space, END - 4 * MIB, MIB, READ_WRITE);
    assert_int_equal(count_huge_pages(space), 1);
    assert_int_equal(space->resident, 2 * HUGE_PAGE_FRAMES);
    space_drop(space);
}

static void a_buffer_gets_huge_pages_only_if_it_is_used_densely(void **state)
{
    (void)state;
    struct space *space = enter_new_space();
    map(space, START, END - START, READ_WRITE);
    for (user_address at = START; at < END; at += MIB)
        assert_int_equal(user_write(at, "", 1), 0);
    assert_int_equal(count_huge_pages(space), 0);
    space_discard(space, START, END);
    for (user_address at = START; at < END; at += PAGE_BYTES)
        assert_int_equal(user_write(at, "", 1), 0);
    assert_int_equal(count_huge_pages(space), BLOCKS - 1);
    space_drop(space);
}

static void spare_pages_make_way_for_another_kind_of_mapping(void **state)
{
    (void)state;
    struct space *space = enter_new_space();
    grow_heap(space, END);
    user_address guard = END - 3 * MIB - PAGE_BYTES;
    map(space, guard, PAGE_BYTES, PROT_NONE);
    assert_int_equal(user_write(guard, "", 1), -EFAULT);
    assert_int_equal(count_huge_pages(space), 0);
    space_drop(space);
}

static void spare_pages_do_not_pile_up(void **state)
{
    (void)state;
    struct space *space = enter_new_space();
    for (user_address end = GIB; end < 8 * GIB; end += GIB) {
        grow_heap(space, end);
        assert_int_equal(space_unmap(space, end - 3 * MIB, end), 0);
        assert_int_equal(space->resident, MIB / PAGE_BYTES);
    }
    space_drop(space);
}

static void no_spare_page_lies_at_a_null_pointer_or_in_the_way_of_the_stack(void **state)
{
    (void)state;
    struct space *space = enter_new_space();
    grow_heap(space, 2 * HUGE_PAGE_BYTES);
    grow_heap(space, align_down(SPACE_STACK_TOP, HUGE_PAGE_BYTES));
    assert_int_equal(space->resident, 6 * MIB / PAGE_BYTES);
    space_drop(space);
}

static void only_pages_that_were_never_used_are_taken_back(void **state)
{
    (void)state;
    struct space *space = enter_new_space();
    grow_heap(space, END);
    user_address stored = END - 3 * MIB, given = stored + PAGE_BYTES, faulted = given + PAGE_BYTES;
    /* As the agent stores: with no word to the kernel. */
    uint8_t *bytes = frame_pointer(paging_frame(*paging_entry(space->root, stored, false)));
    bytes[PAGE_BYTES - 1] = 1;
    assert_int_equal(user_write(given, "", 1), 0);
    space_discard(space, faulted, faulted + PAGE_BYTES);
    assert_int_equal(fault_resolve(space, faulted, PROT_WRITE), 0);

    space_reclaim(space);
    assert_int_equal(space->resident, 3);
    for (user_address page = stored; page <= faulted; page += PAGE_BYTES)
        assert_true(*paging_entry(space->root, page, false));
    assert_int_equal(count_huge_pages(space), 0);
    space_drop(space);
}

static size_t change_at_random(void)
{
    uint64_t seed = 3;
    size_t seen = 0;
    struct space *space = enter_new_space();
    for (int step = 0; step < 600; step++) {
        size_t grain = harness_random(&seed) % 4 ? MIB : PAGE_BYTES;
        user_address at = START + harness_random(&seed) % ((END - START) / grain) * grain;
        uint64_t choice = harness_random(&seed) % 16;
        if (choice < 9 && space_is_free(space, at, at + grain))
            map(space, at, grain, READ_WRITE);
        else if (choice < 11)
            user_write(at, "", 1);
        else if (choice < 15)
            space_unmap(space, at, choice < 13 ? at + grain : END);
        else
            space_drop(space_copy(space));
        seen += count_huge_pages(space);
    }
    space_drop(space);
    return seen;
}

static void the_cpu_sees_every_change_and_no_frame_leaks(void **state)
{
    (void)state;
    /* The first run also gives the heap all the chunks that it keeps. */
    assert_true(change_at_random() > 20);
    size_t available = frames_available();
    change_at_random();
    assert_int_equal(frames_available(), available);
}

int main(void)
{
    host_boot();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_gets_huge_pages_and_keeps_them_as_it_grows),
        cmocka_unit_test(a_buffer_gets_huge_pages_only_if_it_is_used_densely),
        cmocka_unit_test(spare_pages_make_way_for_another_kind_of_mapping),
        cmocka_unit_test(spare_pages_do_not_pile_up),
        cmocka_unit_test(no_spare_page_lies_at_a_null_pointer_or_in_the_way_of_the_stack),
        cmocka_unit_test(only_pages_that_were_never_used_are_taken_back),
        cmocka_unit_test(the_cpu_sees_every_change_and_no_frame_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
