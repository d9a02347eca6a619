/* A hash table whose links are embedded in its items. Zeroed, it is empty. */
#pragma once

#include "guest/micro/lib/base.h"

struct table_link {
    struct table_link *next;
    uint64_t hash;
};

struct table {
    struct table_link **buckets;
    size_t bucket_count;
    size_t count;
};

uint64_t table_hash(uint64_t seed, const void *bytes, size_t length);

void table_add(struct table *table, struct table_link *link, uint64_t hash);
void table_remove(struct table *table, struct table_link *link);
/* The chain that holds every item with this hash, among others. */
struct table_link *table_chain(const struct table *table, uint64_t hash);
