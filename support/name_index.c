#include "support/name_index.h"

#include <search.h>
#include <stdlib.h>

struct record {
    struct span name;
    size_t place;
    uint8_t bytes[];
};

static int by_name(const void *left, const void *right)
{
    struct span a = ((const struct record *)left)->name;
    struct span b = ((const struct record *)right)->name;
    if (a.length != b.length || a.length == 0)
        return (a.length > b.length) - (a.length < b.length);
    return memcmp(a.data, b.data, a.length);
}

void name_index_release(struct name_index *index)
{
    tdestroy(TAKE(index->root), free);
}

bool name_index_find(const struct name_index *index, struct span name, size_t *place)
{
    struct record **found = tfind(&(struct record){.name = name}, &index->root, by_name);
    if (found)
        *place = (*found)->place;
    return found != NULL;
}

size_t name_index_add(struct name_index *index, struct span name, size_t place)
{
    if (name_index_find(index, name, &place))
        return place;
    struct record *record = memory_new(1, sizeof *record + name.length);
    *record = (struct record){span_of(record->bytes, name.length), place};
    reader_copy(&(struct reader){.rest = name}, record->bytes, name.length);
    INVARIANT(tsearch(record, &index->root, by_name));
    return place;
}
