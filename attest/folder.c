#include "attest/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attest/finding.h"
#include "attest/log_lock.h"
#include "attest/receipt.h"
#include "support/file.h"

#define READ_CHUNK (64 * KIB)
#define FOLLOW_PAUSE_MS 100

bool folder_has(const char *folder, const char *name)
{
    struct stat status;
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    return lstat(path, &status) == 0;
}

int folder_open(const char *folder, const char *name, int access, struct error *error)
{
    struct stat status;
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, ERROR_IO, "%s is not a regular file", path);
        return -1;
    }
    int fd = open(path, access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        error_set_errno(error, "cannot open %s", path);
    return fd;
}

bool folder_read(const char *folder, const char *name, size_t limit, struct buffer *out,
                 struct error *error)
{
    AUTO_FD int fd = folder_open(folder, name, O_RDONLY, error);
    return fd >= 0 && file_read_fd(fd, name, limit, out, error);
}

/* Visits the whole lines in `window`, and leaves the start of the next one there. */
static bool visit_lines(struct buffer *window, folder_visitor *visit, void *context,
                        uint64_t *number, struct error *error)
{
    for (struct reader lines = reader_of(buffer_span(window));; ++*number) {
        struct span line;
        bool is_whole = reader_take_line(&lines, &line);
        if (line.length > RECEIPT_MAX_LINE)
            return fail_invalid(error, "it is longer than a receipt can be");
        if (!is_whole) {
            buffer_drop_front(window, window->length - line.length);
            return true;
        }
        if (!visit(context, line, error))
            return false;
    }
}

enum lines_end {
    ENDS_WITH_NEWLINE,
    ENDS_ANYHOW,
    ENDS_WITH_RUN
};

static bool read_lines(const char *folder, const char *name, enum lines_end end,
                       folder_visitor *visit, void *context, uint64_t *number, struct error *error)
{
    *number = 0;
    AUTO_FD int fd = folder_open(folder, name, O_RDONLY, error);
    if (fd < 0)
        return false;
    AUTO_BUFFER struct buffer window = {0};
    bool follow = end == ENDS_WITH_RUN;
    for (*number = 1;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(&window, READ_CHUNK), READ_CHUNK));
        if (got < 0)
            return fail_errno(error, "cannot read it");
        if (got == 0 && follow) {
            /* Once the writer has gone, one more pass reads its last words. */
            follow = log_is_running(folder);
            poll(NULL, 0, follow ? FOLLOW_PAUSE_MS : 0);
        } else if (got == 0 && end == ENDS_ANYHOW && window.length > 0) {
            return visit(context, buffer_span(&window), error);
        } else if (got == 0) {
            return window.length == 0 || fail(error, ERROR_NOT_FOUND, "it is cut short");
        }
        buffer_commit(&window, (size_t)got);
        if (!visit_lines(&window, visit, context, number, error))
            return false;
    }
}

bool folder_each_line_of(const char *folder, const char *name, folder_visitor *visit, void *context,
                         uint64_t *number, struct error *error)
{
    return read_lines(folder, name, ENDS_WITH_NEWLINE, visit, context, number, error);
}

bool folder_each_loose_line(const char *folder, const char *name, folder_visitor *visit,
                            void *context, uint64_t *number, struct error *error)
{
    return read_lines(folder, name, ENDS_ANYHOW, visit, context, number, error);
}

static bool advise_if_absent(uint64_t number, struct error *error)
{
    if (number == 0 && (error->system_code == ENOENT || error->system_code == ENOTDIR))
        error_advise(error, "give the evidence folder of one run");
    return false;
}

bool folder_each_line(const char *folder, folder_visitor *visit, void *context, uint64_t *number,
                      struct error *error)
{
    return read_lines(folder, WITNESS_RECEIPTS_FILE, ENDS_WITH_NEWLINE, visit, context, number,
                      error) ||
           advise_if_absent(*number, error);
}

bool folder_follow_lines(const char *folder, folder_visitor *visit, void *context, uint64_t *number,
                         struct error *error)
{
    return read_lines(folder, WITNESS_RECEIPTS_FILE, ENDS_WITH_RUN, visit, context, number,
                      error) ||
           advise_if_absent(*number, error);
}
