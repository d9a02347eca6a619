#include "partition/ending.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct ending ending_of(const char *status, const char *reason, int exit_code, const char *format,
                        ...)
{
    struct ending ending = {.status = status, .reason = reason, .exit_code = exit_code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(ending.message, sizeof ending.message, format, arguments);
    va_end(arguments);
    return ending;
}

struct ending ending_failed(const char *reason, const char *message)
{
    return ending_of("failed", reason, EXIT_RVM_FAILED, "%s", message);
}

static struct ending not_started(int code, const char *program)
{
    if (code == ENOENT || code == ENOTDIR)
        return ending_of("failed", "entry_not_found", EXIT_NOT_FOUND,
                         "the entry point %s, or the interpreter or loader that it names, is not "
                         "in the container; pack it with 'rvm create --with'",
                         program);
    return ending_of("failed", "entry_not_executable", EXIT_NOT_EXECUTABLE,
                     "cannot execute the entry point %s: %s; it must be an x86-64 Linux program "
                     "or a #! script, with execute permission",
                     program, strerror(code));
}

struct ending ending_from_guest(struct frame_exit exit, const char *program, uint64_t memory)
{
    int value = (int)exit.value;
    switch (exit.cause) {
    case EXIT_CAUSE_EXITED:
        return (struct ending){"exited", "exited", value, ""};
    case EXIT_CAUSE_SIGNALLED:
        return (struct ending){"signalled", "signalled", EXIT_SIGNAL_BASE + value, ""};
    case EXIT_CAUSE_OUT_OF_MEMORY:
        return ending_of("oom", "out_of_memory", EXIT_SIGNAL_BASE + SIGKILL,
                         "the agent ran out of memory: the partition has %" PRIu64
                         "M; give it more with --memory",
                         memory / MIB);
    case EXIT_CAUSE_NOT_STARTED:
        return not_started(value, program);
    case EXIT_CAUSE_BAD_USER:
        return ending_of("failed", "bad_user", EXIT_RVM_FAILED,
                         "the agent cannot run as its user: %s; choose another with --user",
                         value == ENOENT ? "/etc/passwd or /etc/group lacks the name"
                                         : strerror(value));
    default:
        return ending_of("failed", "bad_root", EXIT_RVM_FAILED,
                         "the guest cannot assemble its root filesystem and working folder: %s; "
                         "check --workdir, the grants' guest paths, and 'rvm validate --deep'",
                         strerror(value));
    }
}
