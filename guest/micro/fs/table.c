#include "guest/micro/fs/table.h"

#include "guest/micro/memory/frames.h"
#include "guest/micro/memory/heap.h"

#define FIRST_BUCKET_COUNT 32
#define MAX_BUCKET_COUNT (MIB / sizeof(struct table_link *))
#define BUCKETS_PER_FREE_FRAME 32
#define MIXER UINT64_C(0x9e3779b97f4a7c15) /* 2^64 over the golden ratio */

uint64_t table_hash(uint64_t seed, const void *bytes, size_t length)
{
    uint64_t hash = seed * MIXER;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * MIXER;
    return hash ^ (hash >> 32);
}

static struct table_link **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void push(struct table *table, struct table_link *link)
{
    struct table_link **bucket = bucket_of(table, link->hash);
    link->next = *bucket;
    *bucket = link;
}

static void grow(struct table *table)
{
    struct table old = *table;

    table->bucket_count = max_of(old.bucket_count * 4, FIRST_BUCKET_COUNT);
    table->buckets = heap_new(table->bucket_count * sizeof(struct table_link *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        while (old.buckets[i]) {
            struct table_link *link = old.buckets[i];
            old.buckets[i] = link->next;
            push(table, link);
        }
    }
    heap_free(old.buckets);
}

void table_add(struct table *table, struct table_link *link, uint64_t hash)
{
    /* Longer chains are better than running out of memory. */
    bool affordable = table->bucket_count <= frames_available() * BUCKETS_PER_FREE_FRAME;

    if (!table->buckets || (table->count >= 2 * table->bucket_count &&
                            table->bucket_count < MAX_BUCKET_COUNT && affordable))
        grow(table);
    link->hash = hash;
    push(table, link);
    table->count++;
}

void table_remove(struct table *table, struct table_link *link)
{
    struct table_link **at = bucket_of(table, link->hash);

    while (*at != link)
        at = &(*at)->next;
    *at = link->next;
    table->count--;
}

struct table_link *table_chain(const struct table *table, uint64_t hash)
{
    return table->buckets ? *bucket_of(table, hash) : NULL;
}
