#include "support/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define USUAL_ROWS 24
#define USUAL_COLUMNS 80
#define USUAL_NAME "xterm"

/* Plain text, the cursor, the main screen, plain keys and pasting, no mouse or focus reports. */
static const char usual_modes[] = "\033[0m\033[?25h\033[?1047l\033[?1l\033>\033[?2004l"
                                  "\033[?1000l\033[?1002l\033[?1003l\033[?1004l\033[?1006l";

/* Shared with the guardian, and read by signal handlers. NULL unless the keys are claimed. */
static struct settings {
    struct termios saved;
    struct termios raw;
    bool is_raw;
    bool shows_output;
} * settings;

struct frame_window terminal_window(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
            return (struct frame_window){size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel};
    }
    return (struct frame_window){.rows = USUAL_ROWS, .columns = USUAL_COLUMNS};
}

char *terminal_variable(void)
{
    const char *name = getenv("TERM");
    return string_format("TERM=%s", name && *name ? name : USUAL_NAME);
}

/* False once someone else has set the terminal, such as the shell that has it back. */
static bool is_as_we_set_it(void)
{
    struct termios now;
    return settings->is_raw && tcgetattr(STDIN_FILENO, &now) == 0 &&
           now.c_iflag == settings->raw.c_iflag && now.c_oflag == settings->raw.c_oflag &&
           now.c_lflag == settings->raw.c_lflag;
}

static void reset_modes(void)
{
    struct pollfd room = {.fd = STDIN_FILENO, .events = POLLOUT};
    if (settings->shows_output && poll(&room, 1, 0) > 0) {
        ssize_t unheard = write(STDIN_FILENO, usual_modes, sizeof usual_modes - 1);
        (void)unheard;
    }
}

/* Safe in a signal handler. SIGTTOU is held, since we may be in the background by now. */
static void restore(bool was_cut_short)
{
    if (!settings)
        return;
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    sigaddset(&held, SIGTTOU);
    sigprocmask(SIG_BLOCK, &held, &before);
    if (is_as_we_set_it())
        tcsetattr(STDIN_FILENO, TCSANOW, &settings->saved);
    if (settings->is_raw && was_cut_short)
        reset_modes();
    settings->is_raw = false;
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* A job in the background leaves the terminal to the one in front. SIGCONT brings it here again. */
static void make_raw(void)
{
    pid_t in_front = tcgetpgrp(STDIN_FILENO);
    if (!settings || (in_front > 0 && in_front != getpgrp()) || is_as_we_set_it() ||
        tcgetattr(STDIN_FILENO, &settings->saved) < 0)
        return;
    settings->raw = settings->saved;
    cfmakeraw(&settings->raw);
    settings->is_raw = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &settings->raw);
}

/* In a session of its own, so that what kills or stops our group passes it by. */
static _Noreturn void guard(int lifeline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "tty-guardian");
    dup2(lifeline, STDOUT_FILENO);
    closefrom(STDERR_FILENO);
    char nothing;
    if (read(STDOUT_FILENO, &nothing, sizeof nothing) == 0)
        restore(true);
    _exit(EXIT_SUCCESS);
}

/* The guardian would do it too, but not surely before whoever waits for us goes on. */
static void on_fatal_signal(int number)
{
    restore(true);
    raise(number);
}

static void catch_fatal_signals(void)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP,
                                SIGABRT, SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV,
                                SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGSYS};
    struct sigaction once = {.sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction now;
        if (sigaction(fatal[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL)
            sigaction(fatal[i], &once, NULL);
    }
}

bool terminal_claim_keys(struct terminal *terminal, struct error *error)
{
    if (!isatty(STDIN_FILENO))
        return true;
    int ends[2];
    void *shared =
        mmap(NULL, sizeof *settings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot prepare to restore the terminal");
    AUTO_FD int theirs = ends[0];
    AUTO_FD int ours = ends[1];
    settings = shared;
    settings->shows_output = isatty(STDOUT_FILENO);
    pid_t guardian = fork();
    if (guardian == 0)
        guard(theirs);
    if (guardian < 0)
        return fail_errno(error, "cannot start the process that restores the terminal");
    terminal->guardian = guardian;
    terminal->lifeline = fd_take(&ours);
    return true;
}

static sigset_t followed_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    sigaddset(&set, SIGTSTP);
    sigaddset(&set, SIGCONT);
    return set;
}

static void stop_as_asked(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    restore(false);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

/* After a stop the size is told too: a change meanwhile was signalled to whoever was in front. */
static void on_signal(struct watch *watch, uint32_t events)
{
    (void)events;
    struct terminal *terminal = CONTAINER_OF(watch, struct terminal, signals);
    struct signalfd_siginfo received;
    if (read(watch->fd, &received, sizeof received) != sizeof received)
        return;
    if (received.ssi_signo == SIGTSTP)
        stop_as_asked();
    if (received.ssi_signo != SIGWINCH)
        make_raw();
    terminal->resized(terminal, terminal_window());
}

bool terminal_start(struct terminal *terminal, struct loop *loop, struct error *error)
{
    sigset_t set = followed_signals();
    int signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0)
        return fail_errno(error, "cannot watch the terminal's size");
    sigprocmask(SIG_BLOCK, &set, NULL);
    terminal->loop = loop;
    terminal->signals = (struct watch){.fd = signals, .ready = on_signal};
    if (!loop_watch(loop, &terminal->signals, EPOLLIN, error))
        return false;
    if (settings)
        catch_fatal_signals();
    make_raw();
    terminal->resized(terminal, terminal_window());
    return true;
}

void terminal_close(struct terminal *terminal, bool was_cut_short)
{
    restore(was_cut_short);
    if (terminal->loop) {
        sigset_t set = followed_signals();
        loop_unwatch(TAKE(terminal->loop), &terminal->signals);
        fd_release(&terminal->signals.fd);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
    }
    if (terminal->guardian) {
        fd_release(&terminal->lifeline);
        kill(terminal->guardian, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(terminal->guardian, NULL, 0));
        terminal->guardian = 0;
    }
}
