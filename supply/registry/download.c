#include "supply/registry/download.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "partition/programs.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/home.h"
#include "support/subprocess.h"
#include "support/text.h"

#define TIMEOUT_VARIABLE "RVM_REGISTRY_TIMEOUT"
#define DEFAULT_PATIENCE "30s"
#define SLOWEST_BYTES_A_SECOND (8 * KIB)
#define CHUNK (64 * KIB)

bool download_patience(uint64_t *patience, struct error *error)
{
    const char *given = getenv(TIMEOUT_VARIABLE);
    return text_parse_duration(given && *given ? given : DEFAULT_PATIENCE, patience, error) ||
           fail_within(error, TIMEOUT_VARIABLE);
}

/*
 * Waiting spends patience, and each byte earns a little back, so a trickle runs out as silence
 * does.
 */
static bool relay(int from, uint64_t patience, struct sink sink, struct error *error)
{
    AUTO_FREE uint8_t *chunk = memory_new(CHUNK, 1);
    for (uint64_t left = patience;;) {
        uint64_t began = clock_monotonic();
        struct pollfd ready = {.fd = from, .events = POLLIN};
        if (TEMP_FAILURE_RETRY(poll(&ready, 1, (int)size_min(left / MILLISECOND, INT_MAX))) == 0)
            return fail(error, ERROR_NETWORK,
                        "the server is silent, or too slow; " TIMEOUT_VARIABLE
                        " sets how long to wait");
        left -= size_min(left, clock_monotonic() - began);
        ssize_t got = TEMP_FAILURE_RETRY(read(from, chunk, CHUNK));
        if (got <= 0)
            return got == 0 || fail_errno(error, "cannot read from " FETCH_PROGRAM);
        left += size_min(patience - left, (size_t)got * SECOND / SLOWEST_BYTES_A_SECOND);
        if (!sink_put(sink, span_of(chunk, (size_t)got), error))
            return false;
    }
}

static bool explain(int status, int complaints, struct error *error)
{
    AUTO_BUFFER struct buffer complaint = {0};
    lseek(complaints, 0, SEEK_SET);
    if (!file_read_fd(complaints, FETCH_PROGRAM, CHUNK, &complaint, error))
        return false;
    struct span said = text_trim(buffer_span(&complaint));
    if (!WIFEXITED(status) || said.length == 0)
        return fail(error, ERROR_NETWORK, FETCH_PROGRAM " failed without a word");
    return fail(error, WEXITSTATUS(status) == ERROR_NOT_FOUND ? ERROR_NOT_FOUND : ERROR_NETWORK,
                "%.*s", (int)said.length, (const char *)said.data);
}

bool download(const char *url, uint64_t patience, struct sink sink, struct error *error)
{
    AUTO_FREE char *program = home_companion(FETCH_PROGRAM, error);
    if (!program)
        return false;
    int ends[2];
    AUTO_FD int complaints = memfd_create("errors", MFD_CLOEXEC);
    if (complaints < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot run " FETCH_PROGRAM);
    AUTO_FD int from = ends[0];
    pid_t child;
    int failure =
        subprocess_spawn((const char *[]){program, url, NULL}, ends[1], complaints, &child);
    close(ends[1]);
    if (failure != 0)
        return fail(error, ERROR_TOOLCHAIN,
                    "cannot run %s: %s; install " FETCH_PROGRAM " beside rvm", program,
                    strerror(failure));

    bool relayed = relay(from, patience, sink, error);
    if (!relayed)
        kill(child, SIGKILL);
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return relayed && fail_errno(error, "cannot wait for " FETCH_PROGRAM);
    return relayed && (status == 0 || explain(status, complaints, error));
}
