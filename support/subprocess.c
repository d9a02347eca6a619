#include "support/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/file.h"
#include "support/text.h"

#define MAX_OUTPUT (64 * MIB)
#define QUOTED_COMPLAINT 800

int subprocess_spawn(const char *const *arguments, int output, int errors, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    INVARIANT(posix_spawn_file_actions_init(&actions) == 0 &&
              posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
              posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO) == 0 &&
              posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ==
                  0 &&
              posix_spawnattr_init(&attributes) == 0 &&
              posix_spawnattr_setsigmask(&attributes, &none) == 0 &&
              posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK) == 0);
    int failure =
        posix_spawnp(child, arguments[0], &actions, &attributes, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool read_back(int file, const char *program, struct buffer *out, struct error *error)
{
    lseek(file, 0, SEEK_SET);
    return file_read_fd(file, program, MAX_OUTPUT, out, error);
}

bool subprocess_run(const char *const *arguments, struct buffer *output, struct error *error)
{
    const char *program = arguments[0];
    AUTO_FD int printed = memfd_create("output", MFD_CLOEXEC);
    AUTO_FD int errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t child;
    int status;
    if (printed < 0 || errors < 0 ||
        (errno = subprocess_spawn(arguments, printed, errors, &child)) != 0 ||
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno(error, "cannot run %s", program);
    if (status == 0)
        return !output || read_back(printed, program, output, error);

    AUTO_BUFFER struct buffer complaint = {0};
    if (!read_back(errors, program, &complaint, error))
        return false;
    /* A program's last words say why it gave up. */
    buffer_drop_front(&complaint, complaint.length - size_min(complaint.length, QUOTED_COMPLAINT));
    struct span said = text_trim(buffer_span(&complaint));
    if (said.length == 0)
        return fail(error, ERROR_TOOLCHAIN, "%s failed without a word", program);
    return fail(error, ERROR_TOOLCHAIN, "%.*s", (int)said.length, (const char *)said.data);
}

bool subprocess_lacked_library(const struct error *error)
{
    return strstr(error->text, "error while loading shared libraries");
}
