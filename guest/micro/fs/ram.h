/*
 * The root filesystem: nodes in RAM, which start as what the layers hold. A name is taken from the
 * layers when it is first used, and a page is copied when it is first written.
 */
#pragma once

#include "guest/micro/fs/erofs.h"
#include "guest/micro/fs/node.h"
#include "guest/micro/fs/pages.h"

#define SHARED_FOLDER_MODE (S_IFDIR | S_ISVTX | ACCESSPERMS)
#define PLAIN_FOLDER_MODE (S_IFDIR | 0755)
#define MAX_LAYERS 8

/* A folder of a layer. */
struct source {
    struct extent content;
    unsigned layer;
};

struct ram_node {
    struct node node;
    union {
        struct {
            struct extent original; /* shows wherever `pages` has no frame */
            struct pages pages;
            bool original_mapped;
            bool sealable; /* made by memfd_create */
            unsigned seals;
        } file; /* or symlink */
        struct {
            struct list entries; /* each held, in order */
            uint64_t next_order;
            struct source *sources; /* what it merges, uppermost first */
            size_t source_count;
            bool listed; /* `entries` has all its names, so one that is not there is gone */
            void (*fill)(struct entry *folder); /* called before its first use */
        } folder;
    };
};

extern const struct node_operations ram_folder_operations;
extern const struct node_operations ram_file_operations;

static inline struct ram_node *ram_of(struct node *node)
{
    return CONTAINER_OF(node, struct ram_node, node);
}

static inline bool is_ram_folder(const struct entry *entry)
{
    return entry->node && entry->node->operations == &ram_folder_operations;
}

struct ram_node *ram_node_new(const struct creation *creation);
/* Gives `node`, which may be NULL, a name that `folder` lacks. The folder holds the entry. */
struct entry *ram_add(struct entry *folder, const char *name, struct node *node);
/* How many more frames files may take. At 0, no node or name is made either. */
size_t ram_room(void);
/* Whether there is room for this many, after reclaiming if need be. */
bool ram_make_room(size_t pages);

int ram_change(struct entry *entry, struct handle *handle, const struct change *change);
/* F_ADD_SEALS and F_GET_SEALS. */
long ram_control_seals(struct file *file, int command, unsigned seals);

/* The root of all the layers together. */
int layers_root(struct node **root);
/* Makes the node for a name in `folder`, from its sources. */
int layers_lookup(struct entry *folder, const char *name, struct node **node);
/* Adds to `folder` an entry, with no node yet, for each name of its sources that it lacks. */
int layers_list(struct entry *folder);
/* Those that the node has from its layer, if any. -ENOTSUP for another filesystem's. */
int layers_attributes(const struct node *node, struct erofs_attributes *attributes);
/* False only if the layers put nothing in `folder`. */
bool layers_have_names(struct entry *folder);
