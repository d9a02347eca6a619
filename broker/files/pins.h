/*
 * The roots of trust, which no grant reaches. Each is known by its device and inode, which catches
 * its other names, and by its folder and name, which catches a replacement. So is every folder and
 * symbolic link on the way to it, because moving one of those would replace it too.
 */
#pragma once

#include "broker/broker.h"
#include "broker/files/identity.h"

/* Each includes the one before. The last two pass down to all that a folder holds. */
enum protection {
    PROTECTION_NONE,
    PROTECTION_PINNED, /* on the way to a root: keeps its name and its mode */
    PROTECTION_READ_ONLY,
    PROTECTION_SEALED,
};

static inline enum protection protection_max(enum protection a, enum protection b)
{
    return a > b ? a : b;
}

/* Starts as {0}. */
struct pins {
    struct pin *items;
    size_t count;
};

void pins_release(struct pins *pins);

MUST_CHECK bool pins_add_root(struct pins *pins, const struct trust_root *root,
                              struct error *error);

/* Drops each pin that an earlier one repeats, for whoever adds the same roots again. */
void pins_compact(struct pins *pins);

/* Fails if the folder is, or lies in, a root that it would expose. */
MUST_CHECK bool pins_check_grant(const struct pins *pins, const struct granted_folder *folder,
                                 struct error *error);

/* Of an object, and of a name in a folder, whether or not anything has that name. */
enum protection pins_protect_object(const struct pins *pins, struct identity object);
enum protection pins_protect_name(const struct pins *pins, struct identity folder,
                                  struct span name);

/* True if some root, or a name on the way to one, is in this folder. */
bool pins_lie_in(const struct pins *pins, struct identity folder);

/* Two kinds of root are known by what they are. procfs holds the supervisor's own memory. */
bool is_procfs(int fd);
/* The evidence of some other run. */
bool is_evidence_folder(int folder);
