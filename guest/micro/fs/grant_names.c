/*
 * The last name of a path is always looked up on the host. Folders keep their fids for a while, so
 * that the names before it cost nothing.
 */
#include "guest/micro/fs/grant.h"
#include "guest/micro/fs/handle.h"

#define MAX_FOLDER_FIDS 64
/* Hosts stamp files with a clock that ticks as slowly as 100 times a second. */
#define SETTLING_TIME (50 * MILLISECOND)

/* The entries that have a fid, each held, least recently used first. */
static struct list recent;
static size_t recent_count;

static struct timespec timespec_of(struct ninep_time time)
{
    return (struct timespec){time.seconds, time.nanoseconds};
}

void grant_update(struct node *node, const struct ninep_attributes *attributes)
{
    struct grant_node *granted = grant_node_of(node);
    uint64_t changed =
        (uint64_t)attributes->changed.seconds * SECOND + (uint64_t)attributes->changed.nanoseconds;

    grant_cache_check(granted, attributes);
    granted->checked = time_monotonic();
    granted->settled = changed + SETTLING_TIME < time_wall();
    granted->written = false;
    node->mode = (node->mode & S_IFMT) | (attributes->mode & PERMISSION_BITS);
    node->number = attributes->qid.number;
    node->links = (uint32_t)attributes->links;
    node->size = min_of(attributes->size, MAX_FILE_SIZE);
    node->blocks = attributes->blocks;
    node->accessed = timespec_of(attributes->accessed);
    node->modified = timespec_of(attributes->modified);
    node->changed = timespec_of(attributes->changed);
}

static bool is_from_before_wake(const struct node *node)
{
    return grant_node_of(node)->wakes != grant_of(node)->wakes;
}

static bool has_type(const struct node *node, const struct ninep_attributes *attributes)
{
    return (node->mode & S_IFMT) == (attributes->mode & S_IFMT);
}

static void renumber(struct node *node, uint64_t number)
{
    node_unindex(node);
    struct node *other = node_find(node->device, number);
    if (other)
        node_unindex(other);
    node->number = number;
    grant_node_of(node)->wakes = grant_of(node)->wakes;
    node_index(node);
}

bool grant_recognises(struct entry *entry, const struct ninep_attributes *attributes)
{
    struct node *node = entry->node;

    if (entry->mounted)
        return true;
    if (is_from_before_wake(node) && has_type(node, attributes))
        renumber(node, attributes->qid.number);
    return !is_from_before_wake(node) && node->number == attributes->qid.number;
}

static struct node *node_for(struct grant *grant, const struct ninep_attributes *attributes)
{
    struct node *node = node_find(grant->device, attributes->qid.number);

    if (node && has_type(node, attributes) && !is_from_before_wake(node))
        return node_hold(node);
    if (node)
        node_unindex(node);

    node = grant_node_new(grant, attributes->mode, attributes->qid.number);
    node_index(node);
    return node;
}

static void drop_fid(struct entry *entry)
{
    ninep_forget(session_of(entry->node), entry->grant.fid);
    entry->grant.fid = 0;
    list_remove(&recent, &entry->link);
    recent_count--;
    entry_drop(entry);
}

void grant_drop_fids_within(struct entry *entry)
{
    if (!entry_is_folder(entry))
        return;
    list_for_each (other, &recent, struct entry, link) {
        if (entry_is_within(other, entry))
            drop_fid(other);
    }
}

static void trim_folder_fids(size_t most)
{
    while (recent_count > most)
        drop_fid(LIST_ITEM(recent.first, struct entry, link));
}

void grant_drop_folder_fids(void)
{
    trim_folder_fids(0);
}

static void keep_fid(struct entry *entry, uint32_t fid)
{
    if (entry->grant.fid)
        drop_fid(entry);
    entry->grant.fid = fid;
    entry->grant.checked = time_monotonic();
    list_append(&recent, &entry_hold(entry)->link);
    recent_count++;
}

void grant_retire(struct entry *folder, const char *name)
{
    struct entry *entry = entry_find(folder, name);
    if (!entry)
        return;

    AUTO_ENTRY struct entry *held = entry_hold(entry);
    entry_delete(held);
    grant_drop_fids_within(held);
}

struct entry *grant_entry(struct entry *folder, const char *name,
                          const struct ninep_attributes *attributes)
{
    struct entry *entry = entry_find(folder, name);

    if (entry)
        grant_recognises(entry, attributes);
    struct node *node = node_for(grant_of(folder->node), attributes);
    grant_update(node, attributes);
    if (entry && entry->node == node) {
        node_drop(node);
        return entry_hold(entry);
    }
    grant_retire(folder, name);
    entry = entry_new(folder, name, node);
    entry_index(entry);
    return entry;
}

void grant_ask_attributes(struct ninep *session, uint32_t fid)
{
    ninep_ask(session, NINEP_TGETATTR, "48", fid, (uint64_t)NINEP_GETATTR_BASIC);
}

/* Acts on what the host has said of `name`: `error`, or else its attributes. */
static void learn(struct entry *folder, const char *name, int error,
                  const struct ninep_attributes *attributes, struct entry **found)
{
    if (error == -ENOENT)
        grant_retire(folder, name);
    /* The host has replaced a folder on the way, so the next try starts from the top. */
    for (struct entry *above = folder; error == -ESTALE && !above->mounted; above = above->parent) {
        if (above->grant.fid)
            drop_fid(above);
    }
    if (!error)
        *found = grant_entry(folder, name, attributes);
}

static void let_go(struct ninep *session, uint32_t fid, int walk_error)
{
    if (walk_error)
        ninep_free_fid(session, fid);
    else
        ninep_forget(session, fid);
}

static int ask_host(struct entry *folder, uint32_t folder_fid, const char *name,
                    struct entry **found)
{
    struct ninep *session = session_of(folder->node);
    struct ninep_attributes attributes;
    uint32_t fid = ninep_new_fid(session);

    ninep_ask(session, NINEP_TWALK, "442s", folder_fid, fid, 1, name);
    grant_ask_attributes(session, fid);
    int walk_error = ninep_reply(session, NULL, 0);
    int error = ninep_reply_after(session, walk_error, &attributes, sizeof attributes);
    learn(folder, name, error, &attributes, found);
    if (!error && entry_is_folder(*found))
        keep_fid(*found, fid);
    else
        let_go(session, fid, walk_error);
    return error;
}

static uint32_t fid_of(const struct entry *folder)
{
    return folder->mounted ? NINEP_ROOT_FID : folder->grant.fid;
}

int grant_folder_fid(struct entry *folder, uint32_t *fid)
{
    while (!fid_of(folder)) {
        struct entry *highest = folder;
        while (!fid_of(highest->parent))
            highest = highest->parent;
        if (highest->deleted)
            return -ENOENT;

        AUTO_ENTRY struct entry *found = NULL;
        int error = ask_host(highest->parent, fid_of(highest->parent), highest->name, &found);
        if (error)
            return error;
    }
    if (!folder->mounted) {
        list_remove(&recent, &folder->link);
        list_append(&recent, &folder->link);
    }
    *fid = fid_of(folder);
    return 0;
}

int grant_lookup(struct entry *folder, const char *name, bool passing, struct entry **found)
{
    trim_folder_fids(MAX_FOLDER_FIDS);

    struct entry *entry = entry_find(folder, name);
    if (entry && passing && entry->grant.fid && grant_trusts(entry->grant.checked)) {
        *found = entry_hold(entry);
        return 0;
    }
    uint32_t fid;
    int error = grant_folder_fid(folder, &fid);
    return error ? error : ask_host(folder, fid, name, found);
}

/* The host judges only regular files and folders, so an attempt on another leaves no mark. */
int grant_lookup_and_open(struct entry *folder, const char *name, int flags, struct entry **found,
                          struct file **opened)
{
    struct ninep *session = session_of(folder->node);
    struct ninep_attributes attributes;
    uint32_t folder_fid;

    trim_folder_fids(MAX_FOLDER_FIDS);
    int error = grant_folder_fid(folder, &folder_fid);
    if (error)
        return error;
    AUTO(grant_early_release) struct early_read read;
    grant_early_prepare(&read, flags);
    uint32_t fid = ninep_new_fid(session);
    ninep_ask(session, NINEP_TWALK, "442s", folder_fid, fid, 1, name);
    ninep_ask(session, NINEP_TLOPEN, "44", fid, grant_open_flags(flags));
    grant_ask_attributes(session, fid);
    grant_early_ask(&read, session, fid);
    int walk_error = ninep_reply(session, NULL, 0);
    int open_error = ninep_reply(session, NULL, 0);
    error = ninep_reply_after(session, walk_error, &attributes, sizeof attributes);
    grant_early_take(&read, session);
    learn(folder, name, error, &attributes, found);
    if (error || open_error) {
        let_go(session, fid, walk_error);
        return error ?: S_ISREG((*found)->node->mode) || entry_is_folder(*found) ? open_error : 0;
    }

    struct handle *handle = handle_new(flags);
    handle_attach(handle, *found);
    grant_note_open(handle, fid, flags);
    grant_early_keep(&read, handle);
    *opened = &handle->file;
    return 0;
}

int grant_ask_walk(struct entry *entry, uint32_t *fid)
{
    struct ninep *session = session_of(entry->node);
    bool is_folder = entry_is_folder(entry);
    uint32_t start;
    int error =
        entry->deleted ? -ENOENT : grant_folder_fid(is_folder ? entry : entry->parent, &start);
    if (error)
        return error;

    *fid = ninep_new_fid(session);
    if (is_folder)
        ninep_ask(session, NINEP_TWALK, "442", start, *fid, 0);
    else
        ninep_ask(session, NINEP_TWALK, "442s", start, *fid, 1, entry->name);
    return 0;
}
