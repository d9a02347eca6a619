/* A 9P client. Paths are relative to the mount, and a status is 0 or the host's errno. */
#pragma once

#include <errno.h>

#include "guest/abi/ninep.h"
#include "tests/broker/stage.h"

#define ROOT_FID 0
#define BROKER_ENDED (-1)

#define assert_done(call) assert_int_equal((call), 0)

/* The fields of the latest reply. */
extern struct reader reply;

/* In `layout`, 1, 2 and 4 take an unsigned, 8 a uint64_t, s a string and d a span to write. */
void put_message(struct buffer *out, unsigned type, unsigned tag, const char *layout, ...);
int receive_reply(int mount, unsigned type, unsigned tag);
int ask(int mount, unsigned type, const char *layout, ...);

/* Asks for the folder on a fresh connection, agrees on the version and attaches ROOT_FID. */
int mount_on(int mount, const char *guest_path);
int mount_folder(const char *guest_path);
/* Grants the work folder as /w, starts the stage and mounts it. */
int mount_work(const char *mode);

int try_walk(int mount, const char *path, uint32_t *fid);
uint32_t walk(int mount, const char *path);
int open_fid(int mount, uint32_t fid, unsigned flags);
int try_open(int mount, const char *path, unsigned flags);
uint32_t open_path(int mount, const char *path, unsigned flags);
int try_create(int mount, const char *path, unsigned flags, unsigned mode, uint32_t *fid);
uint32_t create(int mount, const char *path);
int clunk(int mount, uint32_t fid);

int write_text(int mount, uint32_t fid, uint64_t offset, const char *text);
void assert_reads(int mount, uint32_t fid, uint64_t offset, const char *text);

int make_folder(int mount, const char *path);
int make_symlink(int mount, const char *path, const char *target);
int make_link(int mount, const char *from, const char *to);
int move(int mount, const char *from, const char *to);
int delete_path(int mount, const char *path, unsigned flags);

/* Sets whichever of the mode, the owner and group, the size and the times `valid` names. */
int set_attribute(int mount, uint32_t fid, unsigned valid, uint64_t value);

struct attributes {
    uint64_t qid_path;
    uint32_t mode;
    uint32_t owner;
    uint64_t links;
    uint64_t size;
};
struct attributes get_attributes(int mount, uint32_t fid);
