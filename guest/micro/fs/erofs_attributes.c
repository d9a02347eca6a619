/* The extended attributes that follow an inode. Those that inodes share, rvm never writes. */
#include "guest/abi/erofs.h"
#include "guest/micro/fs/erofs.h"
#include "guest/micro/lib/base.h"

struct stored {
    uint8_t name_length;
    uint8_t prefix;
    uint16_t value_length;
};

int erofs_next_attribute(struct erofs_attributes *rest, struct erofs_attribute *attribute)
{
    static const char *const prefixes[] = {EROFS_ATTRIBUTE_PREFIXES};
    struct stored stored;

    if (rest->length < sizeof stored)
        return -ENODATA;
    memcpy(&stored, rest->bytes, sizeof stored);
    size_t size = align_up(sizeof stored + stored.name_length + stored.value_length, sizeof stored);
    if (size > rest->length || stored.prefix >= COUNT_OF(prefixes) || !prefixes[stored.prefix])
        return -EUCLEAN;

    const uint8_t *name = rest->bytes + sizeof stored;
    size_t start = strlen(prefixes[stored.prefix]);
    size_t rest_length = min_of(stored.name_length, sizeof attribute->name - 1 - start);
    memcpy(attribute->name, prefixes[stored.prefix], start);
    memcpy(attribute->name + start, name, rest_length);
    attribute->name[start + rest_length] = '\0';
    attribute->value = name + stored.name_length;
    attribute->length = stored.value_length;
    rest->bytes += size;
    rest->length -= size;
    return 0;
}
