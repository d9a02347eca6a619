#include "guest/linux/run/entry.h"

#include <fcntl.h>
#include <signal.h>

#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/random.h>

#include "guest/linux/fs/folders.h"
#include "guest/linux/fs/layers.h"
#include "guest/linux/fs/root.h"
#include "guest/linux/net/connect.h"
#include "guest/linux/net/network.h"
#include "guest/linux/net/relay.h"
#include "guest/linux/run/cgroup.h"
#include "guest/linux/run/commands.h"
#include "guest/linux/run/freeze.h"
#include "guest/linux/run/kills.h"
#include "guest/linux/run/user.h"
#include "support/clock.h"

/* At the end, how long what the agent has written may stand still before it is given up. */
#define LAST_PATIENCE (2 * SECOND)
#define LAST_CHECK (5 * MILLISECOND)

static struct session entry;

static int randomness;
static bool has_children;
static struct frame_exit ending; /* its cause is 0 while the entry process lives */

static void set_clock(uint64_t wall)
{
    struct timespec now = timespec_of(wall);
    MUST(clock_settime(CLOCK_REALTIME, &now));
}

static void seed(struct span bytes)
{
    AUTO_BUFFER struct buffer pool_info = {0};
    buffer_put_u32(&pool_info, (uint32_t)bytes.length * 8);
    buffer_put_counted(&pool_info, bytes);
    MUST(syscall(SYS_ioctl, randomness, RNDADDENTROPY, pool_info.data));
    /* Or two clones would go on with one key until the next periodic reseeding. */
    MUST(syscall(SYS_ioctl, randomness, RNDRESEEDCRNG, 0));
}

static void on_frame(const struct frame *frame)
{
    struct reader fields = frame_fields(frame);
    if (frame->type == FRAME_CLOCK)
        set_clock(reader_u64(&fields));
    else if (frame->type == FRAME_SEED)
        seed(fields.rest);
    else if (frame->type == FRAME_LOOPBACK)
        connect_add_loopback(&fields);
    else if (frame->type == FRAME_FOLDER)
        folders_add_late(&fields);
    else if (frame->type == FRAME_FOLDER_GONE)
        folders_remove(&fields);
    else if (frame->type == FRAME_EXEC && !ending.cause)
        commands_start(fields.rest);
    else if (frame->type == FRAME_QUIESCE)
        freeze(&entry, &fields);
}

/* The host ends the machine. */
static _Noreturn void on_over(struct session *session)
{
    if (!session->has_sent_end)
        die("the supervisor has closed the session");
    for (;;)
        pause();
}

/* Files get their last stores as their processes die, and tunnels their last bytes after that. */
static void end_when_drained(struct timer *timer)
{
    static uint64_t carried, deadline;
    uint64_t now = clock_monotonic();
    uint64_t total = relays_bytes_sent() + folders_requests_made();
    if (!deadline || total != carried)
        deadline = now + LAST_PATIENCE;
    carried = total;
    if ((has_children || relays_are_sending()) && now < deadline)
        loop_arm(&loop, timer, now + LAST_CHECK);
    else
        session_end(&entry, ending);
}

static struct frame_exit conclude(struct process *process, int status)
{
    kills_catch_up();
    struct frame_exit end = process_conclude(process, status);
    return process->ran_out_of_memory ? (struct frame_exit){.cause = EXIT_CAUSE_OUT_OF_MEMORY}
                                      : end;
}

static void conclude_entry(int status)
{
    static struct timer timer = {.expired = end_when_drained};
    ending = conclude(&entry.process, status);
    kill(-1, SIGKILL);
    loop_arm(&loop, &timer, 0);
}

static void reap(struct watch *watch, uint32_t events)
{
    (void)events;
    struct signalfd_siginfo signal;
    read_all(watch->fd, &signal, sizeof signal);
    int status;
    pid_t id;
    while ((id = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        struct session *command = ending.cause ? NULL : commands_find(id);
        if (id == entry.process.id)
            conclude_entry(status);
        else if (command)
            session_end(command, conclude(&command->process, status));
    }
    has_children = id == 0;
}

static void watch_children(void)
{
    static struct watch watch = {.ready = reap};
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    MUST(sigprocmask(SIG_BLOCK, &deaths, NULL));
    watch.fd = MUST(signalfd(-1, &deaths, SFD_NONBLOCK | SFD_CLOEXEC));
    watch_for(&watch, EPOLLIN);
}

static void on_kill(pid_t id, struct span name)
{
    struct session *victim = id == entry.process.id ? &entry : commands_find(id);
    if (victim)
        victim->process.ran_out_of_memory = true;
    if (victim != &entry)
        session_send(&entry, FRAME_OOM_KILL, name);
}

/* Payloads and folders must wait until all the layers have come. */
static void receive_description(struct description *description, struct frames *attachments)
{
    AUTO_FRAME struct frame frame = {0};
    while (frame.type != FRAME_START) {
        if (!frame_receive(entry.host.fd, &frame))
            on_over(&entry);
        if (frame.type == FRAME_LAYER || frame.type == FRAME_PAYLOAD || frame.type == FRAME_FOLDER)
            frames_take(attachments, &frame);
        else if (!description_take(description, &frame))
            on_frame(&frame);
    }
}

static struct frame_exit start(struct description *description, const struct frames *attachments)
{
    static struct user user;
    int error = frames_apply(attachments, FRAME_LAYER, layers_add)
                    ?: root_enter()
                    ?: frames_apply(attachments, FRAME_PAYLOAD, root_add_payload);
    if (error)
        return (struct frame_exit){EXIT_CAUSE_BAD_ROOT, (uint32_t)error};
    error = user_resolve(description->user, &user);
    if (error)
        return (struct frame_exit){EXIT_CAUSE_BAD_USER, (uint32_t)error};
    cgroup_open();
    network_open();
    folders_set_owner(user.id, user.group);
    error = frames_apply(attachments, FRAME_FOLDER, folders_add);
    if (error)
        return (struct frame_exit){EXIT_CAUSE_BAD_ROOT, (uint32_t)error};
    error = session_start(&entry, description);
    return (struct frame_exit){error ? EXIT_CAUSE_NOT_STARTED : 0, (uint32_t)error};
}

void entry_launch(void)
{
    randomness = MUST(open("/dev/urandom", O_WRONLY | O_CLOEXEC));
    watch_children();
    kills_watch(on_kill);
    entry.on_frame = on_frame;
    entry.on_over = on_over;
    session_open(&entry, MUST(host_open(CHANNEL_SESSION, (struct span){0})));

    AUTO_DESCRIPTION struct description description = {.makes_workdir = true};
    AUTO_FRAMES struct frames attachments = {0};
    receive_description(&description, &attachments);
    ending = start(&description, &attachments);
    if (ending.cause)
        session_end(&entry, ending);
    else
        input_connect(&entry.input, host_open(CHANNEL_STDIN, (struct span){0}));
}
