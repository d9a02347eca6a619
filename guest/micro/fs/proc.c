/* The nodes of /proc. Each is made for one lookup, and names its subject by id. */
#include "guest/micro/fs/proc.h"

#include <dirent.h>

#include "guest/micro/fs/fd.h"
#include "guest/micro/fs/handle.h"
#include "guest/micro/memory/heap.h"

#define FIRST_TEXT_CAPACITY 512
#define MAX_TEXT (2 * MIB)
#define MAX_LINE 512
#define MAX_DIGITS 9
#define NONE (-1)
/* In a listing, number N has this position plus N, after all the named items. */
#define FIRST_NUMBER_POSITION 256

struct identity {
    const struct proc_item *item;
    int process; /* these three may be NONE */
    int task;
    int fd;
};

struct proc_node {
    struct node node;
    struct identity identity;
};

static const struct node_operations proc_operations;
static const struct node_operations proc_object_operations;

void text_add(struct text *text, const void *bytes, size_t length)
{
    size_t capacity = max_of(text->capacity, FIRST_TEXT_CAPACITY);

    length = min_of(length, MAX_TEXT - text->length);
    while (capacity < text->length + length)
        capacity *= 2;
    if (capacity != text->capacity)
        text->bytes = heap_resize(text->bytes, text->length, capacity);
    text->capacity = capacity;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
}

void text_print(struct text *text, const char *pattern, ...)
{
    char line[MAX_LINE];
    va_list arguments;

    va_start(arguments, pattern);
    text_add(text, line, format_list(line, sizeof line, pattern, arguments));
    va_end(arguments);
}

static const struct identity *identity_of(const struct node *node)
{
    return &CONTAINER_OF(node, struct proc_node, node)->identity;
}

/* False if it has gone. */
static bool find_subject(const struct identity *identity, struct subject *subject)
{
    *subject = (struct subject){.fd = identity->fd};
    if (identity->process == NONE)
        return true;
    subject->process = process_find(identity->process);
    if (!subject->process)
        return false;
    subject->task = identity->task == NONE
                        ? LIST_ITEM(subject->process->tasks.first, struct task, link)
                        : task_find(identity->task);
    return subject->task || identity->task == NONE;
}

static mode_t mode_of(const struct proc_item *item)
{
    if (item->items || item->numbered)
        return S_IFDIR | 0555;
    if (item->target || item->object)
        return S_IFLNK | ACCESSPERMS;
    return S_IFREG | (item->write ? 0644 : 0444);
}

static uint64_t number_of(const struct identity *identity)
{
    int ids[] = {identity->process, identity->task, identity->fd};
    return (uint32_t)table_hash((uintptr_t)identity->item, ids, sizeof ids) | 1;
}

static struct node *new_node(struct identity identity)
{
    struct proc_node *node = heap_new(sizeof *node);

    node->identity = identity;
    node_init(&node->node, identity.item->object ? &proc_object_operations : &proc_operations,
              mode_of(identity.item), DEVICE_PROC, number_of(&identity));
    return &node->node;
}

struct node *proc_root_new(const struct proc_item *root)
{
    return new_node((struct identity){root, NONE, NONE, NONE});
}

static int lower_of(int best, int id, int lowest)
{
    return id >= lowest && (best == NONE || id < best) ? id : best;
}

/* The first number from `lowest` on that the folder holds, or NONE. */
static int next_number(const struct proc_item *folder, const struct subject *subject, int lowest)
{
    int best = NONE;

    if (!folder->numbered || (folder->numbering != BY_PROCESS && !subject->process))
        return NONE;
    if (folder->numbering == BY_PROCESS) {
        list_for_each (process, &all_processes, struct process, link)
            best = lower_of(best, process->id, lowest);
    } else if (folder->numbering == BY_TASK) {
        list_for_each (task, &subject->process->tasks, struct task, link)
            best = lower_of(best, task->id, lowest);
    } else {
        const struct fd_table *table = subject->process->files;
        for (int fd = lowest; table && fd < table->capacity && best == NONE; fd++)
            best = fd_find(table, fd) ? fd : NONE;
    }
    return best;
}

static struct identity numbered_in(struct identity identity, int number)
{
    int *ids[] = {
        [BY_PROCESS] = &identity.process, [BY_TASK] = &identity.task, [BY_FD] = &identity.fd};

    *ids[identity.item->numbering] = number;
    identity.item = identity.item->numbered;
    return identity;
}

/* A task's folder is like its process's, but has no tasks within it, or it would have no end. */
static bool is_shown(const struct identity *folder, const struct proc_item *item)
{
    return folder->task == NONE || !item->numbered || item->numbering != BY_TASK;
}

static int parse_number(const char *name)
{
    int number = 0;

    if (strlen(name) > MAX_DIGITS || (name[0] == '0' && name[1]))
        return NONE;
    for (; *name; name++) {
        if (*name < '0' || *name > '9')
            return NONE;
        number = number * 10 + (*name - '0');
    }
    return number;
}

static int proc_lookup(struct entry *folder, const char *name, bool passing, struct entry **found)
{
    (void)passing;
    struct identity identity = *identity_of(folder->node);
    const struct proc_item *item = identity.item->items;
    struct subject subject;
    int number = parse_number(name);

    if (!find_subject(&identity, &subject))
        return -ENOENT;
    while (item && item->name && strcmp(item->name, name) != 0)
        item++;
    if (item && item->name && is_shown(&identity, item))
        identity.item = item;
    else if (number != NONE && next_number(identity.item, &subject, number) == number)
        identity = numbered_in(identity, number);
    else
        return -ENOENT;
    *found = entry_new(folder, name, new_node(identity));
    return 0;
}

static bool add_item(struct listing *listing, const char *name, struct identity identity,
                     uint64_t position)
{
    return position < listing->handle->file.position ||
           listing_add(listing, name, number_of(&identity), IFTODT(mode_of(identity.item)),
                       position + 1);
}

static int proc_list(struct listing *listing)
{
    const struct identity *folder = identity_of(listing->handle->node);
    struct identity identity = *folder;
    uint64_t position = FIRST_NAME_POSITION;
    struct subject subject;

    if (!find_subject(folder, &subject))
        return -ENOENT;
    if (!listing_add_dots(listing))
        return 0;
    for (identity.item = folder->item->items; identity.item && identity.item->name;
         identity.item++, position++) {
        if (is_shown(folder, identity.item) &&
            !add_item(listing, identity.item->name, identity, position))
            return 0;
    }
    position = max_of(listing->handle->file.position, FIRST_NUMBER_POSITION);
    for (int number = (int)min_of(position - FIRST_NUMBER_POSITION, INT32_MAX);
         (number = next_number(folder->item, &subject, number)) != NONE; number++) {
        char name[MAX_DIGITS + 2];
        format(name, sizeof name, "%d", number);
        if (!add_item(listing, name, numbered_in(*folder, number),
                      FIRST_NUMBER_POSITION + (uint64_t)number))
            break;
    }
    return 0;
}

static int proc_follow(struct entry *entry, struct entry **target)
{
    const struct identity *identity = identity_of(entry->node);
    struct subject subject;

    *target = find_subject(identity, &subject) ? identity->item->object(&subject) : NULL;
    return *target ? 0 : -ENOENT;
}

static long proc_describe_object(struct entry *entry, char *target)
{
    AUTO_ENTRY struct entry *object = NULL;
    int error = proc_follow(entry, &object);

    return error ? error : entry_describe(object, target);
}

static long proc_read_link(struct entry *entry, char *target)
{
    /* Such a target is a few short names, so the text never has to grow. */
    struct text text = {.bytes = target, .capacity = PATH_MAX};

    identity_of(entry->node)
        ->item->target(&text, &(struct subject){current->process, current, NONE});
    return (long)text.length;
}

static int proc_open(struct handle *handle)
{
    if (file_is_writable(&handle->file) && !identity_of(handle->node)->item->write)
        return -EACCES;
    handle->text = heap_new(sizeof *handle->text);
    return 0;
}

static void proc_close(struct handle *handle)
{
    if (handle->text)
        heap_free(handle->text->bytes);
    heap_free(handle->text);
}

/* The text is printed anew for each read from its start. */
static long proc_read(struct handle *handle, struct io *io, uint64_t position)
{
    const struct identity *identity = identity_of(handle->node);
    struct text *text = handle->text;
    struct subject subject;

    if (position == 0 || !text->bytes) {
        if (!find_subject(identity, &subject))
            return -ESRCH;
        text->length = 0;
        if (identity->item->print)
            identity->item->print(text, &subject);
        else
            text_print(text, "%s\n", identity->item->constant);
    }
    return position < text->length ? io_put(io, text->bytes + position, text->length - position)
                                   : 0;
}

static long proc_write(struct handle *handle, struct io *io, uint64_t *position)
{
    (void)position;
    const struct identity *identity = identity_of(handle->node);
    struct subject subject;

    return find_subject(identity, &subject) ? identity->item->write(io, &subject) : -ESRCH;
}

static void proc_release(struct node *node)
{
    heap_free(CONTAINER_OF(node, struct proc_node, node));
}

static const struct node_operations proc_operations = {
    .lookup = proc_lookup,
    .list = proc_list,
    .read_link = proc_read_link,
    .open = proc_open,
    .close = proc_close,
    .read = proc_read,
    .write = proc_write,
    .release = proc_release,
};

static const struct node_operations proc_object_operations = {
    .read_link = proc_describe_object,
    .follow = proc_follow,
    .release = proc_release,
};
