#include "partition/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "partition/ending.h"
#include "partition/signals.h"
#include "support/file.h"
#include "support/listing.h"
#include "support/text.h"

#define MAX_ABOUT MIB

bool detach_fork(struct detachment *detachment, struct error *error)
{
    signals_ignore_failed_writes();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe to the supervisor");
    AUTO_FD int reading = ends[0];
    AUTO_FD int writing = ends[1];
    /* Were it ignored, as the caller may have left it, a refusal's exit status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    fflush(NULL);
    detachment->child = fork();
    if (detachment->child < 0)
        return fail_errno(error, "cannot start the supervisor");
    detachment->pipe = fd_take(detachment->child ? &reading : &writing);
    return true;
}

/*
 * The launch may read them, as in `--key <(...)`, but whoever waits for their other ends must not
 * wait for the partition. Every descriptor of rvm's own closes on exec, and these cannot.
 */
static void close_inherited(void)
{
    AUTO_LISTING struct listing listing = {0};
    struct error unlisted;
    if (!listing_read(&listing, AT_FDCWD, "/proc/self/fd", "descriptors", &unlisted))
        return;
    for (size_t i = 0; i < listing.count; i++) {
        uint64_t fd;
        if (text_parse_u64(span_of_string(listing.entries[i]->d_name), &fd) && fd > STDERR_FILENO &&
            fcntl((int)fd, F_GETFD) == 0)
            close((int)fd);
    }
}

void detach_leave(int pipe, const cJSON *about)
{
    setsid();
    close_inherited();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        AUTO_FD int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (nothing >= 0)
            dup2(nothing, fd);
    }
    AUTO_BUFFER struct buffer text = {0};
    json_put_compact(&text, about);
    /* A command that has been killed misses nothing: `rvm ps` lists the partition. */
    struct error unheard;
    bool heard = file_write_fd(pipe, "the pipe", buffer_span(&text), &unheard);
    (void)heard;
    close(pipe);
}

cJSON *detach_await(struct detachment *detachment, int *status)
{
    AUTO_FD int pipe = fd_take(&detachment->pipe);
    AUTO_BUFFER struct buffer text = {0};
    struct error silence;
    cJSON *about = file_read_fd(pipe, "the pipe", MAX_ABOUT, &text, &silence)
                       ? json_parse(buffer_span(&text), &silence)
                       : NULL;
    int how;
    if (about)
        *status = 0;
    else if (TEMP_FAILURE_RETRY(waitpid(detachment->child, &how, 0)) < 0)
        *status = EXIT_RVM_FAILED;
    else
        *status = WIFEXITED(how) ? WEXITSTATUS(how) : EXIT_SIGNAL_BASE + WTERMSIG(how);
    return about;
}
