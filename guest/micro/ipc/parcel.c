/* Files on their way through a Unix socket. */
#include "guest/micro/ipc/socket.h"
#include "guest/micro/memory/heap.h"

struct parcel *parcel_new(size_t capacity)
{
    return heap_new(sizeof(struct parcel) + capacity * sizeof(struct file *));
}

struct parcel *parcel_copy(const struct parcel *parcel)
{
    if (!parcel)
        return NULL;
    struct parcel *copy = parcel_new(parcel->count);
    for (; copy->count < parcel->count; copy->count++)
        copy->files[copy->count] = file_hold(parcel->files[copy->count]);
    return copy;
}

/* A dropped socket drops the parcels in it, to any depth. Queueing them spares the stack. */
void parcel_release(struct parcel **parcel)
{
    static struct list doomed;
    if (!*parcel)
        return;
    bool outermost = list_is_empty(&doomed);
    list_append(&doomed, &(*parcel)->link);
    *parcel = NULL;
    while (outermost && !list_is_empty(&doomed)) {
        struct parcel *first = LIST_ITEM(doomed.first, struct parcel, link);
        for (size_t i = 0; i < first->count; i++)
            file_drop(first->files[i]);
        list_remove(&doomed, &first->link);
        heap_free(first);
    }
}
