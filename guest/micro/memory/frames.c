/*
 * A bitmap of frames, lowest first, so that a guest touches as little of the host's memory as it
 * can. The kernel allocates from the bottom and the agent from a little higher: a shadow MMU
 * watches every page table, and cannot map the 2 MiB around one as a huge page.
 */
#include "guest/micro/memory/frames.h"

#define WORD_BITS 64
/* Enough for most runs, and so little that a small one fits in MACHINE_WARM_RAM. */
#define KERNEL_ZONE (1280 * KIB)
/* What the agent's data may never take, so that the kernel can go on and report the shortage. */
#define RESERVE_FRAMES 256
#define RECLAIM_FRAMES 1024

static uint64_t *taken;
static uint64_t *soiled; /* frames that are no longer zero, as all are at boot */
static uint64_t *guessed;
static uint32_t *references;
static size_t first_frame, end_frame, agent_zone;
static size_t total, available;
/* No frame is free below these, in all of RAM and in the agent's zone. */
static size_t lowest_free, lowest_agent_free;
static void (*reclaimer)(size_t wanted);

static bool test_bit(const uint64_t *bits, size_t index)
{
    return bits[index / WORD_BITS] >> (index % WORD_BITS) & 1;
}

static void set_bit(uint64_t *bits, size_t index)
{
    bits[index / WORD_BITS] |= UINT64_C(1) << (index % WORD_BITS);
}

static void clear_bit(uint64_t *bits, size_t index)
{
    bits[index / WORD_BITS] &= ~(UINT64_C(1) << (index % WORD_BITS));
}

void frames_init(physical_address start, physical_address end)
{
    end_frame = end / PAGE_BYTES;
    size_t words = end_frame / WORD_BITS + 1;
    taken = frame_pointer(start);
    soiled = taken + words;
    guessed = soiled + words;
    references = (uint32_t *)(guessed + words);
    start = align_up(frame_address(references + end_frame), PAGE_BYTES);
    INVARIANT(start < end);

    first_frame = lowest_free = start / PAGE_BYTES;
    agent_zone = lowest_agent_free = (start + KERNEL_ZONE) / PAGE_BYTES;
    total = available = end_frame - first_frame;
}

void frames_exclude(physical_address start, physical_address end)
{
    for (size_t frame = start / PAGE_BYTES; frame < end / PAGE_BYTES; frame++) {
        set_bit(taken, frame);
        total--;
        available--;
    }
}

/* The first free frame at or after `frame`, or end_frame. */
static size_t next_free(size_t frame)
{
    while (frame < end_frame) {
        uint64_t free_bits = ~taken[frame / WORD_BITS] >> (frame % WORD_BITS);
        if (free_bits)
            return min_of(frame + (size_t)__builtin_ctzll(free_bits), end_frame);
        frame = align_down(frame, WORD_BITS) + WORD_BITS;
    }
    return end_frame;
}

static physical_address claim(size_t frame, bool zeroed)
{
    physical_address address = frame * PAGE_BYTES;
    if (zeroed && test_bit(soiled, frame))
        memset(frame_pointer(address), 0, PAGE_BYTES);
    set_bit(taken, frame);
    set_bit(soiled, frame);
    available--;
    return address;
}

physical_address frames_take(size_t count)
{
    size_t start = lowest_free = next_free(lowest_free);
    for (size_t run = 0; run < count;) {
        if (start + run >= end_frame)
            return 0;
        if (test_bit(taken, start + run)) {
            start = next_free(start + run);
            run = 0;
        } else {
            run++;
        }
    }
    for (size_t i = 0; i < count; i++)
        claim(start + i, true);
    return start * PAGE_BYTES;
}

void frames_give_back(physical_address first, size_t count)
{
    for (size_t frame = first / PAGE_BYTES; count-- > 0; frame++) {
        INVARIANT(test_bit(taken, frame));
        clear_bit(taken, frame);
        clear_bit(guessed, frame);
        available++;
        lowest_free = min_of(lowest_free, frame);
        if (frame >= agent_zone)
            lowest_agent_free = min_of(lowest_agent_free, frame);
    }
}

bool frames_can_spare(size_t count)
{
    if (frames_available() < count && reclaimer)
        reclaimer(count + RECLAIM_FRAMES);
    return frames_available() >= count;
}

static physical_address take_for_agent(bool zeroed)
{
    if (!frames_can_spare(1))
        return 0;
    size_t frame = lowest_agent_free = next_free(lowest_agent_free);
    if (frame == end_frame)
        frame = lowest_free = next_free(lowest_free);
    references[frame] = 1;
    return claim(frame, zeroed);
}

physical_address frame_new(void)
{
    return take_for_agent(true);
}

physical_address frame_copy(physical_address source)
{
    /* Held, so that reclaiming cannot take it away meanwhile. */
    frame_hold(source);
    physical_address copy = take_for_agent(false);
    if (copy)
        memcpy(frame_pointer(copy), frame_pointer(source), PAGE_BYTES);
    frame_drop(source);
    return copy;
}

physical_address frames_new_huge(void)
{
    static const uint64_t none_taken[HUGE_PAGE_FRAMES / WORD_BITS];
    size_t first = align_up(lowest_agent_free, HUGE_PAGE_FRAMES);
    while (first + HUGE_PAGE_FRAMES <= end_frame &&
           memcmp(&taken[first / WORD_BITS], none_taken, sizeof none_taken) != 0)
        first += HUGE_PAGE_FRAMES;
    if (first + HUGE_PAGE_FRAMES > end_frame || frames_available() < HUGE_PAGE_FRAMES)
        return 0;
    for (size_t frame = first; frame < first + HUGE_PAGE_FRAMES; frame++) {
        references[frame] = 1;
        claim(frame, true);
    }
    return first * PAGE_BYTES;
}

bool frame_is_counted(physical_address frame)
{
    return frame / PAGE_BYTES - first_frame < end_frame - first_frame;
}

void frame_hold(physical_address frame)
{
    if (frame_is_counted(frame))
        references[frame / PAGE_BYTES]++;
}

void frame_drop(physical_address frame)
{
    if (frame_is_counted(frame) && --references[frame / PAGE_BYTES] == 0)
        frames_give_back(frame, 1);
}

bool frame_is_exclusive(physical_address frame)
{
    return frame_is_counted(frame) && references[frame / PAGE_BYTES] == 1;
}

void frame_note_guess(physical_address frame)
{
    set_bit(guessed, frame / PAGE_BYTES);
}

void frame_note_use(physical_address frame)
{
    if (frame_is_counted(frame))
        clear_bit(guessed, frame / PAGE_BYTES);
}

bool frame_is_unused(physical_address frame)
{
    if (!frame_is_exclusive(frame) || !test_bit(guessed, frame / PAGE_BYTES))
        return false;
    const uint64_t *words = frame_pointer(frame);
    for (size_t i = 0; i < PAGE_BYTES / sizeof *words; i++) {
        if (words[i] != 0) {
            frame_note_use(frame);
            return false;
        }
    }
    return true;
}

size_t frames_total(void)
{
    return total;
}

size_t frames_available(void)
{
    return available > RESERVE_FRAMES ? available - RESERVE_FRAMES : 0;
}

void frames_set_reclaimer(void (*reclaim)(size_t wanted))
{
    reclaimer = reclaim;
}
