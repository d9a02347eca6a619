/* What can be done to the names and attributes in a granted folder. */
#include "guest/micro/fs/grant.h"

#include "guest/micro/memory/heap.h"

#define MAX_LISTING (32 * KIB)
#define MIN_LISTING 512
#define NO_GROUP 0

struct list all_grants;

struct node *grant_node_new(struct grant *grant, mode_t mode, uint64_t number)
{
    struct grant_node *granted = heap_new(sizeof *granted);

    granted->grant = grant;
    granted->wakes = grant->wakes;
    grant->node_count++;
    node_init(&granted->node, &grant_operations, mode, grant->device, number);
    return &granted->node;
}

struct node *grant_root_new(const char *guest_path, bool writable)
{
    static uint32_t count;
    struct grant *grant = heap_new(sizeof *grant);

    grant->session.folder = heap_string(guest_path, strlen(guest_path));
    grant->device = DEVICE_GRANTS + count++;
    grant->writable = writable;

    list_append(&all_grants, &grant->link);
    return grant_node_new(grant, S_IFDIR | ACCESSPERMS, 1);
}

void grant_end(struct grant *grant)
{
    list_remove(&all_grants, &grant->link);
    ninep_close(&grant->session);
    grant_drop_fids_within(grant->root);
    grant_cache_reclaim_from(grant);
    grant->root = NULL;
}

void grants_flush(void)
{
    list_for_each (grant, &all_grants, struct grant, link)
        ninep_flush(&grant->session);
}

void grants_wake(void)
{
    grant_drop_folder_fids();
    grant_cache_drop();
    list_for_each (grant, &all_grants, struct grant, link) {
        ninep_start_again(&grant->session);
        grant->wakes++;
    }
    grant_reopen_all();
}

int grant_describe(struct grant *grant, struct statfs *status)
{
    struct {
        uint32_t type;
        uint32_t block_size;
        uint64_t blocks;
        uint64_t free_blocks;
        uint64_t available_blocks;
        uint64_t files;
        uint64_t free_files;
    } reply;

    ninep_ask(&grant->session, NINEP_TSTATFS, "4", NINEP_ROOT_FID);
    int error = ninep_reply(&grant->session, &reply, sizeof reply);
    if (error)
        return error;
    status->f_bsize = status->f_frsize = reply.block_size;
    status->f_blocks = reply.blocks;
    status->f_bfree = reply.free_blocks;
    status->f_bavail = reply.available_blocks;
    status->f_files = reply.files;
    status->f_ffree = reply.free_files;
    return 0;
}

/* Whether all of them went in. */
static bool add_listed(struct listing *listing, const uint8_t *bytes, size_t length)
{
    struct {
        struct ninep_qid qid;
        uint64_t next;
        uint8_t type;
        uint16_t name_length;
    } __attribute__((packed)) record;
    struct io io = io_of_kernel((void *)bytes, length);
    char name[NAME_MAX + 1];

    while (io_get(&io, &record, sizeof record) == sizeof record && record.name_length <= NAME_MAX &&
           io_get(&io, name, record.name_length) == record.name_length) {
        name[record.name_length] = '\0';
        if (!listing_add(listing, name, record.qid.number, record.type, record.next))
            return false;
    }
    return true;
}

static int grant_list(struct listing *listing)
{
    struct handle *handle = listing->handle;
    struct ninep *session = session_of(handle->node);
    /*
     * Only what will fit as dirents, which are larger: not every host folder can go back exactly.
     */
    size_t wanted = min_of(max_of(listing->io.left / 8 * 7, MIN_LISTING), MAX_LISTING);
    uint32_t length;

    if (handle->grant.lost)
        return handle->grant.lost;
    /* The call that follows a listing's last names is only there to be told so. */
    bool has_ended = handle->grant.listed_to && handle->grant.listed_to == handle->file.position;
    handle->grant.listed_to = 0;
    if (has_ended)
        return 0;
    wanted = min_of(wanted, session->max_payload);
    ninep_ask(session, NINEP_TREADDIR, "484", handle->grant.fid, handle->file.position,
              (unsigned)wanted);
    int error = ninep_reply(session, &length, sizeof length);
    if (error || length == 0 || length > wanted)
        return error || length == 0 ? error : -EIO;

    AUTO_FREE uint8_t *bytes = heap_new(length);
    error = ninep_reply_more(session, bytes, length);
    if (!error && add_listed(listing, bytes, length) && wanted - length >= NINEP_LISTING_SLACK)
        handle->grant.listed_to = handle->file.position;
    return error;
}

/* The fid of a folder whose names are about to change, and with them the attributes of nodes. */
static int fid_for_change(struct entry *folder, uint32_t *fid)
{
    int error = grant_folder_fid(folder, fid);

    grant_of(folder->node)->names_changed = time_monotonic();
    return error;
}

static int create_file(struct entry *folder, uint32_t folder_fid, const char *name, mode_t mode,
                       struct handle *handle, struct entry **made)
{
    struct ninep *session = session_of(folder->node);
    struct ninep_attributes attributes;
    uint32_t fid = ninep_new_fid(session);
    int flags = handle ? handle->file.flags : O_WRONLY | O_EXCL;

    ninep_ask(session, NINEP_TWALK, "442", folder_fid, fid, 0);
    ninep_ask(session, NINEP_TLCREATE, "4s444", fid, name, grant_open_flags(flags), mode, NO_GROUP);
    grant_ask_attributes(session, fid);
    int error = ninep_reply(session, NULL, 0);
    error = ninep_reply_after(session, error, NULL, 0);
    error = ninep_reply_after(session, error, &attributes, sizeof attributes);
    if (error || !handle)
        ninep_forget(session, fid);
    else
        grant_note_open(handle, fid, flags | O_CREAT);
    if (!error)
        *made = grant_entry(folder, name, &attributes);
    return error;
}

static int grant_create(struct entry *folder, const char *name, const struct creation *creation,
                        struct handle *handle, struct entry **made)
{
    struct ninep *session = session_of(folder->node);
    mode_t permissions = creation->mode & PERMISSION_BITS;
    uint32_t fid;
    int error = fid_for_change(folder, &fid);
    if (error)
        return error;

    if (S_ISREG(creation->mode))
        return create_file(folder, fid, name, permissions, handle, made);
    if (S_ISDIR(creation->mode))
        ninep_ask(session, NINEP_TMKDIR, "4s44", fid, name, permissions, NO_GROUP);
    else if (S_ISLNK(creation->mode))
        ninep_ask(session, NINEP_TSYMLINK, "4ss4", fid, name, creation->target, NO_GROUP);
    else
        ninep_ask(session, NINEP_TMKNOD, "4s4444", fid, name, creation->mode,
                  device_major(creation->special_device), device_minor(creation->special_device),
                  NO_GROUP);
    error = ninep_reply(session, NULL, 0);
    return error ? error : grant_lookup(folder, name, false, made);
}

static int grant_link(struct entry *folder, const char *name, struct entry *source)
{
    struct ninep *session = session_of(folder->node);
    uint32_t folder_fid;
    uint32_t fid;
    int error = fid_for_change(folder, &folder_fid);

    if (!error)
        error = grant_ask_walk(source, &fid);
    if (error)
        return error;
    ninep_ask(session, NINEP_TLINK, "44s", folder_fid, fid, name);
    ninep_forget(session, fid);
    return ninep_reply_after(session, ninep_reply(session, NULL, 0), NULL, 0);
}

static void note_removed(struct entry *entry)
{
    grant_retire(entry->parent, entry->name);
    if (entry_is_folder(entry) || entry->node->links <= 1) {
        entry->node->links = 0;
        /* The host may give its number to a new file, once nobody has it open. */
        node_unindex(entry->node);
        grant_cache_reclaim_file(grant_node_of(entry->node));
    }
}

static int grant_remove(struct entry *entry)
{
    struct ninep *session = session_of(entry->node);
    uint32_t fid;
    int error = fid_for_change(entry->parent, &fid);
    if (error)
        return error;

    ninep_ask(session, NINEP_TUNLINKAT, "4s4", fid, entry->name,
              entry_is_folder(entry) ? NINEP_REMOVE_FOLDER : 0);
    error = ninep_reply(session, NULL, 0);
    if (!error)
        note_removed(entry);
    return error;
}

static int grant_rename(struct entry *entry, struct entry *folder, const char *name,
                        struct entry *other, bool exchange)
{
    struct ninep *session = session_of(entry->node);
    uint32_t from;
    uint32_t to;
    int error = exchange ? -EINVAL : fid_for_change(entry->parent, &from);

    if (!error)
        error = fid_for_change(folder, &to);
    if (error)
        return error;
    ninep_ask(session, NINEP_TRENAMEAT, "4s4s", from, entry->name, to, name);
    error = ninep_reply(session, NULL, 0);
    if (error)
        return error;
    if (other)
        note_removed(other);
    entry_move(entry, folder, name);
    return 0;
}

static long grant_read_link(struct entry *entry, char *target)
{
    struct ninep *session = session_of(entry->node);
    uint16_t length;
    uint32_t fid;
    int error = grant_ask_walk(entry, &fid);
    if (error)
        return error;

    ninep_ask(session, NINEP_TREADLINK, "4", fid);
    ninep_forget(session, fid);
    error = ninep_reply_after(session, ninep_reply(session, NULL, 0), &length, sizeof length);
    if (!error)
        error = length < PATH_MAX ? ninep_reply_more(session, target, length) : -ENAMETOOLONG;
    return error ? error : (long)strnlen(target, length);
}

static uint32_t time_bits(struct timespec time, uint32_t changed, uint32_t given)
{
    if (time.tv_nsec == UTIME_OMIT)
        return 0;
    return time.tv_nsec == UTIME_NOW ? changed : changed | given;
}

static void ask_change(struct ninep *session, uint32_t fid, const struct change *change)
{
    uint32_t valid = (change->parts & CHANGE_MODE ? NINEP_SETATTR_MODE : 0) |
                     (change->parts & CHANGE_OWNER ? NINEP_SETATTR_UID : 0) |
                     (change->parts & CHANGE_GROUP ? NINEP_SETATTR_GID : 0) |
                     (change->parts & CHANGE_SIZE ? NINEP_SETATTR_SIZE : 0);

    if (change->parts & CHANGE_TIMES)
        valid |= time_bits(change->accessed, NINEP_SETATTR_ATIME, NINEP_SETATTR_ATIME_GIVEN) |
                 time_bits(change->modified, NINEP_SETATTR_MTIME, NINEP_SETATTR_MTIME_GIVEN);
    ninep_ask(session, NINEP_TSETATTR, "4444488888", fid, valid, change->mode, change->owner,
              change->group, change->size, change->accessed.tv_sec,
              (uint64_t)change->accessed.tv_nsec % SECOND, change->modified.tv_sec,
              (uint64_t)change->modified.tv_nsec % SECOND);
}

/* With no `change`, it only fetches the attributes. */
static int grant_change(struct entry *entry, struct handle *handle, const struct change *change)
{
    struct ninep *session = session_of(entry->node);
    struct ninep_attributes attributes;
    bool is_open = handle && handle->grant.fid;
    uint32_t fid = is_open ? handle->grant.fid : 0;
    if (handle && handle->grant.lost)
        return handle->grant.lost;
    int error = is_open ? 0 : grant_ask_walk(entry, &fid);
    if (error)
        return error;

    if (change)
        ask_change(session, fid, change);
    grant_ask_attributes(session, fid);
    if (!is_open) {
        ninep_forget(session, fid);
        error = ninep_reply(session, NULL, 0);
    }
    if (change)
        error = ninep_reply_after(session, error, NULL, 0);
    error = ninep_reply_after(session, error, &attributes, sizeof attributes);
    if (error)
        return error;
    if (!grant_recognises(entry, &attributes))
        return change ? 0 : -ESTALE;
    grant_update(entry->node, &attributes);
    return 0;
}

static int grant_refresh(struct entry *entry, struct handle *handle)
{
    const struct grant_node *file = grant_node_of(entry->node);

    if (handle && handle->grant.fid && grant_trusts(file->checked) && !file->written &&
        file->checked > file->grant->names_changed)
        return 0;
    int error = grant_change(entry, handle, NULL);
    /* What has lost its name keeps the attributes that it last had. */
    return error == -ENOENT || error == -ESTALE ? 0 : error;
}

static void grant_release(struct node *node)
{
    struct grant *grant = grant_of(node);

    pages_free(&grant_node_of(node)->clean);
    pages_free(&grant_node_of(node)->shared);
    heap_free(grant_node_of(node));
    if (--grant->node_count == 0) {
        heap_free(grant->session.folder);
        heap_free(grant);
    }
}

const struct node_operations grant_operations = {
    .lookup = grant_lookup,
    .lookup_and_open = grant_lookup_and_open,
    .list = grant_list,
    .create = grant_create,
    .link = grant_link,
    .remove = grant_remove,
    .rename = grant_rename,
    .read_link = grant_read_link,
    .refresh = grant_refresh,
    .change = grant_change,
    .open = grant_open,
    .close = grant_close,
    .read = grant_read,
    .write = grant_write,
    .get_pages = grant_get_pages,
    .write_back = grant_write_back,
    .sync = grant_sync,
    .release = grant_release,
};
