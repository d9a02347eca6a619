/* Small blocks come from a free list for each size class, and large ones are runs of frames. */
#include "guest/micro/memory/heap.h"

#include "guest/micro/memory/frames.h"
#include "guest/micro/process/exit.h"

#define CHUNK_FRAMES 4

struct header {
    size_t size; /* of the whole block */
    struct header *next_free;
};

static const size_t class_sizes[] = {32,  48,  64,   96,   128,  192,  256, 384,
                                     512, 768, 1024, 1536, 2048, 3072, 4608};
static struct header *free_blocks[COUNT_OF(class_sizes)];
static uint8_t *chunk;
static size_t chunk_left;

physical_address heap_take_frames(size_t count)
{
    physical_address first = frames_take(count);
    if (!first)
        exit_run_out_of_memory();
    return first;
}

/* COUNT_OF(class_sizes) for a large block. */
static size_t class_of(size_t size)
{
    size_t index = 0;
    while (index < COUNT_OF(class_sizes) && class_sizes[index] < size)
        index++;
    return index;
}

static struct header *take_small(size_t index)
{
    size_t size = class_sizes[index];
    struct header *block = free_blocks[index];
    if (block) {
        free_blocks[index] = block->next_free;
        return memset(block, 0, size);
    }
    if (chunk_left < size) {
        chunk = frame_pointer(heap_take_frames(CHUNK_FRAMES));
        chunk_left = CHUNK_FRAMES * PAGE_BYTES;
    }
    chunk_left -= size;
    return (struct header *)(chunk + chunk_left);
}

void *heap_new(size_t size)
{
    INVARIANT(size < GIB);
    size += sizeof(struct header);
    size_t index = class_of(size);
    struct header *block;
    if (index < COUNT_OF(class_sizes)) {
        size = class_sizes[index];
        block = take_small(index);
    } else {
        size = align_up(size, PAGE_BYTES);
        block = frame_pointer(heap_take_frames(size / PAGE_BYTES));
    }
    block->size = size;
    return block + 1;
}

void heap_free(void *memory)
{
    if (!memory)
        return;
    struct header *block = (struct header *)memory - 1;
    size_t size = block->size;
    INVARIANT(size != 0);
    block->size = 0;
    size_t index = class_of(size);
    if (index < COUNT_OF(class_sizes)) {
        block->next_free = free_blocks[index];
        free_blocks[index] = block;
    } else {
        frames_give_back(frame_address(block), size / PAGE_BYTES);
    }
}

void *heap_resize(void *memory, size_t old_size, size_t new_size)
{
    void *resized = heap_new(new_size);
    if (memory)
        memcpy(resized, memory, min_of(old_size, new_size));
    heap_free(memory);
    return resized;
}

char *heap_string(const char *text, size_t length)
{
    return memcpy(heap_new(length + 1), text, length);
}

void heap_release(void *address_of_pointer)
{
    heap_free(*(void **)address_of_pointer);
}
