/* Frames: the pages of RAM. Frames of image memory pass through here too, and are not counted. */
#pragma once

#include "guest/micro/lib/base.h"
#include "guest/micro/x86/layout.h"

#define HUGE_PAGE_BYTES (2 * MIB)
#define HUGE_PAGE_FRAMES (HUGE_PAGE_BYTES / PAGE_BYTES)

/* All RAM and image memory is mapped at KERNEL_BASE. */
static inline void *frame_pointer(physical_address address)
{
    return (void *)(KERNEL_BASE + address);
}

static inline physical_address frame_address(const void *pointer)
{
    return (uintptr_t)pointer - KERNEL_BASE;
}

/* Manages RAM from `start` to `end`. frames_exclude then takes out the hole, if there is one. */
void frames_init(physical_address start, physical_address end);
void frames_exclude(physical_address start, physical_address end);

/*
 * A frame for the agent's data, with one reference: zeroed, or a copy of `source`. 0 when only the
 * kernel's reserve is left.
 */
physical_address frame_new(void);
physical_address frame_copy(physical_address source);
/* The first of a huge page's frames, each as if from frame_new. 0 if no such run is free. */
physical_address frames_new_huge(void);

void frame_hold(physical_address frame);
void frame_drop(physical_address frame);
/* False for image memory and for the kernel's own image. */
bool frame_is_counted(physical_address frame);
/* True for a frame of RAM with exactly one reference. */
bool frame_is_exclusive(physical_address frame);

/*
 * A frame of private zeros that is mapped before anyone needs it is a guess. It is unused while it
 * has one reference, holds only zeros, and neither a fault nor a system call has asked for it.
 */
void frame_note_guess(physical_address frame);
void frame_note_use(physical_address frame);
bool frame_is_unused(physical_address frame);

/*
 * Adjoining zeroed frames for the kernel itself, which may take the reserve. 0 if there are none.
 */
physical_address frames_take(size_t count);
void frames_give_back(physical_address first, size_t count);

size_t frames_total(void);
size_t frames_available(void);
/* Whether this many are free beyond the reserve, after reclaiming if need be. */
bool frames_can_spare(size_t count);

/*
 * Asked to drop `wanted` frames that can be had again, when RAM runs short. It runs inside
 * frame_new, frame_copy and frames_can_spare, never inside the heap.
 */
void frames_set_reclaimer(void (*reclaim)(size_t wanted));
