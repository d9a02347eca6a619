#include "attest/tlog/appender.h"

#include <libgen.h>
#include <unistd.h>

#include "attest/finding.h"
#include "support/file.h"

#define FOLDER_MODE 0775
#define FILE_MODE 0644

void appender_release(struct appender *appender)
{
    buffer_release(&appender->bundle);
    for (int level = 0; level < TILE_LEVELS; level++)
        buffer_release(&appender->hashes[level]);
}

struct checkpoint appender_empty_head(void)
{
    return checkpoint_of(&(struct merkle){0});
}

static uint64_t count_items(const struct appender *appender, int level)
{
    return appender->tiles.head.size >> (level == TILE_ENTRIES ? 0 : level * TILE_HEIGHT);
}

static struct buffer *edge_of(struct appender *appender, int level)
{
    return level == TILE_ENTRIES ? &appender->bundle : &appender->hashes[level];
}

static bool bundle_matches(const struct appender *appender)
{
    struct reader leaves = reader_of(buffer_span(&appender->hashes[0]));
    for (struct reader bundle = reader_of(buffer_span(&appender->bundle)); !reader_done(&bundle);) {
        struct digest leaf =
            merkle_leaf(reader_take(&bundle, __builtin_bswap16(reader_u16(&bundle))));
        if (!span_equal(reader_take(&leaves, DIGEST_SIZE), span_of(leaf.bytes, DIGEST_SIZE)))
            return false;
    }
    return true;
}

bool appender_open(struct appender *appender, const char *folder, const struct checkpoint *head,
                   struct error *error)
{
    appender->tiles = tiles_in(folder, head);
    for (int level = TILE_ENTRIES; level < TILE_LEVELS; level++) {
        if (!tiles_read(&appender->tiles, level, count_items(appender, level) / TILE_WIDTH,
                        edge_of(appender, level), error))
            return false;
    }
    /* The root is made of exactly the hashes at the edge. */
    struct digest root;
    if (!merkle_root_at(&appender->tiles.store, head->size, &root, error))
        return false;
    return (digest_equal(&root, &head->root) && bundle_matches(appender)) ||
           fail_invalid(error, "the tiles in %s are not those that its checkpoint covers", folder);
}

static bool publish(const struct appender *appender, const char *name, struct span bytes,
                    struct error *error)
{
    AUTO_FREE char *path = string_format("%s/%s", appender->tiles.place, name);
    AUTO_FREE char *parent = file_folder_of(path);
    return file_make_folders(parent, FOLDER_MODE, error) &&
           file_publish(path, bytes, FILE_MODE, FILE_REPLACE_EXISTING, error);
}

/* Writes the tile that holds the last item of this level. */
static bool write_edge(struct appender *appender, int level, struct error *error)
{
    uint64_t last = count_items(appender, level) - 1;
    AUTO_FREE char *name = tile_name(level, last / TILE_WIDTH, (unsigned)(last % TILE_WIDTH) + 1);
    return publish(appender, name, buffer_span(edge_of(appender, level)), error);
}

static void remove_partial_tiles(const struct appender *appender, int level)
{
    for (unsigned width = 1; width < TILE_WIDTH; width++) {
        AUTO_FREE char *name =
            tile_name(level, count_items(appender, level) / TILE_WIDTH - 1, width);
        AUTO_FREE char *path = string_format("%s/%s", appender->tiles.place, name);
        unlink(path);
        if (width == TILE_WIDTH - 1)
            rmdir(dirname(path));
    }
}

static bool close_full_tile(struct appender *appender, int level, struct error *error)
{
    if (!write_edge(appender, level, error))
        return false;
    remove_partial_tiles(appender, level);
    struct buffer *edge = edge_of(appender, level);
    if (level != TILE_ENTRIES)
        buffer_put(edge_of(appender, level + 1),
                   span_of(tile_root(buffer_span(edge)).bytes, DIGEST_SIZE));
    buffer_truncate(edge, 0);
    return true;
}

bool appender_add(struct appender *appender, struct span entry, struct error *error)
{
    INVARIANT(entry.length <= TILES_MAX_ENTRY);
    buffer_put_u16(&appender->bundle, __builtin_bswap16((uint16_t)entry.length));
    buffer_put(&appender->bundle, entry);
    buffer_put(&appender->hashes[0], span_of(merkle_leaf(entry).bytes, DIGEST_SIZE));
    appender->tiles.head.size++;
    for (int level = TILE_ENTRIES; count_items(appender, level) % TILE_WIDTH == 0; level++) {
        if (!close_full_tile(appender, level, error))
            return false;
    }
    return true;
}

bool appender_commit(struct appender *appender, const char *origin, const struct signing_key *key,
                     struct buffer *note, struct error *error)
{
    for (int level = TILE_ENTRIES; level < TILE_LEVELS; level++) {
        if (edge_of(appender, level)->length > 0 && !write_edge(appender, level, error))
            return false;
    }
    struct checkpoint *head = &appender->tiles.head;
    if (!merkle_root_at(&appender->tiles.store, head->size, &head->root, error))
        return false;
    AUTO_BUFFER struct buffer signed_head = {0};
    checkpoint_put(&signed_head, origin, head, key);
    buffer_put(note, buffer_span(&signed_head));
    return publish(appender, TILES_CHECKPOINT_FILE, buffer_span(&signed_head), error);
}
