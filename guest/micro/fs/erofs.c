#include "guest/micro/fs/erofs.h"

#include <dirent.h>

#include "guest/abi/erofs.h"
#include "guest/micro/lib/base.h"
#include "guest/micro/process/time.h"

/* Incompatible features that concern only compressed or chunked files, which are refused singly. */
#define HARMLESS_FEATURES 0x77u

struct block {
    const uint8_t *bytes;
    size_t length;
    size_t count; /* of records */
};

size_t extent_page(const struct extent *extent, uint64_t index, const uint8_t **bytes)
{
    uint64_t whole = extent->length / PAGE_BYTES;

    *bytes = index < whole ? extent->pages + index * PAGE_BYTES : extent->tail;
    if (index == whole)
        return extent->length % PAGE_BYTES;
    return index < whole ? PAGE_BYTES : 0;
}

/* The one way from an offset to a pointer. NULL if the range leaves the image. */
static const void *range(const struct erofs *image, uint64_t offset, uint64_t length)
{
    return offset <= image->length && length <= image->length - offset ? image->bytes + offset
                                                                       : NULL;
}

static struct timespec time_of(uint64_t seconds, uint32_t nanoseconds)
{
    return (struct timespec){(time_t)seconds, (long)(nanoseconds % SECOND)};
}

int erofs_open(struct erofs *image, const void *bytes, size_t length)
{
    *image = (struct erofs){.bytes = bytes, .length = length};
    const struct erofs_superblock *super = range(image, EROFS_SUPERBLOCK_AT, sizeof *super);

    if (!super || super->magic != EROFS_MAGIC)
        return -EINVAL;
    if (super->block_bits != EROFS_BLOCK_BITS ||
        (super->incompatible_features & ~HARMLESS_FEATURES))
        return -EOPNOTSUPP;
    image->inodes_at = (uint64_t)super->inodes_block << EROFS_BLOCK_BITS;
    image->root = super->root;
    image->built = time_of(super->built_seconds, super->built_nanoseconds);
    return 0;
}

/* Reads either form as the extended one, and moves `offset` past it and its attributes. */
static int read_fields(const struct erofs *image, uint64_t *offset,
                       struct erofs_extended_inode *fields, struct erofs_attributes *attributes)
{
    const struct erofs_compact_inode *compact = range(image, *offset, sizeof *compact);
    if (!compact)
        return -EUCLEAN;

    if (compact->format & EROFS_FORMAT_EXTENDED) {
        const struct erofs_extended_inode *extended = range(image, *offset, sizeof *extended);
        if (!extended)
            return -EUCLEAN;
        *fields = *extended;
        *offset += sizeof *extended;
    } else {
        *fields =
            (struct erofs_extended_inode){.format = compact->format,
                                          .mode = compact->mode,
                                          .size = compact->size,
                                          .block_or_device = compact->block_or_device,
                                          .owner = compact->owner,
                                          .group = compact->group,
                                          .modified_seconds = (uint64_t)image->built.tv_sec,
                                          .modified_nanoseconds = (uint32_t)image->built.tv_nsec,
                                          .links = compact->links};
        *offset += sizeof *compact;
    }
    if (compact->attribute_count == 0)
        return 0;
    attributes->length = (size_t)(compact->attribute_count - 1) * EROFS_ATTRIBUTE_SLOT;
    attributes->bytes = range(image, *offset + EROFS_ATTRIBUTES_HEADER, attributes->length);
    *offset += EROFS_ATTRIBUTES_HEADER + attributes->length;
    return attributes->bytes ? 0 : -EUCLEAN;
}

static int locate_content(const struct erofs *image, const struct erofs_extended_inode *fields,
                          uint64_t inline_at, struct extent *content)
{
    unsigned layout = EROFS_FORMAT_LAYOUT(fields->format);
    uint64_t start = (uint64_t)fields->block_or_device << EROFS_BLOCK_BITS;
    uint64_t whole = align_down(fields->size, PAGE_BYTES);
    uint64_t rest = fields->size - whole;

    if (layout != EROFS_LAYOUT_PLAIN && layout != EROFS_LAYOUT_INLINE)
        return -EOPNOTSUPP;
    content->length = fields->size;
    content->pages = range(image, start, whole);
    content->tail = range(image, layout == EROFS_LAYOUT_INLINE ? inline_at : start + whole, rest);
    return (whole && !content->pages) || (rest && !content->tail) ? -EUCLEAN : 0;
}

int erofs_read_inode(const struct erofs *image, uint64_t id, struct erofs_inode *inode)
{
    struct erofs_extended_inode fields;
    struct erofs_attributes attributes = {0};
    uint64_t offset = image->inodes_at + id * EROFS_INODE_SLOT;

    if (id >> EROFS_ID_BITS || read_fields(image, &offset, &fields, &attributes))
        return -EUCLEAN;
    *inode = (struct erofs_inode){
        .mode = fields.mode,
        .links = (uint32_t)max_of(fields.links, 1),
        .owner = fields.owner,
        .group = fields.group,
        .attributes = attributes,
        .modified = time_of(fields.modified_seconds, fields.modified_nanoseconds)};

    if (S_ISCHR(inode->mode) || S_ISBLK(inode->mode)) {
        inode->special_device = fields.block_or_device;
        return 0;
    }
    if (S_ISFIFO(inode->mode) || S_ISSOCK(inode->mode))
        return 0;
    if (S_ISLNK(inode->mode) ? fields.size >= PATH_MAX
                             : !S_ISREG(inode->mode) && !S_ISDIR(inode->mode))
        return -EUCLEAN;
    return locate_content(image, &fields, offset, &inode->content);
}

static const struct erofs_record *record_at(const struct block *block, size_t index)
{
    return (const struct erofs_record *)block->bytes + index;
}

static int read_block(const struct extent *folder, uint64_t index, struct block *block)
{
    block->length = extent_page(folder, index, &block->bytes);
    if (block->length == 0)
        return -ENOENT;
    if (block->length < sizeof(struct erofs_record))
        return -EUCLEAN;
    size_t names_at = record_at(block, 0)->name_at;
    block->count = names_at / sizeof(struct erofs_record);
    return block->count > 0 && names_at < block->length ? 0 : -EUCLEAN;
}

static int read_name(const struct block *block, size_t index, struct erofs_name *name)
{
    static const uint8_t types[] = {DT_UNKNOWN, DT_REG,  DT_DIR,  DT_CHR,
                                    DT_BLK,     DT_FIFO, DT_SOCK, DT_LNK};
    const struct erofs_record *record = record_at(block, index);
    size_t end = index + 1 < block->count ? record_at(block, index + 1)->name_at : block->length;

    if (end > block->length || record->name_at >= end)
        return -EUCLEAN;
    const char *text = (const char *)block->bytes + record->name_at;
    size_t length = strnlen(text, end - record->name_at);
    if (length == 0 || length > NAME_MAX || memchr(text, '/', length))
        return -EUCLEAN;
    memcpy(name->text, text, length);
    name->text[length] = '\0';
    name->id = record->id;
    name->type = record->type < COUNT_OF(types) ? types[record->type] : DT_UNKNOWN;
    return 0;
}

/* Finds the last block whose first name is not after `name`. */
static int find_block(const struct extent *folder, const char *name, struct block *block)
{
    uint64_t low = 0;
    uint64_t high = align_up(folder->length, PAGE_BYTES) / PAGE_BYTES;

    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        struct erofs_name first;
        if (read_block(folder, middle, block) || read_name(block, 0, &first))
            return -EUCLEAN;
        *(strcmp(first.text, name) <= 0 ? &low : &high) = middle;
    }
    return read_block(folder, low, block);
}

int erofs_lookup(const struct extent *folder, const char *name, uint64_t *id)
{
    struct block block;
    int error = find_block(folder, name, &block);
    if (error)
        return error;

    for (size_t low = 0, high = block.count; low < high;) {
        size_t middle = (low + high) / 2;
        struct erofs_name candidate;
        if (read_name(&block, middle, &candidate))
            return -EUCLEAN;
        int order = strcmp(candidate.text, name);
        if (order == 0) {
            *id = candidate.id;
            return 0;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return -ENOENT;
}

int erofs_next(const struct extent *folder, struct erofs_cursor *cursor, struct erofs_name *name)
{
    struct block block;
    int error = read_block(folder, cursor->block, &block);
    if (error)
        return error;

    error = read_name(&block, cursor->index, name);
    if (++cursor->index == block.count)
        *cursor = (struct erofs_cursor){.block = cursor->block + 1};
    return error;
}
