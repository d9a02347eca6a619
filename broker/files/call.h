/*
 * One 9P request while it is being answered, and the handlers that dispatch.c lists.
 *
 * A handler takes all of its fields, checks reader_done, then acts and appends its reply's fields.
 * It returns 0, an errno for the guest, or one of the three below.
 */
#pragma once

#include "broker/files/fid.h"

#define CALL_MALFORMED (-1)  /* ends the partition */
#define CALL_UNFINISHED (-2) /* the handler is called again, with the same request, next turn */
#define CALL_HELD (-3)       /* likewise, once its wait for an approval is over */

struct call {
    struct connection *connection;
    struct files *files;
    struct mount *mount;
    const char *name;   /* the `operation` of its receipts */
    enum action action; /* what it mainly needs */
    struct fid *fid;    /* its first field, if that is a fid which must exist */
    struct reader fields;
    struct buffer *reply;
};

static inline struct span call_take_string(struct call *call)
{
    return reader_take(&call->fields, reader_u16(&call->fields));
}

static inline void call_put_string(struct call *call, struct span string)
{
    buffer_put_u16(call->reply, (uint16_t)string.length);
    buffer_put(call->reply, string);
}

/*
 * What to ask the gate for a file action on `path`. In persistent state that is state.read or
 * state.write on the whole, so that no file's name reaches the log.
 */
struct request call_request(const struct call *call, enum action action, struct span path);

/* Tells the keeper of persistent state, if that is what this folder is. */
void call_note_change(const struct call *call);

/* judge, with a status that a handler can return. */
MUST_CHECK int call_judge(struct call *call, struct operation *operation, uint64_t *seq);

/* The most that one read or write may carry. */
static inline uint32_t call_io_unit(const struct call *call)
{
    return call->mount->msize - NINEP_IO_HEADER_SIZE;
}

/* lookup.c */
int serve_attach(struct call *call);
int serve_walk(struct call *call);
int serve_readlink(struct call *call);
int serve_statfs(struct call *call);

/* attributes.c */
int serve_getattr(struct call *call);
int serve_setattr(struct call *call);

/* open.c */
int serve_open(struct call *call);
int serve_create(struct call *call);
int serve_clunk(struct call *call);

/* transfer.c */
int serve_read(struct call *call);
int serve_read_early(struct call *call);
int serve_write(struct call *call);
int serve_readdir(struct call *call);
int serve_fsync(struct call *call);

/* lock.c */
int serve_lock(struct call *call);
int serve_getlock(struct call *call);

/* names.c */
int serve_mkdir(struct call *call);
int serve_symlink(struct call *call);
int serve_link(struct call *call);
int serve_unlinkat(struct call *call);
int serve_remove(struct call *call);

/* rename.c */
int serve_rename(struct call *call);
int serve_renameat(struct call *call);
