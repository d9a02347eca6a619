#include "attest/tlog/tiles.h"

#include <inttypes.h>

#include "attest/finding.h"
#include "attest/folder.h"

#define NAME_GROUP 1000
#define MAX_BUNDLE (TILE_WIDTH * (sizeof(uint16_t) + TILES_MAX_ENTRY))

static void put_index(struct buffer *out, uint64_t index, const char *mark)
{
    if (index >= NAME_GROUP)
        put_index(out, index / NAME_GROUP, "x");
    buffer_put_format(out, "/%s%03u", mark, (unsigned)(index % NAME_GROUP));
}

char *tile_name(int level, uint64_t index, unsigned width)
{
    AUTO_BUFFER struct buffer name = {0};
    if (level == TILE_ENTRIES)
        buffer_put_string(&name, "tile/entries");
    else
        buffer_put_format(&name, "tile/%d", level);
    put_index(&name, index, "");
    if (width < TILE_WIDTH)
        buffer_put_format(&name, ".p/%u", width);
    return string_copy(buffer_string(&name));
}

static struct span take_item(struct reader *tile, int level)
{
    return reader_take(tile,
                       level == TILE_ENTRIES ? __builtin_bswap16(reader_u16(tile)) : DIGEST_SIZE);
}

static bool fetch_tile(const struct tiles *tiles, int level, uint64_t index, unsigned width,
                       struct buffer *out, struct error *error)
{
    AUTO_FREE char *name = tile_name(level, index, width);
    size_t limit = level == TILE_ENTRIES ? MAX_BUNDLE : (size_t)TILE_WIDTH * DIGEST_SIZE;
    return tiles->fetch(tiles, name, limit, out, error);
}

bool tiles_read(const struct tiles *tiles, int level, uint64_t index, struct buffer *out,
                struct error *error)
{
    uint64_t items = tiles->head.size >> (level == TILE_ENTRIES ? 0 : level * TILE_HEIGHT);
    INVARIANT(index <= items / TILE_WIDTH);
    unsigned width = (unsigned)size_min(items - index * TILE_WIDTH, TILE_WIDTH);
    AUTO_BUFFER struct buffer file = {0};
    /* A partial tile goes once the log has filled it. */
    struct error unused;
    if (width > 0 && !fetch_tile(tiles, level, index, width, &file, error) &&
        (error->kind != ERROR_NOT_FOUND ||
         !fetch_tile(tiles, level, index, TILE_WIDTH, &file, &unused)))
        return false;

    struct reader tile = reader_of(buffer_span(&file));
    for (unsigned i = 0; i < width; i++)
        take_item(&tile, level);
    if (tile.failed) {
        AUTO_FREE char *name = tile_name(level, index, width);
        return fail_invalid(error, "%s is cut short", name);
    }
    buffer_put(out, span_of(file.data, file.length - tile.rest.length));
    return true;
}

struct digest tile_root(struct span hashes)
{
    struct digest root;
    struct reader halves = reader_of(hashes);
    if (hashes.length == DIGEST_SIZE) {
        reader_copy(&halves, root.bytes, DIGEST_SIZE);
        return root;
    }
    struct digest left = tile_root(reader_take(&halves, hashes.length / 2));
    struct digest right = tile_root(halves.rest);
    return merkle_node(&left, &right);
}

static bool read_subtree(struct merkle_store *store, uint64_t first, unsigned height,
                         struct digest *root, struct error *error)
{
    const struct tiles *tiles = CONTAINER_OF(store, struct tiles, store);
    unsigned level = height / TILE_HEIGHT;
    uint64_t item = first >> (level * TILE_HEIGHT);
    AUTO_BUFFER struct buffer tile = {0};
    if (!tiles_read(tiles, (int)level, item / TILE_WIDTH, &tile, error))
        return false;
    struct span hashes;
    INVARIANT(span_slice(buffer_span(&tile), item % TILE_WIDTH * DIGEST_SIZE,
                         (uint64_t)DIGEST_SIZE << (height % TILE_HEIGHT), &hashes));
    *root = tile_root(hashes);
    return true;
}

static bool fetch_from_folder(const struct tiles *tiles, const char *name, size_t limit,
                              struct buffer *out, struct error *error)
{
    return folder_read(tiles->place, name, limit, out, error);
}

struct tiles tiles_in(const char *place, const struct checkpoint *head)
{
    return (struct tiles){{read_subtree}, place, fetch_from_folder, *head};
}

bool tiles_check_extends(struct tiles *tiles, const struct checkpoint *old, struct error *error)
{
    const struct checkpoint *head = &tiles->head;
    if (old->size > head->size)
        return fail_invalid(
            error, "the log has %" PRIu64 " entries, and once had %" PRIu64 ": it was rolled back",
            head->size, old->size);
    struct merkle_proof proof = {0};
    if (!merkle_prove_consistency(&tiles->store, old->size, head->size, &proof, error))
        return false;
    return merkle_extends(head->size, &head->root, old->size, &old->root, &proof) ||
           fail_invalid(error,
                        "the log's first %" PRIu64
                        " entries are not those that it once had: its history was rewritten",
                        old->size);
}

bool tiles_each_entry(const struct tiles *tiles, tiles_visitor *visit, void *context,
                      struct error *error)
{
    struct merkle tree = {0};
    while (tree.size < tiles->head.size) {
        AUTO_BUFFER struct buffer bytes = {0};
        if (!tiles_read(tiles, TILE_ENTRIES, tree.size / TILE_WIDTH, &bytes, error))
            return false;
        for (struct reader bundle = reader_of(buffer_span(&bytes)); !reader_done(&bundle);) {
            struct span entry = take_item(&bundle, TILE_ENTRIES);
            if (!visit(context, tree.size, entry, error))
                return false;
            merkle_add(&tree, entry);
        }
    }
    struct digest root = merkle_root(&tree);
    return digest_equal(&root, &tiles->head.root) ||
           fail_invalid(error, "its entries are not those that its checkpoint covers");
}
