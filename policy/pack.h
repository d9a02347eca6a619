/* The packs of forbids that are built in: the files of policy/packs. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define PACK_MAX_COUNT 12

struct pack {
    const char *name;
    const char *file_name;
    struct span text;
};

/* Sorted by file, up to one with no name. */
extern const struct pack pack_list[];

const struct pack *pack_find(const char *name, struct error *error);

struct pack_traits {
    const char *name;
    const char *summary;
    bool is_for_hosts;    /* it is on by default for agents on the host, and not only partitions */
    bool is_for_commands; /* a partition needs it only if its container declares `process` */
};

const struct pack_traits *pack_traits(const struct pack *pack);
