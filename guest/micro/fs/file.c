#include "guest/micro/fs/file.h"

#include "guest/micro/fs/locks.h"
#include "guest/micro/memory/heap.h"

void *file_new(size_t size, const struct file_operations *operations, int flags)
{
    static uint64_t last_number;
    struct file *file = heap_new(size);

    *file = (struct file){.operations = operations,
                          .references = 1,
                          .flags = flags,
                          .number = ++last_number,
                          .changes = &file->own_changes};
    return file;
}

struct file *file_hold(struct file *file)
{
    file->references++;
    return file;
}

void file_drop(struct file *file)
{
    if (--file->references > 0)
        return;
    locks_release_file(file);
    wait_queue_wake(&file->closing, 0);
    if (file->operations->release)
        file->operations->release(file);
    heap_free(file);
}

void file_release(struct file **file)
{
    if (*file)
        file_drop(*file);
}
