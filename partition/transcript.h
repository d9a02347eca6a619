/*
 * A detached partition's stored output: the folder ID.output in the run folder. It holds files
 * numbered from 0, of which the latest two are kept. Each is `version[4]` and then chunks:
 * `stream[4] length[4] time[8]` and that many bytes.
 */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#define TRANSCRIPT_VERSION 1
#define TRANSCRIPT_MIN_LIMIT (16 * KIB)

/* The values are the descriptors'. */
enum transcript_stream {
    TRANSCRIPT_STDOUT = 1,
    TRANSCRIPT_STDERR = 2
};

struct transcript {
    int folder;
    int file;
    uint64_t number;      /* of `file`; a reader's next one, while it has none */
    uint64_t size;        /* a writer's: of `file` */
    uint64_t limit;       /* a writer's: for both files together */
    struct buffer unread; /* a reader's: the start of a chunk */
};

#define TRANSCRIPT_EMPTY ((struct transcript){.folder = -1, .file = -1})
#define AUTO_TRANSCRIPT AUTO(transcript_release)
void transcript_release(struct transcript *transcript);

MUST_CHECK bool transcript_create(struct transcript *transcript, int run_folder, const char *id,
                                  uint64_t limit, struct error *error);
MUST_CHECK bool transcript_add(struct transcript *transcript, enum transcript_stream stream,
                               struct span bytes, struct error *error);

struct transcript_chunk {
    enum transcript_stream stream;
    uint64_t time;
    struct span bytes;
};

/* Embedded in its owner. */
struct transcript_visitor {
    bool (*chunk)(struct transcript_visitor *visitor, const struct transcript_chunk *chunk,
                  struct error *error);
    bool missed; /* set where output was dropped before it could be read */
};

/* The system_code is ENOENT if the partition has none. */
MUST_CHECK bool transcript_open(struct transcript *transcript, int run_folder, const char *id,
                                struct error *error);
/* Visits the whole chunks that have been stored since the last call, oldest first. */
MUST_CHECK bool transcript_read(struct transcript *transcript, struct transcript_visitor *visitor,
                                struct error *error);

/* It is no error if there is none. */
MUST_CHECK bool transcript_remove(int run_folder, const char *id, struct error *error);
