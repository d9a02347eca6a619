/* The layout is that of Linux's fs/erofs/erofs_fs.h. */
#include "rvf/erofs.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "guest/abi/erofs.h"

#define SUPERBLOCK_SIZE 128
#define COMPACT_SIZE 32
#define EXTENDED_SIZE 64
#define DIRENT_SIZE 12

struct inode {
    const struct tree_node *node; /* NULL until the walk reaches it */
    struct inode *next;           /* breadth first, so that the children of a folder lie together */
    uint32_t links;
    struct buffer attributes;
    struct buffer listing; /* of a folder */
    size_t tail_length;    /* how much of the data follows the inode instead of filling a block */
    uint64_t offset;
    uint32_t first_block;
};

struct plan {
    struct inode *inodes; /* by the node's number */
    size_t capacity;
    struct inode *first;
    uint64_t count;
    uint64_t block_count;
};

static void plan_release(struct plan *plan)
{
    for (size_t i = 0; i < plan->capacity; i++) {
        buffer_release(&plan->inodes[i].attributes);
        buffer_release(&plan->inodes[i].listing);
    }
    free(plan->inodes);
}

static void pad_to(struct buffer *out, uint64_t alignment)
{
    buffer_put_zeros(out, align_up(out->length, alignment) - out->length);
}

static void find_inodes(struct plan *plan, const struct tree *tree)
{
    plan->capacity = tree->node_count;
    plan->inodes = memory_new(plan->capacity, sizeof *plan->inodes);
    plan->first = &plan->inodes[tree->root->number];
    *plan->first = (struct inode){.node = tree->root, .links = 1};
    for (struct inode *inode = plan->first, *last = inode; inode; inode = inode->next) {
        plan->count++;
        inode->links += S_ISDIR(inode->node->mode); /* its own "." */
        for (size_t i = 0; i < inode->node->entry_count; i++) {
            const struct tree_node *node = inode->node->entries[i].node;
            struct inode *child = &plan->inodes[node->number];
            child->links++;
            inode->links += S_ISDIR(node->mode); /* the child's ".." */
            if (!child->node) {
                child->node = node;
                last->next = child;
                last = child;
            }
        }
    }
}

/* Returns the number that stands for the name's start, or 0. */
static uint8_t take_prefix(struct reader *name)
{
    static const char *const prefixes[] = {EROFS_ATTRIBUTE_PREFIXES};
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        if (prefixes[index] && reader_accept(name, prefixes[index]))
            return (uint8_t)index;
    }
    return 0;
}

bool erofs_knows_attribute(const char *name)
{
    struct reader rest = reader_of(span_of_string(name));
    return take_prefix(&rest) != 0;
}

static bool put_attribute(struct buffer *out, const struct tree_attribute *attribute)
{
    struct reader name = reader_of(span_of_string(attribute->name));
    uint8_t prefix = take_prefix(&name);
    buffer_put_u8(out, (uint8_t)name.rest.length);
    buffer_put_u8(out, prefix);
    buffer_put_u16(out, (uint16_t)attribute->value.length);
    buffer_put(out, name.rest);
    buffer_put(out, buffer_span(&attribute->value));
    pad_to(out, EROFS_ATTRIBUTE_SLOT);
    return prefix != 0 && name.rest.length <= UINT8_MAX && attribute->value.length <= UINT16_MAX &&
           out->length <= UINT16_MAX * EROFS_ATTRIBUTE_SLOT;
}

static bool encode_attributes(struct inode *inode, struct error *error)
{
    const struct tree_node *node = inode->node;
    if (node->attribute_count > 0)
        buffer_put_zeros(&inode->attributes, EROFS_ATTRIBUTES_HEADER);
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (!put_attribute(&inode->attributes, &node->attributes[i]))
            return fail(error, ERROR_USAGE,
                        "a root layer cannot hold the extended attribute %s; remove it",
                        node->attributes[i].name);
    }
    return true;
}

/* Linux's FT_* numbers. */
static uint8_t file_type(mode_t mode)
{
    static const uint8_t types[] = {[DT_REG] = 1,  [DT_DIR] = 2,  [DT_CHR] = 3, [DT_BLK] = 4,
                                    [DT_FIFO] = 5, [DT_SOCK] = 6, [DT_LNK] = 7};
    INVARIANT(IFTODT(mode) < COUNT_OF(types));
    return types[IFTODT(mode)];
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tree_entry *)a)->name, ((const struct tree_entry *)b)->name);
}

/* One block of a folder: as many entries as fit, then their names. Returns how many. */
static size_t put_listing_block(struct buffer *out, const struct plan *plan,
                                const struct tree_entry *entries, size_t available)
{
    size_t count = 0;
    for (size_t used = 0; count < available; count++) {
        used += DIRENT_SIZE + strlen(entries[count].name);
        if (used > EROFS_BLOCK)
            break;
    }
    pad_to(out, EROFS_BLOCK);
    size_t name_offset = count * DIRENT_SIZE;
    for (size_t i = 0; i < count; i++) {
        buffer_put_u64(out, plan->inodes[entries[i].node->number].offset / EROFS_INODE_SLOT);
        buffer_put_u16(out, (uint16_t)name_offset);
        buffer_put_u8(out, file_type(entries[i].node->mode));
        buffer_put_u8(out, 0);
        name_offset += strlen(entries[i].name);
    }
    for (size_t i = 0; i < count; i++)
        buffer_put_string(out, entries[i].name);
    return count;
}

static void encode_listing(const struct plan *plan, struct inode *inode)
{
    /* Lookups are binary searches, so "." and ".." take their sorted places too. */
    const struct tree_node *folder = inode->node;
    size_t count = folder->entry_count;
    AUTO_FREE struct tree_entry *entries = memory_new(count + 2, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = folder->entries[i];
    entries[count++] = (struct tree_entry){.name = ".", .node = (struct tree_node *)folder};
    entries[count++] = (struct tree_entry){.name = "..", .node = folder->parent};
    qsort(entries, count, sizeof *entries, by_name);

    buffer_release(&inode->listing);
    for (size_t done = 0; done < count;)
        done += put_listing_block(&inode->listing, plan, &entries[done], count - done);
}

static void encode_listings(const struct plan *plan)
{
    for (struct inode *inode = plan->first; inode; inode = inode->next) {
        if (S_ISDIR(inode->node->mode))
            encode_listing(plan, inode);
    }
}

static struct span data_of(const struct inode *inode)
{
    return buffer_span(S_ISDIR(inode->node->mode) ? &inode->listing : &inode->node->content);
}

static uint64_t size_of(const struct inode *inode)
{
    return S_ISREG(inode->node->mode) ? tree_size(inode->node) : data_of(inode).length;
}

static bool is_extended(const struct inode *inode)
{
    const struct tree_node *node = inode->node;
    return node->owner > UINT16_MAX || node->group > UINT16_MAX ||
           node->modified.tv_sec != TREE_TIME || node->modified.tv_nsec != 0 ||
           inode->links > UINT16_MAX || size_of(inode) > UINT32_MAX;
}

/* An inode and its tail must share a block. */
static void place_inodes(struct plan *plan)
{
    uint64_t end = EROFS_SUPERBLOCK_AT + SUPERBLOCK_SIZE;
    for (struct inode *inode = plan->first; inode; inode = inode->next) {
        size_t size =
            (is_extended(inode) ? EXTENDED_SIZE : COMPACT_SIZE) + inode->attributes.length;
        size_t tail_length = size_of(inode) % EROFS_BLOCK;
        if (!S_ISREG(inode->node->mode) && size + tail_length <= EROFS_BLOCK)
            inode->tail_length = tail_length;
        size += inode->tail_length;
        inode->offset = end % EROFS_BLOCK + size > EROFS_BLOCK ? align_up(end, EROFS_BLOCK) : end;
        end = align_up(inode->offset + size, EROFS_INODE_SLOT);
    }
    plan->block_count = align_up(end, EROFS_BLOCK) / EROFS_BLOCK;
}

static void place_blocks(struct plan *plan, bool of_regular_files)
{
    for (struct inode *inode = plan->first; inode; inode = inode->next) {
        size_t length = size_of(inode) - inode->tail_length;
        if (length == 0 || S_ISREG(inode->node->mode) != of_regular_files)
            continue;
        inode->first_block = (uint32_t)plan->block_count;
        plan->block_count += align_up(length, EROFS_BLOCK) / EROFS_BLOCK;
    }
}

static void put_superblock(struct buffer *out, const struct plan *plan)
{
    buffer_put_zeros(out, EROFS_SUPERBLOCK_AT);
    buffer_put_u32(out, EROFS_MAGIC);
    buffer_put_u32(out, 0); /* checksum */
    buffer_put_u32(out, 0); /* compatible features */
    buffer_put_u8(out, EROFS_BLOCK_BITS);
    buffer_put_u8(out, 0); /* extension slots */
    buffer_put_u16(out, (uint16_t)(plan->first->offset / EROFS_INODE_SLOT));
    buffer_put_u64(out, plan->count);
    buffer_put_u64(out, TREE_TIME); /* that of every compact inode */
    buffer_put_u32(out, 0);         /* its nanoseconds */
    buffer_put_u32(out, (uint32_t)plan->block_count);
    /* The rest is zero: inodes are counted from block 0, and no feature is needed. */
}

/* The first block, or a device's number as Linux packs it in 32 bits. */
static uint32_t location_of(const struct inode *inode)
{
    const struct tree_node *node = inode->node;
    if (!S_ISCHR(node->mode) && !S_ISBLK(node->mode))
        return inode->first_block;
    uint32_t low = minor(node->device) & UINT8_MAX;
    return low | major(node->device) << 8 | (minor(node->device) - low) << 12;
}

static void put_compact_fields(struct buffer *out, const struct inode *inode, uint32_t serial)
{
    buffer_put_u16(out, (uint16_t)inode->links);
    buffer_put_u32(out, (uint32_t)size_of(inode));
    buffer_put_u32(out, 0);
    buffer_put_u32(out, location_of(inode));
    buffer_put_u32(out, serial);
    buffer_put_u16(out, (uint16_t)inode->node->owner);
    buffer_put_u16(out, (uint16_t)inode->node->group);
}

static void put_extended_fields(struct buffer *out, const struct inode *inode, uint32_t serial)
{
    buffer_put_u16(out, 0);
    buffer_put_u64(out, size_of(inode));
    buffer_put_u32(out, location_of(inode));
    buffer_put_u32(out, serial);
    buffer_put_u32(out, inode->node->owner);
    buffer_put_u32(out, inode->node->group);
    buffer_put_u64(out, (uint64_t)inode->node->modified.tv_sec);
    buffer_put_u32(out, (uint32_t)inode->node->modified.tv_nsec);
    buffer_put_u32(out, inode->links);
}

/* The header counts as one slot, whatever its size. */
static uint16_t attribute_slots(const struct inode *inode)
{
    size_t length = inode->attributes.length;
    return length ? (uint16_t)((length - EROFS_ATTRIBUTES_HEADER) / EROFS_ATTRIBUTE_SLOT + 1) : 0;
}

static void write_inode(struct buffer *image, const struct inode *inode, uint32_t serial)
{
    bool extended = is_extended(inode);
    AUTO_BUFFER struct buffer record = {0};
    buffer_put_u16(&record, (uint16_t)((extended ? EROFS_FORMAT_EXTENDED : 0) |
                                       (inode->tail_length ? EROFS_FORMAT_INLINE_TAIL : 0)));
    buffer_put_u16(&record, attribute_slots(inode));
    buffer_put_u16(&record, (uint16_t)inode->node->mode);
    (extended ? put_extended_fields : put_compact_fields)(&record, inode, serial);
    pad_to(&record, EROFS_INODE_SLOT);
    buffer_put(&record, buffer_span(&inode->attributes));

    struct reader data = reader_of(S_ISREG(inode->node->mode) ? (struct span){0} : data_of(inode));
    struct span blocks = reader_take(&data, data.rest.length - inode->tail_length);
    buffer_put(&record, data.rest);
    buffer_patch(image, inode->offset, buffer_span(&record));
    if (blocks.length > 0)
        buffer_patch(image, (size_t)inode->first_block * EROFS_BLOCK, blocks);
}

void erofs_draft_release(struct erofs_draft *draft)
{
    buffer_release(&draft->head);
    free(draft->files);
}

bool erofs_draft(struct erofs_draft *draft, const struct tree *tree, struct error *error)
{
    AUTO(plan_release) struct plan plan = {0};
    find_inodes(&plan, tree);
    for (struct inode *inode = plan.first; inode; inode = inode->next) {
        if (!encode_attributes(inode, error))
            return false;
    }
    encode_listings(&plan); /* for their lengths, on which the inodes' places depend */
    place_inodes(&plan);
    encode_listings(&plan);
    place_blocks(&plan, false);
    uint64_t head_length = plan.block_count * EROFS_BLOCK;
    place_blocks(&plan, true);
    INVARIANT(plan.block_count <= UINT32_MAX);

    draft->length = plan.block_count * EROFS_BLOCK;
    draft->files = memory_new(plan.count, sizeof(struct tree_node *));
    put_superblock(&draft->head, &plan);
    buffer_put_zeros(&draft->head, head_length - draft->head.length);
    uint32_t serial = 0;
    for (const struct inode *inode = plan.first; inode; inode = inode->next) {
        write_inode(&draft->head, inode, ++serial);
        if (S_ISREG(inode->node->mode))
            draft->files[draft->file_count++] = inode->node;
    }
    return true;
}

bool erofs_pour(const struct erofs_draft *draft, struct sink sink, struct error *error)
{
    static const uint8_t zeros[EROFS_BLOCK];
    if (!sink_put(sink, buffer_span(&draft->head), error))
        return false;
    for (size_t i = 0; i < draft->file_count; i++) {
        uint64_t size = tree_size(draft->files[i]);
        if (!tree_pour(draft->files[i], sink, error) ||
            !sink_put(sink, span_of(zeros, align_up(size, EROFS_BLOCK) - size), error))
            return false;
    }
    return true;
}
