#include "support/companion.h"

#include <errno.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "support/descriptor.h"

bool companion_start(pid_t *pid, int binary, const char *const *arguments,
                     posix_spawn_file_actions_t *actions, struct error *error)
{
    posix_spawnattr_t attributes;
    INVARIANT(posix_spawnattr_init(&attributes) == 0);
    INVARIANT(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID) == 0);
    int code = posix_spawn(pid, descriptor_path(binary).text, actions, &attributes,
                           (char **)arguments, (char *[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(actions);
    errno = code;
    return code == 0 || fail_errno(error, "cannot run %s", arguments[0]);
}

int companion_watch(pid_t pid, const char *name, struct error *error)
{
    int pidfd = pidfd_open(pid, 0);
    if (pidfd < 0) {
        error_set_errno(error, "cannot watch %s", name);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return pidfd;
}
