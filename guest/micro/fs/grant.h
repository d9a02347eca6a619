/* Granted folders: the host's files, over 9P. The host decides every request. */
#pragma once

#include <sys/statfs.h>

#include "guest/micro/fs/ninep.h"
#include "guest/micro/fs/node.h"
#include "guest/micro/fs/pages.h"
#include "guest/micro/process/time.h"

/* How long the host's word holds for a folder on the way to a file, and for an open file. */
#define GRANT_TRUST (20 * MILLISECOND)

static inline bool grant_trusts(uint64_t checked)
{
    return time_monotonic() - checked < GRANT_TRUST;
}

/* It is freed with the last of its nodes, which may be open long after it has ended. */
struct grant {
    struct link link;   /* in all_grants, until it ends */
    struct entry *root; /* NULL once it has */
    size_t node_count;
    struct ninep session;
    uint64_t names_changed; /* by this guest, most recently */
    uint32_t device;
    uint32_t wakes; /* how many supervisors came before this one */
    bool writable;
};

struct grant_node {
    struct node node;
    struct grant *grant;
    uint64_t checked; /* when the attributes came */
    uint32_t wakes;   /* the grant's, when the host gave it its number */
    /* The times are old enough that any further change would move them. */
    bool settled;
    bool written; /* by this guest, since the attributes came */
    struct pages clean;
    struct pages shared; /* in mappings that may write to them */
    struct link cache_link;
};

extern struct list all_grants;
extern const struct node_operations grant_operations;

static inline struct grant_node *grant_node_of(const struct node *node)
{
    return CONTAINER_OF(node, struct grant_node, node);
}

static inline struct grant *grant_of(const struct node *node)
{
    return grant_node_of(node)->grant;
}

static inline struct ninep *session_of(const struct node *node)
{
    return &grant_of(node)->session;
}

static inline bool entry_is_granted(const struct entry *entry)
{
    return entry->node->operations == &grant_operations;
}

/* The host is not asked yet. The caller sets the grant's `root`. */
struct node *grant_root_new(const char *guest_path, bool writable);
struct node *grant_node_new(struct grant *grant, mode_t mode, uint64_t number);
/* Closes its session, and lets go of what the caches hold of it. */
void grant_end(struct grant *grant);
int grant_describe(struct grant *grant, struct statfs *status);
/* Sends the closes that are waiting for a request to go with. */
void grants_flush(void);
/* On a new machine: starts each session again, and asks the host to open what was open. */
void grants_wake(void);

/* grant_names.c: which entries stand for which of the host's names. */

int grant_lookup(struct entry *folder, const char *name, bool passing, struct entry **found);
int grant_lookup_and_open(struct entry *folder, const char *name, int flags, struct entry **found,
                          struct file **opened);
/* A folder's fid, which stays good until the next grant_lookup. */
int grant_folder_fid(struct entry *folder, uint32_t *fid);
/* Asks for a walk to a new fid for `entry`. The caller takes the reply, and forgets the fid. */
int grant_ask_walk(struct entry *entry, uint32_t *fid);
void grant_ask_attributes(struct ninep *session, uint32_t fid);
/* The entry for a name that the host has just described, with a reference. */
struct entry *grant_entry(struct entry *folder, const char *name,
                          const struct ninep_attributes *attributes);
void grant_update(struct node *node, const struct ninep_attributes *attributes);
/*
 * Whether the host has just described the node that `entry` has. Numbers mean nothing to a new
 * supervisor, so after a wake a node stands for whatever of its type has its name.
 */
bool grant_recognises(struct entry *entry, const struct ninep_attributes *attributes);
void grant_drop_folder_fids(void);
void grant_drop_fids_within(struct entry *entry);
/* Forgets what had this name, which the host no longer has there. */
void grant_retire(struct entry *folder, const char *name);

/* grant_files.c: open files. */

/* The flags of lopen and lcreate for those of open. */
uint32_t grant_open_flags(int flags);
int grant_open(struct handle *handle);
/* Gives a handle the fid that the host has opened with `flags`. */
void grant_note_open(struct handle *handle, uint32_t fid, int flags);
void grant_reopen_all(void);
void grant_close(struct handle *handle);
long grant_read(struct handle *handle, struct io *io, uint64_t position);
long grant_write(struct handle *handle, struct io *io, uint64_t *position);
long grant_get_pages(struct handle *handle, uint64_t index, size_t count, bool for_writing,
                     physical_address *frames);
int grant_write_back(struct handle *handle);
int grant_sync(struct handle *handle);

/* grant_cache.c: their cached pages. */

/* In pages. A run doubles while the reading is sequential. */
#define GRANT_FIRST_RUN 4
#define GRANT_LONGEST_RUN (NINEP_MAX_PAYLOAD / PAGE_BYTES)

/* 0 if it is not cached. */
physical_address grant_cache_find(const struct grant_node *file, uint64_t index);
/* Caches a missing page and perhaps more, unless the file turns out to end before it. */
int grant_cache_fetch(struct handle *handle, uint64_t index, size_t wanted);
/* Returns how many frames it freed. */
size_t grant_cache_drop_unmapped(struct pages *pages, size_t wanted);
/* Drops what the cache can no longer vouch for, given the file's new attributes. */
void grant_cache_check(struct grant_node *file, const struct ninep_attributes *attributes);
/* Frees about `wanted` cached frames that nothing maps, the oldest first. */
void grant_cache_reclaim(size_t wanted);
/* The same for all such frames of one file, which the caller holds, or of one grant. */
void grant_cache_reclaim_file(struct grant_node *file);
void grant_cache_reclaim_from(const struct grant *grant);
/* Empties the cache, and takes its pages out of every mapping. */
void grant_cache_drop(void);

/*
 * While file after file is opened and read, the first read goes out with the open. Call these in
 * order; if no read is likely they ask nothing. The handle may be one of any type.
 */
struct early_read {
    physical_address frames[GRANT_FIRST_RUN];
    size_t count;
    long length; /* or an error, which leaves the reading to the agent's own call */
};

void grant_early_prepare(struct early_read *read, int flags);
void grant_early_ask(struct early_read *read, struct ninep *session, uint32_t fid);
void grant_early_take(struct early_read *read, struct ninep *session);
void grant_early_keep(struct early_read *read, struct handle *handle);
void grant_early_release(struct early_read *read);
/* For each of the agent's reads, which say whether the next file's is likely. */
void grant_early_note_read(struct handle *handle, uint64_t position);
