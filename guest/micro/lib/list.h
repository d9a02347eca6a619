/* A doubly linked list whose links are embedded in its items. Zeroed, it is empty. */
#pragma once

#include "guest/micro/lib/base.h"

struct link {
    struct link *next;
    struct link *previous;
};

struct list {
    struct link *first;
    struct link *last;
};

static inline void *list_item(struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The item that holds `link`, or NULL if that is NULL. */
#define LIST_ITEM(link, type, member) ((type *)list_item(link, offsetof(type, member)))

/* The body may remove `item`, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` make a declaration */
#define list_for_each(item, list, type, member)                                        \
    for (type *item = LIST_ITEM((list)->first, type, member), *item##_next;            \
         (item) && (item##_next = LIST_ITEM((item)->member.next, type, member), true); \
         (item) = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool list_is_empty(const struct list *list)
{
    return !list->first;
}

/* A NULL `before` means at the end. */
static inline void list_insert(struct list *list, struct link *link, struct link *before)
{
    link->next = before;
    link->previous = before ? before->previous : list->last;
    *(link->previous ? &link->previous->next : &list->first) = link;
    *(before ? &before->previous : &list->last) = link;
}

static inline void list_append(struct list *list, struct link *link)
{
    list_insert(list, link, NULL);
}

static inline void list_remove(struct list *list, struct link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
}

/* For a link that is either in this list or in none. */
static inline bool list_holds(const struct list *list, const struct link *link)
{
    return link->previous || list->first == link;
}
