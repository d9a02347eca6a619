#include "broker/files/qid.h"

#include <errno.h>
#include <stdlib.h>

#include "guest/abi/ninep.h"

#define KEPT_BITS 48
#define KEPT_MASK ((UINT64_C(1) << KEPT_BITS) - 1)
#define MAX_PREFIXES (UINT16_MAX + 1)

void qid_map_release(struct qid_map *map)
{
    free(map->prefixes);
    *map = (struct qid_map){0};
}

static uint8_t qid_type(mode_t mode)
{
    if (S_ISDIR(mode))
        return NINEP_QID_FOLDER;
    return S_ISLNK(mode) ? NINEP_QID_SYMLINK : NINEP_QID_FILE;
}

/* Changes with the contents. */
static uint32_t qid_version(const struct stat *status)
{
    return (uint32_t)(status->st_mtim.tv_sec ^ status->st_mtim.tv_nsec ^ status->st_size);
}

int qid_put(struct buffer *out, struct qid_map *map, const struct stat *status)
{
    struct identity prefix = {status->st_dev, status->st_ino >> KEPT_BITS};
    uint64_t index = 0;
    while (index < map->count && !identity_equal(map->prefixes[index], prefix))
        index++;
    if (index == MAX_PREFIXES)
        return EOVERFLOW;
    if (index == map->count) {
        map->prefixes = memory_resize(map->prefixes, ++map->count, sizeof *map->prefixes);
        map->prefixes[index] = prefix;
    }
    buffer_put_u8(out, qid_type(status->st_mode));
    buffer_put_u32(out, qid_version(status));
    buffer_put_u64(out, index << KEPT_BITS | (status->st_ino & KEPT_MASK));
    return 0;
}
