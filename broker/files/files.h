/* CHANNEL_FILES: the `filesystem` capability, served as 9P2000.L. */
#pragma once

#include "broker/broker.h"
#include "broker/connection.h"
#include "support/clock.h"

/* Limits for a whole partition. */
#define FILES_MAX_FIDS 16384
#define FILES_MAX_PATH_BYTES (2 * MIB) /* of all fids together */
#define FILES_MAX_OPEN 4096            /* fewer if the limit on descriptors is low */
#define FILES_SPARE_MOUNTS 8           /* connections beyond one for each granted folder */
#define FILES_MAX_LOCK_EDGES 8192      /* different offsets at which locked ranges begin or end */
/* A larger folder is not renamed: the guest gets EXDEV, as between filesystems, and copies it. */
#define FILES_MAX_RENAME_ENTRIES 50000
#define FILES_MAX_RENAME_DEPTH 64
#define FILES_MAX_RENAME_TIME (3 * SECOND)

struct files;

struct files *files_open(struct broker *broker, const struct broker_options *options,
                         struct error *error);

/*
 * During the run: keeps the options' roots out of reach from now on, and checks the last of their
 * folders if the service does not have it yet. Then, once it has its capability, files_add_folder.
 */
MUST_CHECK bool files_guard(struct broker *broker, const struct broker_options *options,
                            struct error *error);
MUST_CHECK bool files_add_folder(struct files *files, const struct granted_folder *granted,
                                 struct error *error);

/* Closes the descriptor of `granted`, which has ended and was the folder added as `index`. */
void files_displace(struct files *files, size_t index, struct granted_folder *granted);

/* Whether a guest has this host file open for writing. `files` may be NULL. */
bool files_are_writing(const struct files *files, const char *host_path);

/* After the last connection has closed. */
void files_release(struct files **files);

int files_accept(struct connection *connection, struct span body);
bool files_is_mount(const struct connection *connection);
