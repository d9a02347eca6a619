/*
 * 9P2000.L, which a CHANNEL_FILES connection becomes. Integers are little-endian; name[4] is a
 * field of four bytes, name[s] is length[2] and then the bytes, and a qid is type[1] version[4]
 * path[8]. Every message starts with size[4] type[1] tag[2], where size counts all of it.
 *
 * A reply's type is its request's plus one, or NINEP_RLERROR. Requests may be pipelined, and are
 * answered in order. The host follows no symbolic link: the guest reads it and walks again.
 */
#pragma once

#define NINEP_VERSION_STRING "9P2000.L"

#define NINEP_HEADER_SIZE 7
#define NINEP_QID_SIZE 13
/* What a read or a write may carry is the agreed msize less this. */
#define NINEP_IO_HEADER_SIZE 24
#define NINEP_MAX_PAYLOAD 131072
#define NINEP_MAX_MSIZE (NINEP_MAX_PAYLOAD + NINEP_IO_HEADER_SIZE)
#define NINEP_MIN_MSIZE 4096

#define NINEP_MAX_WALK 16   /* names in one walk */
#define NINEP_MAX_NAME 255  /* bytes in one name */
#define NINEP_MAX_PATH 4095 /* bytes in a file's whole guest path, or in a link's target */

/* A readdir whose reply leaves this much of its count unused has reached the folder's end. */
#define NINEP_LISTING_SLACK 512

#define NINEP_NO_TAG 0xffff
#define NINEP_NO_FID 0xffffffff

/* Each is given as: request -> reply. */
enum ninep_type {
    /* errno[4] */
    NINEP_RLERROR = 7,
    /* fid[4] -> type[4] bsize[4] blocks[8] bfree[8] bavail[8] files[8] ffree[8] fsid[8]
     * namelen[4] */
    NINEP_TSTATFS = 8,
    /* fid[4] flags[4] -> qid iounit[4] */
    NINEP_TLOPEN = 12,
    /* fid[4] name[s] flags[4] mode[4] gid[4] -> qid iounit[4]; the fid becomes the open file */
    NINEP_TLCREATE = 14,
    /* folder[4] name[s] target[s] gid[4] -> qid */
    NINEP_TSYMLINK = 16,
    /* always EPERM */
    NINEP_TMKNOD = 18,
    /* fid[4] folder[4] name[s] -> */
    NINEP_TRENAME = 20,
    /* fid[4] -> target[s] */
    NINEP_TREADLINK = 22,
    /* fid[4] mask[8] -> valid[8] qid mode[4] uid[4] gid[4] nlink[8] rdev[8] size[8] blksize[8]
     * blocks[8], seconds[8] nanoseconds[8] for each of atime, mtime, ctime and btime, gen[8]
     * data_version[8] */
    NINEP_TGETATTR = 24,
    /* fid[4] valid[4] mode[4] uid[4] gid[4] size[8], seconds[8] nanoseconds[8] for each of atime
     * and mtime -> */
    NINEP_TSETATTR = 26,
    /* always EOPNOTSUPP */
    NINEP_TXATTRWALK = 30,
    NINEP_TXATTRCREATE = 32,
    /* fid[4] offset[8] count[4] -> count[4], then entries: qid next_offset[8] d_type[1] name[s] */
    NINEP_TREADDIR = 40,
    /* fid[4] data_only[4] -> */
    NINEP_TFSYNC = 50,
    /* fid[4] type[1] flags[4] start[8] length[8] process[4] client[s] -> status[1] */
    NINEP_TLOCK = 52,
    /* fid[4] type[1] start[8] length[8] process[4] client[s] -> the same without the fid */
    NINEP_TGETLOCK = 54,
    /* folder[4] fid[4] name[s] -> */
    NINEP_TLINK = 70,
    /* folder[4] name[s] mode[4] gid[4] -> qid */
    NINEP_TMKDIR = 72,
    /* old_folder[4] old_name[s] new_folder[4] new_name[s] -> */
    NINEP_TRENAMEAT = 74,
    /* folder[4] name[s] flags[4] -> */
    NINEP_TUNLINKAT = 76,
    /* msize[4] version[s] -> msize[4] version[s]; comes first, and ends every fid */
    NINEP_TVERSION = 100,
    /* always EOPNOTSUPP */
    NINEP_TAUTH = 102,
    /* fid[4] afid[4] uname[s] aname[s] uid[4] -> qid; only the fid matters */
    NINEP_TATTACH = 104,
    /* old_tag[2] -> */
    NINEP_TFLUSH = 108,
    /* fid[4] new_fid[4] count[2] name[s]... -> count[2] qid...; fewer qids than names means that
     * the next name failed, and that new_fid was not made */
    NINEP_TWALK = 110,
    /* fid[4] offset[8] count[4] -> count[4] bytes */
    NINEP_TREAD = 116,
    /* fid[4] offset[8] count[4] bytes -> count[4] */
    NINEP_TWRITE = 118,
    /* fid[4] -> */
    NINEP_TCLUNK = 120,
    /* fid[4] -> ; ends the fid even when it fails */
    NINEP_TREMOVE = 122,
    /* Ours: a read that the agent has not asked for. EAGAIN, and no refusal, where a quota would
     * count it. */
    NINEP_TREAD_EARLY = 128,
};

/* A qid's type. Its path is the inode number to show. */
#define NINEP_QID_FILE 0x00
#define NINEP_QID_SYMLINK 0x02
#define NINEP_QID_FOLDER 0x80

/* Flags of lopen and lcreate. They equal x86-64's O_ flags; any others are ignored. */
#define NINEP_OPEN_READ 00
#define NINEP_OPEN_WRITE 01
#define NINEP_OPEN_READ_WRITE 02
#define NINEP_OPEN_ACCESS_MASK 03
#define NINEP_OPEN_EXCLUSIVE 0200
#define NINEP_OPEN_TRUNCATE 01000
#define NINEP_OPEN_APPEND 02000
#define NINEP_OPEN_SYNC \
    010000 /* O_DSYNC, which O_SYNC includes; Linux's client syncs nothing itself */
#define NINEP_OPEN_FOLDER 0200000

/* The flag of unlinkat. */
#define NINEP_REMOVE_FOLDER 0x200

/* All that getattr gives, whatever is asked: the fields from mode to ctime, and the qid's path. */
#define NINEP_GETATTR_BASIC 0x7ff

/* A time without its _GIVEN bit is set to the host's present. */
#define NINEP_SETATTR_MODE 0x001
#define NINEP_SETATTR_UID 0x002
#define NINEP_SETATTR_GID 0x004
#define NINEP_SETATTR_SIZE 0x008
#define NINEP_SETATTR_ATIME 0x010
#define NINEP_SETATTR_MTIME 0x020
#define NINEP_SETATTR_CTIME 0x040
#define NINEP_SETATTR_ATIME_GIVEN 0x080
#define NINEP_SETATTR_MTIME_GIVEN 0x100

/* A lock belongs to its open fid. A length of 0 reaches to the end of the file. */
enum ninep_lock_type {
    NINEP_LOCK_READ = 0,
    NINEP_LOCK_WRITE = 1,
    NINEP_LOCK_UNLOCK = 2,
};

/* The host never waits for a lock: a guest that wants to wait asks again. */
enum ninep_lock_status {
    NINEP_LOCK_TAKEN = 0,
    NINEP_LOCK_BLOCKED = 1,
};
