/*
 * All that a registry's logs say, checked against what this host saw there before.
 *
 * Every entry is read. A proof could show that a release is in a log, but only the whole log shows
 * that its revocation, or a later version, is not.
 */
#pragma once

#include "attest/checkpoint.h"
#include "supply/registry/notes.h"
#include "supply/registry/source.h"

#define CATALOG_MAX_ENTRIES 100000
#define REASON_MAX_LENGTH 300

/* Its key has signed all of it. Whether that key is worth anything is for the reader to decide. */
struct release {
    struct digest id;
    uint64_t index; /* in its log */
    bool is_stock;  /* from rvforge's log: it has only the container's digest and size */
    char *name;     /* PUBLISHER/NAME */
    char *version;
    struct public_key key;
    struct blob container;
    struct blob base;       /* of size 0 if there is none */
    struct blob custody;    /* the chain, up to the link of the submit */
    char *revoked;          /* why, or NULL */
    bool is_revoked_by_key; /* and not merely by the word of rvforge's unsigned log */
};

/* An entry that is signed and in its place, but says what this rvm cannot read. */
struct unread {
    struct public_key key;
    char *why;
};

/* A log's entries, as far as they have been read. */
struct log_reading {
    struct merkle tree;
    struct checkpoint seen; /* the head when this host last looked */
    struct checkpoint then; /* what today's entries give at that size */
};

/* Starts as {0}. While it is open, others on this host who would read that registry wait. */
struct catalog {
    const struct source *source;
    struct note memory;
    uint64_t deadline; /* by clock_monotonic, for a URL */
    char *origin;      /* of rvm's log, or NULL if the registry has none */
    struct log_reading own;
    struct log_reading stock;
    struct release *releases; /* rvforge's, then rvm's, each in their log's order */
    size_t count;
    struct unread *unread;
    size_t unread_count;
};

#define AUTO_CATALOG AUTO(catalog_release)
void catalog_release(struct catalog *catalog);

/* Borrows `source`. A folder with no log is empty. Remembers the heads, if all is well. */
MUST_CHECK bool catalog_read(struct catalog *catalog, const struct source *source,
                             struct error *error);

/* Remembers them again, after entries were added. */
MUST_CHECK bool catalog_remember(struct catalog *catalog, struct error *error);

/* That all of this key's entries could be read. One that could not may be a revocation. */
MUST_CHECK bool catalog_check_key(const struct catalog *catalog, const struct public_key *key,
                                  struct error *error);

/* The rest is for the readers of the two logs. */

/* source_read, while there is time. */
MUST_CHECK bool catalog_fetch(const struct catalog *catalog, const char *name, size_t limit,
                              struct buffer *out, struct error *error);

MUST_CHECK bool log_reading_add(struct log_reading *log, struct span entry, struct error *error);

/* Adds a copy of `release` under that name. */
MUST_CHECK bool catalog_add(struct catalog *catalog, const struct release *release,
                            const char *name, const char *version, struct error *error);

void catalog_add_unread(struct catalog *catalog, const struct public_key *key, const char *why);

void release_mark_revoked(struct release *release, const char *reason);
