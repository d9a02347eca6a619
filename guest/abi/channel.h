/*
 * The channel: all that a guest can say to its supervisor. Integers are little-endian.
 *
 * The guest opens a vsock stream to CHANNEL_PORT and sends a request. The host answers with a
 * reply. If its status is 0, the connection then becomes the stream that the request's kind names.
 * A guest need not wait for the reply before it sends the stream's first bytes.
 */
#pragma once

#include <stdint.h>

#define CHANNEL_HOST_CID 2
#define CHANNEL_GUEST_CID 3
#define CHANNEL_PORT 1024

/*
 * A hint, in the flags of a vsock data packet: the guest does nothing until the host answers on
 * this connection. The device may then keep its processor in the notification, and return with the
 * answer.
 */
#define CHANNEL_PACKET_AWAITS_ANSWER 0x80000000u

#define CHANNEL_MAGIC 0x436d7672 /* "rvmC" */
#define CHANNEL_VERSION 1

enum channel_kind {
    /* No body; once. Becomes frames, both ways: see below. */
    CHANNEL_SESSION = 1,
    /* No body; once. Becomes the operator's standard input, then a half-close at its end. */
    CHANNEL_STDIN = 2,
    /* The body is the guest path of a granted folder. Becomes 9P2000.L: see ninep.h. */
    CHANNEL_FILES = 3,
    /*
     * The body is NAME:PORT, ADDRESS:PORT or [ADDRESS]:PORT. Becomes that TCP connection. Its clean
     * end is a half-close: if the host closes while both ways are open, that is a reset.
     */
    CHANNEL_CONNECT = 4,
    /*
     * The body is a name in CHANNEL_DOMAIN. Becomes HTTP/1.1, to a model or a configured service.
     */
    CHANNEL_HTTP = 5,
    /* The body is a host command's name. Becomes frames: see process.h. */
    CHANNEL_PROCESS = 6,
    /*
     * The body is an MCP server's name. Becomes MCP's stdio transport: a JSON-RPC message a line.
     */
    CHANNEL_MCP = 7,
    /* No body. Each becomes frames: see peers.h. */
    CHANNEL_MESSAGES = 8,
    CHANNEL_CAPABILITIES = 9,
    /* The body is FRAME_EXEC's number. As the first two, for a further command: see exec.h. */
    CHANNEL_EXEC = 10,
    CHANNEL_EXEC_INPUT = 11,
    /* The body is any data of the agent's. Becomes a signed report that holds it, then ends. */
    CHANNEL_ATTEST = 12,
};

/* The longest body of a request or a reply. */
#define CHANNEL_MAX_BODY 4096

/* A guest turns a TCP connection to port 80 of a name that ends so into CHANNEL_HTTP. */
#define CHANNEL_DOMAIN ".rvm.internal"

/* In the guest, each connection to this Unix socket is a new connection to CHANNEL_PORT. */
#define CHANNEL_SOCKET "/dev/rvm"

struct channel_request {
    uint32_t magic;
    uint16_t version;
    uint16_t kind;
    uint32_t length; /* of the body that follows */
};

struct channel_reply {
    uint32_t status; /* 0, or a Linux errno, after which the host closes the connection */
    uint32_t length; /* of the body that follows: for a refusal, a line that says why */
};

/*
 * A session is the life of the entry process. The host describes the launch and ends the
 * description with FRAME_START. The guest sends the agent's output, and last of all FRAME_EXIT.
 * Before that it ends what it sends on each CHANNEL_CONNECT, which the host then still delivers.
 * Both output streams share the session, so their order holds and none is lost at the exit.
 *
 * Strings fill the rest of their frame, with no NUL. A guest skips frames that it does not know;
 * the host ends the partition for one.
 */
#define FRAME_MAX_BODY 131072

struct frame_header {
    uint32_t type;
    uint32_t length; /* of the body that follows */
};

enum frame_type {
    /* Host to guest, before FRAME_START. Lists keep the order of their frames. */
    FRAME_ARGUMENT = 1,    /* a string; the first names the program, sought on PATH if bare */
    FRAME_ENVIRONMENT = 2, /* NAME=VALUE */
    FRAME_WORKDIR = 3,     /* an absolute path, made if it is missing */
    FRAME_LAYER = 4,       /* struct frame_extent: a page-aligned EROFS image; lowest first */
    FRAME_PAYLOAD = 5,     /* struct frame_extent, then the file's path beneath /agent */
    FRAME_FOLDER = 6,      /* struct frame_folder, then the granted folder's absolute path */
    FRAME_SEED = 7,        /* FRAME_SEED_SIZE random bytes */
    FRAME_CLOCK = 8,       /* uint64_t: nanoseconds since 1970; may come again at any time */
    FRAME_START = 9,       /* empty */
    FRAME_LOOPBACK = 10,   /* struct frame_loopback */
    FRAME_USER = 11,       /* USER or USER:GROUP, whom the entry process runs as: see below */
    FRAME_TERMINAL = 12,   /* struct frame_window: the process gets a pty; see exec.h */

    /* Host to guest, afterwards. FRAME_FOLDER and FRAME_LOOPBACK too, for what is handed over. */
    FRAME_SIGNAL = 16,        /* uint32_t: a signal for the entry process */
    FRAME_OUTPUT_CLOSED = 17, /* uint32_t: FRAME_STDOUT or FRAME_STDERR, whose reader has gone */
    FRAME_FOLDER_GONE = 18,   /* the path of an earlier FRAME_FOLDER */
    FRAME_RESIZE = 19,        /* struct frame_window: the pty's new size */
    FRAME_EXEC = 20,          /* uint32_t: the number of a further command; see exec.h */

    /* Freezing and waking: see freeze.h. */
    FRAME_QUIESCE = 24,  /* struct frame_quiesce */
    FRAME_THAW = 25,     /* empty */
    FRAME_WAKE = 26,     /* struct frame_wake, in a description */
    FRAME_QUIESCED = 48, /* struct frame_quiesced, from the guest */

    /* Guest to host. */
    FRAME_STDOUT = 32,       /* bytes */
    FRAME_STDERR = 33,       /* bytes */
    FRAME_MISSING_CALL = 34, /* uint32_t: an x86-64 system call that got ENOSYS; once for each */
    FRAME_EXIT = 35,         /* struct frame_exit */
    FRAME_OOM_KILL = 36,     /* the name of a process, not the entry, killed for want of memory */
};

#define FRAME_SEED_SIZE 32

/*
 * FRAME_USER comes only for a user other than root, and only to a guest that has users. The guest
 * resolves it, because the host never parses a root layer. As in an OCI image, each part is a
 * decimal id, or a name in the root's /etc/passwd or /etc/group. Without GROUP, the group is the
 * user's own (0 for an id that is not listed), and those that list the user are supplementary.
 * Unless a FRAME_ENVIRONMENT sets HOME, it is the user's home folder, or else "/".
 */

/* A range of read-only image memory. Image 0 is the container, and 1 its base. */
struct frame_extent {
    uint64_t image;
    uint64_t offset;
    uint64_t length;
};

#define FRAME_FOLDER_WRITABLE 1
/* After FRAME_START: the operator gave it, not another partition, so it goes at its very path. */
#define FRAME_FOLDER_GRANTED 2

struct frame_folder {
    uint32_t flags; /* advice only: the host decides each request */
};

/* A loopback address that is granted. Unless the agent listens there, it leads to the host's. */
struct frame_loopback {
    uint8_t address[16]; /* IPv6, or ::ffff:a.b.c.d */
    uint16_t port;       /* 0 for all */
};

enum exit_cause {
    EXIT_CAUSE_EXITED = 1,        /* `value` is the exit status */
    EXIT_CAUSE_SIGNALLED = 2,     /* `value` is the signal */
    EXIT_CAUSE_OUT_OF_MEMORY = 3, /* the kernel killed the entry process for want of memory */
    EXIT_CAUSE_NOT_STARTED = 4,   /* `value` is the errno of executing the entry point */
    EXIT_CAUSE_BAD_ROOT = 5,      /* `value` is the errno of assembling the root filesystem */
    EXIT_CAUSE_BAD_USER = 6,      /* `value` is the errno of becoming FRAME_USER; ENOENT: no name */
};

struct frame_exit {
    uint32_t cause;
    uint32_t value;
};
