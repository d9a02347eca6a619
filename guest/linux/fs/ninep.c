#include "guest/linux/fs/ninep.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "guest/linux/fs/fids.h"
#include "support/clock.h"

/* Where uid[4] gid[4] lie in a getattr's reply, and in a setattr. */
#define GETATTR_OWNER_AT (NINEP_HEADER_SIZE + 8 + NINEP_QID_SIZE + 4)
#define SETATTR_OWNER_AT (NINEP_HEADER_SIZE + 4 + 4 + 4)

struct ninep {
    pthread_t thread;
    int kernel;
    struct ninep_owner owner;
    _Atomic uint64_t requests_made;

    pthread_mutex_t lock; /* held while a request is with the host */
    int host;             /* only the main thread changes it */
    struct fids fids;
    struct buffer request;
    struct buffer reply;
};

/* To the host every file is root's, and a change to any other owner is refused. */
static void hide_owner(struct ninep *ninep)
{
    struct reader fields = reader_of(buffer_span(&ninep->request));
    reader_take(&fields, SETATTR_OWNER_AT);
    uint32_t user = reader_u32(&fields);
    uint32_t group = reader_u32(&fields);
    if (user == ninep->owner.user)
        buffer_patch_u32(&ninep->request, SETATTR_OWNER_AT, 0);
    if (group == ninep->owner.group)
        buffer_patch_u32(&ninep->request, SETATTR_OWNER_AT + sizeof user, 0);
}

/*
 * The kernel has already settled a lock among the guest's processes. The host's locks belong to
 * open files, so there a process that opens a file twice would wait for itself.
 */
static bool answer_lock(struct ninep *ninep, uint8_t type)
{
    if (type != NINEP_TLOCK && type != NINEP_TGETLOCK)
        return false;
    message_start(&ninep->reply, type + 1, message_tag(&ninep->request));
    if (type == NINEP_TLOCK) {
        buffer_put_u8(&ninep->reply, NINEP_LOCK_TAKEN);
        return true;
    }
    struct reader fields = message_fields(&ninep->request);
    reader_u32(&fields); /* the fid */
    reader_u8(&fields);  /* the type */
    buffer_put_u8(&ninep->reply, NINEP_LOCK_UNLOCK);
    buffer_put(&ninep->reply, fields.rest);
    return true;
}

static void answer(struct ninep *ninep)
{
    struct buffer *request = &ninep->request;
    struct buffer *reply = &ninep->reply;
    uint8_t type = message_type(request);
    if (answer_lock(ninep, type))
        return;
    if (type == NINEP_TSETATTR)
        hide_owner(ninep);

    int error = fids_check(&ninep->fids, request) ?: message_exchange(ninep->host, request, reply);
    fids_follow(&ninep->fids, request, error ? NULL : reply);
    /* The kernel never uses again the number of a fid that it has failed to end. */
    if (error && (type == NINEP_TCLUNK || type == NINEP_TFLUSH)) {
        message_start(reply, type + 1, message_tag(request));
    } else if (error) {
        message_start(reply, NINEP_RLERROR, message_tag(request));
        buffer_put_u32(reply, (uint32_t)error);
    } else if (type == NINEP_TGETATTR) {
        buffer_patch(reply, GETATTR_OWNER_AT, span_of(&ninep->owner, sizeof ninep->owner));
    }
}

static void *serve(void *argument)
{
    struct ninep *ninep = argument;
    while (message_receive(ninep->kernel, &ninep->request)) {
        pthread_mutex_lock(&ninep->lock);
        answer(ninep);
        pthread_mutex_unlock(&ninep->lock);
        ninep->requests_made++;
        message_send(ninep->kernel, &ninep->reply);
    }
    return NULL;
}

static void destroy(struct ninep *ninep)
{
    fd_release(&ninep->kernel);
    fd_release(&ninep->host);
    fids_release(&ninep->fids);
    buffer_release(&ninep->request);
    buffer_release(&ninep->reply);
    free(ninep);
}

struct ninep *ninep_start(int host, struct ninep_owner owner, int *transport)
{
    AUTO_FD int connection = host;
    int ends[2];
    if (connection < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    *transport = ends[0];
    struct ninep *ninep = memory_new(1, sizeof *ninep);
    ninep->kernel = ends[1];
    ninep->host = fd_take(&connection);
    ninep->owner = owner;
    pthread_mutex_init(&ninep->lock, NULL);
    int error = pthread_create(&ninep->thread, NULL, serve, ninep);
    if (!error)
        return ninep;
    destroy(ninep);
    errno = error;
    return NULL;
}

bool ninep_try_free(struct ninep *ninep)
{
    if (pthread_tryjoin_np(ninep->thread, NULL))
        return false;
    destroy(ninep);
    return true;
}

uint64_t ninep_requests_made(const struct ninep *ninep)
{
    return ninep->requests_made;
}

bool ninep_hold(struct ninep *ninep, uint64_t deadline)
{
    uint64_t wall = deadline - clock_monotonic() + clock_wall();
    struct timespec limit = timespec_of(wall);
    return pthread_mutex_timedlock(&ninep->lock, &limit) == 0;
}

void ninep_resume(struct ninep *ninep)
{
    pthread_mutex_unlock(&ninep->lock);
}

/* It needs no lock, and so does not wait for a request that the host is holding. */
void ninep_cut(struct ninep *ninep)
{
    shutdown(ninep->host, SHUT_RDWR);
}

bool ninep_reconnect(struct ninep *ninep, int host)
{
    pthread_mutex_lock(&ninep->lock);
    fd_release(&ninep->host);
    ninep->host = host;
    bool works = fids_replay(&ninep->fids, host);
    pthread_mutex_unlock(&ninep->lock);
    return works;
}
